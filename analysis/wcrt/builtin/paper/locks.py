"""Runs of threads that share their work: each thread's time, the waits for the lock, and inversions."""

from collections.abc import Iterator, Sequence

from wcrt.builtin.paper import contention
from wcrt.builtin.paper.counts import FUTEX_CALLS, SWITCHES, counted_per_row
from wcrt.model.distribution import pool
from wcrt.model.group import Group, partition
from wcrt.model.run import TaskRun
from wcrt.report.section import Block, Section
from wcrt.report.tables.sheet import Cell, Sheet, percentile, worst
from wcrt.stats.analysis import Analysis

_NOTE = (
    "A wait is a call that found the lock taken. Overtaken counts how often other threads took it meanwhile. "
    "The counts of perf stat are for the whole process, which also sleeps and wakes its threads in each run."
)
_INVERSION_NOTE = (
    "A wait is inverted if the middle thread, which never takes the lock, ran from start to end inside it."
)


def sections(analysis: Analysis) -> Iterator[Section]:
    groups = [group for group in analysis.groups if all(map(contention.is_team, group.runs))]
    blocks: list[Block] = []
    for (emulated, staged), alike in partition(
        groups, lambda group: (group.emulated, "urgent" in group.runs[0].tables)
    ).items():
        blocks.append((_inversion_sheet if staged else _lock_sheet)(alike, emulated))
    if blocks:
        caveats = caveat([run for group in groups for run in group.runs])
        yield Section("Threads and their lock", [*caveats, *blocks], headlines=caveats)


def caveat(runs: Sequence[TaskRun]) -> list[str]:
    lack = contention.lack_of_contention(runs)
    return [f"{lack} Such runs can show priority inversion, but not what contention costs."] if lack else []


def _lock_sheet(groups: Sequence[Group], emulated: bool) -> Sheet:
    rows: list[list[Cell]] = []
    for group in groups:
        times = pool([run.tables["threads"].distribution for run in group.runs])
        counts = (counted_per_row(group.runs, event) for event in (SWITCHES, FUTEX_CALLS))
        rows.append(
            [
                group.marked_label,
                percentile(times, 50),
                worst(times),
                *_wait_cells(group),
                *("" if count is None else count for count in counts),
            ]
        )
    columns = (
        *("Runs", "Median thread", "Worst thread", "Waits", "Worst wait", "Overtaken in it"),
        *("Most overtaken", "Context switches a run", "Futex calls a run"),
    )
    return Sheet("Sharing the work", columns, rows, _NOTE, emulated).without_blank_columns()


def _wait_cells(group: Group) -> list[Cell]:
    tables = [run.tables["waits"] for run in group.runs if "waits" in run.tables]
    if not tables:
        return ["", "", "", ""]
    every = pool([table.distribution for table in tables])
    if every.samples == 0:
        return [0, "", "", ""]
    kept = contention.waits(group.runs)
    # The worst wait may be one that a full recorder could not keep.
    in_worst = kept.worst_overtaken if kept and kept.worst_ns == every.max_ns else None
    return [every.samples, worst(every), in_worst, kept.most_overtaken if kept and not every.lost else None]


def _inversion_sheet(groups: Sequence[Group], emulated: bool) -> Sheet:
    rows: list[list[Cell]] = []
    for group in groups:
        waits, worst_wait, *_ = _wait_cells(group)
        inverted = [contention.inversions(run) for run in group.runs]
        urgent = pool([run.tables["urgent"].distribution for run in group.runs])
        total = None if None in inverted else sum(count or 0 for count in inverted)
        rows.append([group.marked_label, waits, total if waits else "", worst_wait, worst(urgent)])
    columns = ("Runs", "Waits", "Inverted", "Worst wait", "Worst response of the high-priority thread")
    return Sheet("Priority inversion", columns, rows, _INVERSION_NOTE, emulated)
