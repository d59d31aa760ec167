"""How long the probed functions took, from their entry and return events."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from wcrt.model.distribution import Distribution
from wcrt.model.errors import WcrtError
from wcrt.model.records import ProbedFunction
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START
from wcrt.model.trace import LOST

TRUSTED_FROM = 2
"""Under this many times the probes' own cost, a timing is mostly the probes."""


@dataclass(frozen=True)
class FunctionTiming:
    name: str
    distribution: Distribution
    probe_cost_ns: int | None
    nested_calls: int = 0
    """The probed calls inside a typical call, whose probes are in its time too."""

    @property
    def overhead_ns(self) -> int | None:
        return None if self.probe_cost_ns is None else (1 + self.nested_calls) * self.probe_cost_ns

    @property
    def trusted_from_ns(self) -> int | None:
        return None if self.overhead_ns is None else TRUSTED_FROM * self.overhead_ns

    @property
    def too_small(self) -> bool:
        """Whether the typical call is too short for a probe to time."""
        return (self.distribution.percentile_ns(50) or 0) < (self.trusted_from_ns or 0)


def calls(run: TaskRun) -> pl.DataFrame:
    """Every whole call: `function`, `tid`, `start_ns`, `duration_ns`, `nested`.

    Of a script's own functions, only the calls of the task and its writer count.
    """
    return _read(run)[0]


def damaged_windows(run: TaskRun) -> list[str]:
    """What is wrong with each function trace that `calls` had to leave out."""
    return _read(run)[1] if any(window.coverage.kind == "functions" for window in run.trace) else []


@lru_cache(maxsize=32)
def _read(run: TaskRun) -> tuple[pl.DataFrame, list[str]]:
    functions = [function for function in run.probe.functions if function.return_] if run.probe else []
    tids = [thread.tid for thread in run.threads("task", "writer") if thread.tid]
    tasks = [thread.tid for thread in run.threads("task") if thread.tid]
    recorders = [thread.tid for thread in run.threads("recorder")]
    added = [event for one in functions if one.added for event in (one.entry, one.return_)]
    is_wcrts = pl.col("tid").is_in(recorders) | pl.col("comm").str.starts_with("wcrt-")
    is_timed = pl.col("tid").is_in(tids) | (not tids)
    is_timed = pl.when(pl.col("event").is_in(added)).then(~is_wcrts).otherwise(is_timed)
    numbers = dict.fromkeys(("tid", START, DURATION, "nested"), pl.Int64)
    found = [pl.DataFrame(schema={"function": pl.String, **numbers})]
    damaged = []
    for window in run.trace:
        if window.coverage.kind == "functions" and functions:
            try:
                events = window.read_events()
            except WcrtError as error:
                damaged.append(str(error))
                continue
            events = events.with_columns(gaps=(pl.col("event") == LOST).cum_sum())
            events = events.filter(is_timed).select("time_ns", "tid", "event", "gaps")
            # One of the task's threads may be waiting for the others, and so for their probes.
            events = events.with_columns(nth=pl.int_range(pl.len()).over(pl.col("tid").is_in(tasks)))
            found += [_paired(events, function) for function in functions]
    everything = pl.concat(found).unique(maintain_order=True)  # windows may overlap
    return everything.filter(_while_measuring(run)) if everything.height else everything, damaged


def function_timings(runs: Sequence[TaskRun]) -> list[FunctionTiming]:
    """Over all the repeats, for each function that was called."""
    durations = pl.concat([calls(run) for run in runs]).partition_by("function", as_dict=True)
    costs = [run.probe.probe_cost_ns for run in runs if run.probe and run.probe.probe_cost_ns is not None]
    return [
        FunctionTiming(
            str(name),
            Distribution.of(rows[DURATION].to_numpy()),
            max(costs, default=None),
            rows["nested"].sort()[rows.height // 2],
        )
        for (name,), rows in durations.items()
    ]


def _while_measuring(run: TaskRun) -> pl.Expr:
    """The task also calls such functions to set up and to write its summary."""
    if run.ending and run.ending.start_ns is not None and run.ending.end_ns:
        return pl.col(START).is_between(run.ending.start_ns, run.ending.end_ns)
    first = next((chunk for chunk in run.jobs.chunks(START) if chunk.height), None)
    return pl.col(START) >= (0 if first is None else first[START].min())


def _paired(events: pl.DataFrame, function: ProbedFunction) -> pl.DataFrame:
    """An entry with the next return at its depth in its thread, unless events were lost between them."""
    # perf prints GROUP:NAME, and the script may have recorded either form.
    event = pl.col("event")
    is_entry, is_return = (
        (event == name) | event.str.ends_with(f":{name}") for name in (function.entry, function.return_)
    )
    depth = pl.when(is_entry).then(1).otherwise(-1).cum_sum().over("tid", "gaps") + is_return.cast(pl.Int32)
    return (
        events.filter(is_entry | is_return)
        .with_columns(depth=depth)
        .with_columns(
            pl.when(is_return)
            .then(pl.col("time_ns", "nth"))
            .shift(-1)
            .over("tid", "gaps", "depth")
            .name.prefix("end_")
        )
        .filter(is_entry, pl.col("end_time_ns").is_not_null())
        .select(
            function=pl.lit(function.name),
            tid="tid",
            start_ns="time_ns",
            duration_ns=pl.col("end_time_ns") - pl.col("time_ns"),
            nested=(pl.col("end_nth") - pl.col("nth") - 1) // 2,
        )
    )
