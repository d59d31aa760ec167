"""What threads that share a lock did to one another, from the tables `threads` and `waits`."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START
from wcrt.model.units import counted


@dataclass(frozen=True)
class Waits:
    count: int
    worst_ns: int
    worst_overtaken: int
    """How often others took the lock during the worst wait."""
    most_overtaken: int
    out_of_turn: int
    """Waits that a queue could not have produced: more takings went by than there are threads."""


def is_team(run: TaskRun) -> bool:
    """Whether the run has each thread's time in each of its runs."""
    table = run.tables.get("threads")
    return table is not None and {"thread", "run"} <= set(table.column_names)


def lack_of_contention(runs: Sequence[TaskRun]) -> str | None:
    """Why the runs that have a lock cannot tell what contention costs, if they cannot."""
    for run in runs:
        if "waits" not in run.tables or "urgent" in run.tables:
            continue
        cpus = {thread.cpus for thread in run.threads("task")}
        if run.emulated or (len(cpus) == 1 and cpus.pop().isdecimal()):
            return "On one core, or an emulated one, threads meet at a lock only if its holder is preempted."
        met, tries = (table.distribution.samples or 0 for table in (run.tables["waits"], run.jobs))
        if met < tries:
            seen = f"{counted(met, 'wait')} in {counted(tries, 'run')}"
            return f"The threads hardly met at the lock ({seen}), as when other work keeps the cores busy."
    return None


def waits(runs: Sequence[TaskRun]) -> Waits | None:
    """None if no thread ever waited, or the waits were not kept one by one."""
    parts = []
    for run in runs:
        table = run.tables.get("waits")
        if table is None or not table.has_every_row or "overtaken" not in table.column_names:
            return None
        threads = run.tables["threads"].rows("thread")["thread"].n_unique()
        overtaken = pl.col("overtaken")
        parts += [
            chunk.select(
                count=pl.len().cast(pl.Int64),
                worst_ns=pl.col(DURATION).max(),
                worst_overtaken=overtaken.get(pl.col(DURATION).arg_max()),
                most_overtaken=overtaken.max(),
                out_of_turn=(overtaken > threads).sum().cast(pl.Int64),
            )
            for chunk in table.chunks(DURATION, "overtaken")
            if chunk.height
        ]
    if not parts:
        return None
    whole = (
        pl.concat(parts)
        .sort("worst_ns")
        .select(
            pl.col("count", "out_of_turn").sum(),
            pl.col("worst_ns", "worst_overtaken").last(),
            pl.col("most_overtaken").max(),
        )
    )
    return Waits(**whole.row(0, named=True))


def inversions(run: TaskRun) -> int | None:
    """Waits inside which a thread of lower priority, and not the lowest, did all its work.

    The lowest may hold the lock; one in between only delays it. None unless the run staged an
    inversion, since that reasoning holds only for three priorities on one CPU.
    """
    table, tasks = run.tables.get("waits"), run.threads("task")
    priority = {thread.tid: thread.priority for thread in tasks}
    if table is None or not table.has_every_row or "urgent" not in run.tables:
        return None
    spans = [
        one.rows(START, DURATION, "thread", "run").select(
            "run",
            start=START,
            end=pl.col(START) + pl.col(DURATION),
            priority=pl.col("thread").replace_strict(priority, default=None, return_dtype=pl.Int64),
        )
        for one in (table, run.tables["threads"])
    ]
    lowest = min(priority.values(), default=0)
    inside = (pl.col("start_other") > pl.col("start")) & (pl.col("end_other") < pl.col("end"))
    between = pl.col("priority_other").is_between(pl.lit(lowest), pl.col("priority"), closed="none")
    return spans[0].join(spans[1], on="run", suffix="_other").filter(inside, between).height
