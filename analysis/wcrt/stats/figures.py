"""Misses, the bursts that they come in, and what became of work that was not waited for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from wcrt.model.distribution import Distribution, pool
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, Table
from wcrt.stats.rates import fact

_EXECUTION = "execution_ns"


@dataclass(frozen=True)
class Misses:
    count: int
    exact: bool
    """False when the source proves only that there were at least so many."""


@dataclass(frozen=True)
class Bursts:
    stalls: int
    """Unbroken sequences of misses in one thread."""
    longest: int


@dataclass(frozen=True)
class Deferred:
    """Spans that the task started and did not wait for."""

    table: str
    until: str
    """Their last stage: `completed` or `durable`."""
    distribution: Distribution
    peak_backlog: int | None


def failures(table: Table) -> int:
    """Failed and skipped spans, which are misses whatever the deadline."""
    if totals := table.totals or (table.saved if table.distribution.lost else None):
        return totals.failed + totals.skipped
    status = table.column_of_kind("status")
    return sum(int((chunk[status] != 0).sum()) for chunk in table.chunks(status)) if status else 0


def misses(table: Table, deadline_ns: int) -> Misses:
    """The samples decide. The recorder's own count only settles what they leave open."""
    if table.is_estimate and table.off_grid:
        return Misses(_ran_too_long(table, deadline_ns), exact=False)
    totals = table.totals or table.saved
    counted = totals.misses if totals and deadline_ns == table.deadline_ns else None
    possible = table.distribution.count_possibly_above(deadline_ns) + failures(table)
    if possible and (floor := table.column_of_kind("floor")):
        return _by_floors(table, floor, deadline_ns, counted or 0)
    found = _in_samples(table, deadline_ns)
    if not found.exact and counted is not None and found.count <= counted <= possible:
        return Misses(counted, exact=True)
    return found


def _is_miss(known: str, status: str | None, deadline_ns: int) -> pl.Expr:
    return (pl.col(known) > deadline_ns) | (pl.col(status) != 0 if status else False)


def _by_floors(table: Table, floor: str, deadline_ns: int, counted: int) -> Misses:
    """A time that is only an upper bound proves no miss."""
    status = table.column_of_kind("status")
    is_miss = _is_miss(floor, status, deadline_ns)
    proven = max(
        counted, sum(rows.filter(is_miss).height for rows in table.chunks(*filter(None, (floor, status))))
    )
    possible = _in_samples(table, deadline_ns)
    return Misses(proven, exact=possible.exact and possible.count == proven)


def _in_samples(table: Table, deadline_ns: int) -> Misses:
    late, exact = table.distribution.count_above(deadline_ns)
    status, failed = table.column_of_kind("status"), failures(table)
    if not failed:
        return Misses(late, exact)
    if status is None or not table.has_every_row:
        return Misses(max(late, failed), exact=False)
    is_failed_in_time = (pl.col(status) != 0) & (pl.col(DURATION) <= deadline_ns)
    in_time = sum(chunk.filter(is_failed_in_time).height for chunk in table.chunks(DURATION, status))
    return Misses(max(late + in_time, failed), exact and not table.distribution.lost)


def _ran_too_long(table: Table, deadline_ns: int) -> int:
    """A call that outlasts the deadline by itself has missed it, whenever it was due."""
    if _EXECUTION not in table.column_names:
        return 0
    return sum(int((chunk[_EXECUTION] > deadline_ns).sum()) for chunk in table.chunks(_EXECUTION))


def total_misses(runs: Sequence[TaskRun], deadline_ns: int | None = None) -> Misses | None:
    """Against `deadline_ns`, or else each run's own deadline. None if a run has none."""
    each = []
    for run in runs:
        if (limit_ns := deadline_ns or run.deadline_ns) is None:
            return None
        each.append(misses(run.jobs, limit_ns))
    return Misses(sum(one.count for one in each), all(one.exact for one in each))


def bursts(table: Table, deadline_ns: int) -> Bursts | None:
    """None where the order of the samples was not kept."""
    if not table.has_every_row or (table.is_estimate and table.off_grid):
        return None
    status, thread = table.column_of_kind("status"), table.column_of_kind("thread")
    known = table.column_of_kind("floor") or DURATION
    is_miss = _is_miss(known, status, deadline_ns)
    stalls = longest = 0
    unfinished: dict[object, int] = {}  # each thread's burst at the end of the last chunk
    for chunk in table.chunks(*filter(None, (known, status, thread))):
        for key, rows in chunk.partition_by(thread, as_dict=True).items() if thread else [((), chunk)]:
            missed = rows.select(is_miss).to_series().to_numpy()
            if not len(missed):
                continue
            edges = np.flatnonzero(np.diff(missed, prepend=False, append=False))
            lengths = edges[1::2] - edges[::2]
            stalls += len(lengths)
            if missed[0] and unfinished.get(key):
                lengths[0] += unfinished[key]
                stalls -= 1
            unfinished[key] = int(lengths[-1]) if missed[-1] else 0
            longest = max(longest, int(lengths.max(initial=0)))
    return Bursts(stalls, longest)


def deferred(runs: Sequence[TaskRun]) -> list[Deferred]:
    """One for each table that the repeats did not wait for."""
    found = []
    for name, first in runs[0].tables.items():
        if not first.waited:
            tables = [run.tables[name] for run in runs if name in run.tables]
            stages = [column.name.removesuffix("_ns") for column in first.columns if column.kind == "stage"]
            peaks = [_peak_backlog(table) for table in tables]
            peak = None if None in peaks else max(peak or 0 for peak in peaks)
            distribution = pool([table.distribution for table in tables])
            found.append(Deferred(name, stages[-1] if stages else "completed", distribution, peak))
    return found


def _peak_backlog(table: Table) -> int | None:
    if "backlog" not in table.column_names or not table.has_every_row:
        return None
    return max((int(chunk.to_numpy().max(initial=0)) for chunk in table.chunks("backlog")), default=0)


def iops(run: TaskRun) -> float | None:
    """As the workload or tool itself counted them: its fact `iops`."""
    return fact(run, "iops")
