"""What a single figure shows, out of all that some runs hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from wcrt.model.errors import WcrtError
from wcrt.model.group import Measurement, partition, program_name, unique
from wcrt.model.records import Column
from wcrt.model.run import Severity, TaskRun
from wcrt.model.table import Table
from wcrt.readers import showing
from wcrt.stats import functions
from wcrt.stats.analysis import Analysis

Subject = tuple[str, Analysis, Measurement]


@dataclass(frozen=True)
class Wish:
    workload: str | None = None
    variants: Sequence[str] = ()
    column: str | None = None
    by_thread: bool = False
    deadline_ns: int | None = None


def choose(runs: Sequence[TaskRun], wish: Wish) -> tuple[list[Subject], list[str]]:
    """One subject, or one for each thread; and the titles of what else the runs measured."""
    if wish.workload:
        runs = _picked(
            runs, "--workload", [wish.workload], lambda run: (run.manifest.workload, program_name(run))
        )
    runs, lacking = _with_column(runs, wish.column) if wish.column else (runs, [])
    analysis = Analysis(runs, deadline_ns=wish.deadline_ns)
    groups = [group for measurement in analysis.ranked_measurements for group in measurement.groups]
    variants = {run: group.variant for group in groups for run in group.runs}
    if wish.variants:
        _picked(list(variants), "--variant", wish.variants, lambda run: (variants[run],))
    narrowed = [
        tuple(group for group in measurement.groups if group.variant in wish.variants or not wish.variants)
        for measurement in analysis.ranked_measurements
    ]
    first, *others = (Measurement(some) for some in narrowed if some)
    found = list(_by_thread(analysis, first)) if wish.by_thread else [("", analysis, first)]
    return found, [*(other.title for other in others), *lacking]


def remarks(subjects: Sequence[Subject]) -> Iterator[str]:
    _, analysis, measurement = subjects[0]
    paths = {run.path for run in measurement.runs}
    for finding, runs in analysis.findings.items():
        if finding.severity is Severity.INVALID and paths & {run.path for run in runs}:
            yield f"Invalid: {finding.message}"
    if measurement.function_probes:
        yield "The times include the cost of function probes."
        timings = (one for group in measurement.groups for one in functions.function_timings(group.runs))
        if any(one.too_small for one in timings if one.name == measurement.runs[0].jobs.name):
            yield "They are mostly that cost, and too small to trust."


def _picked(
    runs: Sequence[TaskRun], flag: str, wanted: Sequence[str], names: Callable[[TaskRun], Sequence[str]]
) -> list[TaskRun]:
    known = unique(name for run in runs for name in names(run) if name)
    if unknown := [name for name in wanted if name not in known]:
        raise WcrtError(f"there is no {unknown[0]!r}; {flag} takes one of: {', '.join(known)}")
    return [run for run in runs if set(names(run)) & set(wanted)]


def _probed(run: TaskRun) -> list[str]:
    return [one.name for one in run.probe.functions if one.return_] if run.probe else []


def _with_column(runs: Sequence[TaskRun], column: str) -> tuple[list[TaskRun], list[str]]:
    """Also names the variants that lack it. One that has it in only some of its runs is refused."""
    if probed := [run for run in runs if column in _probed(run) and run.task == run.tasks[0]]:
        return [replace(run, jobs=_calls(run, column)) for run in probed], []
    found: dict[TaskRun, TaskRun] = {}
    refusals: dict[TaskRun, WcrtError] = {}
    for run in runs:
        try:
            found[run] = showing(run, column)
        except WcrtError as error:
            refusals[run] = error
    if not found:
        raise WcrtError(
            ", ".join([str(refusals[runs[0]]), *unique(name for run in runs for name in _probed(run))])
        )
    having = {_variant(run) for run in found}
    if partly := [error for run, error in refusals.items() if _variant(run) in having]:
        raise partly[0]
    return list(found.values()), unique(f"{_variant(run)}, which has no {column}" for run in refusals)


def _variant(run: TaskRun) -> str:
    return ((run.study and run.study.variant) or run.manifest.workload) + f" ({run.task})" * run.has_siblings


def _calls(run: TaskRun, function: str) -> Table:
    if damaged := functions.damaged_windows(run):
        raise WcrtError(damaged[0])
    rows = functions.calls(run).filter(function=function)
    if rows.is_empty():
        raise WcrtError(f"{run.path}: its trace holds no whole call of {function}")
    thread = Column(name="tid", kind="thread")
    return Table(
        function, f"time in {function}", columns=(thread,), read_rows=lambda names: iter([rows.select(names)])
    )


def _by_thread(analysis: Analysis, measurement: Measurement) -> Iterator[Subject]:
    threads = {run: _threads(run) for run in measurement.runs}
    for name in sorted({name for own in threads.values() for name in own}):
        groups = (
            replace(
                group,
                runs=tuple(
                    replace(run, jobs=threads[run][name]) for run in group.runs if name in threads[run]
                ),
            )
            for group in measurement.groups
        )
        yield name, analysis, Measurement(tuple(group for group in groups if group.runs))


def _threads(run: TaskRun) -> dict[str, Table]:
    """Threads of one name share a table."""
    table, column = run.jobs, run.jobs.column_of_kind("thread")
    if not column or not table.has_every_row or table.distribution.lost:
        raise WcrtError(f"{run.path}: does not say which thread each sample is of: leave out --by-thread")
    names = {thread.tid: thread.name for thread in run.manifest.threads}
    tids = unique(tid for rows in table.chunks(column) for tid in rows[column].unique())

    def of(own: Sequence[int]) -> Table:
        def read_rows(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
            for rows in table.chunks(*unique([*wanted, column])):
                yield rows.filter(pl.col(column).is_in(own)).select(wanted)

        return replace(table, read_rows=read_rows, totals=None, saved=None)

    return {
        name: of(own) for name, own in partition(tids, lambda tid: names.get(tid) or f"thread {tid}").items()
    }
