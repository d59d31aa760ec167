"""The runs of one kernel, and the measurements in them that match the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from wcrt.builtin.claims import CannotJudgeError
from wcrt.model.distribution import Distribution
from wcrt.model.group import partition
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START
from wcrt.report import selection
from wcrt.stats import functions, validity


@dataclass(frozen=True, eq=False)
class Evidence:
    """Whatever is asked for and is not there raises `CannotJudgeError`."""

    runs: Sequence[TaskRun]
    left_out: Sequence[TaskRun] = ()
    """Those of a variant that also ran with other settings, and for longer."""

    def netio(self, write: str, *, forced: bool = False) -> list[TaskRun]:
        return self._find("netio", ("none", "events"), write=write, durable=forced)

    def pi(self, sharing: str, probes: str) -> list[TaskRun]:
        return self._find("pi", (probes,), sharing=sharing, inversion=False)

    def stress(self) -> list[TaskRun]:
        return self._find("alloc", ("none", "events"), anatomy=False, process="fresh", memory="unlocked")

    def anatomy(self) -> list[TaskRun]:
        return self._find("alloc", ("functions",), anatomy=True, memory="unlocked")

    def cycles(self, write: str) -> pl.DataFrame:
        """`duration_ns` is the execution time, which is what probes on the task see; `write_ns` is in it."""
        rows = pl.concat(
            run.tables["cycles"].rows(DURATION, "wake_ns", "write_ns") for run in self.netio(write)
        )
        return rows.select(pl.col(DURATION) - pl.col("wake_ns"), "write_ns")

    def safe_writes(self, *, forced: bool) -> pl.DataFrame:
        return pl.concat(map(safe_writes, self.netio("buffered", forced=forced)))

    def thread_times(self, sharing: str) -> pl.DataFrame:
        """`duration_ns` and the thread's `name`, with no probes."""
        return pl.concat(
            _named(run, run.tables["threads"].rows(DURATION, "thread"), "thread")
            for run in self.pi(sharing, "none")
        )

    @cached_property
    def lock_calls(self) -> pl.DataFrame:
        """`duration_ns` from the lock's entry probe to its return probe, and the thread's `name`."""
        calls = pl.concat(
            _named(run, functions.calls(run).filter(pl.col("function") == "pi_lock"), "tid")
            for run in self.pi("mutex", "functions")
        )
        if not calls.height:
            raise CannotJudgeError("The trace holds no whole call of the lock.")
        return calls

    def _find(self, workload: str, probes: Sequence[str], **options: object) -> list[TaskRun]:
        wanted = {"io": "sync", **options}
        found = [
            run
            for run in self.runs
            if run.manifest.workload == workload and (run.probe.probes if run.probe else "none") in probes
            if all(run.manifest.options.get(name) == value for name, value in wanted.items())
        ]
        if not found:
            raise CannotJudgeError(f"The run of {workload} that it needs is missing.")
        if len({run.study and run.study.variant for run in found}) > 1:
            raise CannotJudgeError(f"Several variants of {workload} fit it, and they are no repeats.")
        # Going on with the other repeats would leave out just the run in which something went wrong.
        for run in found:
            if flaws := validity.invalidating(run):
                raise CannotJudgeError(f"Its run of {workload} is invalid. {flaws[0].message}")
            if not all(table.has_every_row for table in run.tables.values()):
                raise CannotJudgeError(f"Its run of {workload} kept only a summary.")
        return found


def by_setting(runs: Sequence[TaskRun]) -> dict[str, Evidence]:
    """By kernel, and by tuning, load, folder and release where those differ too."""
    places = selection.by_place(runs, _traits, selection.sources(runs).__getitem__)
    kernels = {run.kernel for run in runs}
    shared = f"kernel {kernels.pop()}" if len(kernels) == 1 else ""
    return {", ".join(filter(None, (shared, name))): _longest(there) for name, there in places.items()}


def _traits(run: TaskRun) -> tuple[str, ...]:
    tuning = (run.study and run.study.tuning) or ""
    return f"kernel {run.kernel}", tuning, f"load {run.probe.load.kind}" if run.probe else ""


def _longest(runs: Sequence[TaskRun]) -> Evidence:
    """A folder may hold each variant twice: with --quick, and in full."""
    kept = []
    for variant in partition(runs, lambda run: run.study and run.study.variant).values():
        alike = partition(
            variant, lambda run: (run.conditions, run.study and not run.study.order and run.study.settings)
        ).values()
        kept += max(alike, key=lambda same: sum(run.jobs.distribution.binned for run in same))
    return Evidence(kept, [run for run in runs if run not in kept])


def safe_writes(run: TaskRun) -> pl.DataFrame:
    """The writer thread's own work: from fopen until the text was flushed, or forced to the medium."""
    submitted = pl.col("submitted_ns")
    rows = run.tables["writes"].rows(START, DURATION, "submitted_ns")
    return rows.select(pl.col(START) + submitted, pl.col(DURATION) - submitted)


def spread(rows: pl.DataFrame, column: str = DURATION) -> Distribution:
    return Distribution.of(rows[column].to_numpy())


def _named(run: TaskRun, rows: pl.DataFrame, tid: str) -> pl.DataFrame:
    names = {thread.tid: thread.name for thread in run.manifest.threads}
    return rows.select(DURATION, name=pl.col(tid).replace_strict(names, default="?", return_dtype=pl.String))
