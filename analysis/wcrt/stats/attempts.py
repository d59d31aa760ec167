"""Attempts that were cut short for a known reason, and then made again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from wcrt.model.group import origin
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START, Table

_FULL_DISK = re.compile("No space left|Disk quota exceeded")
_FAILED = 1


def settled(runs: Sequence[TaskRun]) -> list[TaskRun]:
    """The same runs, with those marked that a whole one has replaced. A hang or a crash never is."""
    whole = {_place(run) for run in runs if run.study and not run.cut_short and not _was_interrupted(run)}
    return [
        _replaced(run) if (_was_interrupted(run) or _met_a_full_disk(run)) and _place(run) in whole else run
        for run in runs
    ]


def _place(run: TaskRun) -> object:
    study = run.study
    return study and (origin(run), run.conditions, study.variant, study.repeat, run.task)


def _was_interrupted(run: TaskRun) -> bool:
    if run.probe:
        return run.probe.outcome == "interrupted"
    return bool(run.ending and run.ending.reason.startswith("interrupted"))


def _met_a_full_disk(run: TaskRun) -> bool:
    return bool(run.ending and _FULL_DISK.search(run.ending.reason))


def _replaced(run: TaskRun) -> TaskRun:
    table = _without_the_cut(run.jobs, _met_a_full_disk(run))
    tables = {name: table if one is run.jobs else one for name, one in run.tables.items()}
    return replace(run, jobs=table, tables=tables, replaced=True)


def _without_the_cut(table: Table, full_disk: bool) -> Table:
    """A last cycle that failed is the cut's own doing, unless an interrupt found it late already."""
    status, totals = table.column_of_kind("status"), table.totals
    if not (status and totals and totals.failed):
        return table
    least_ns = max(table.period_ns or 0, table.deadline_ns or 0)
    lasts = [chunk.top_k(1, by=START) for chunk in table.chunks(START, DURATION, status)]
    start_ns, took_ns, ended = max((one.row(0) for one in lasts if one.height), default=(0, 0, 0))
    was_kept = table.has_every_row and ended == _FAILED
    if not (full_disk or (was_kept and took_ns <= least_ns)):
        return table

    def read_rows(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for chunk in table.chunks(*dict.fromkeys([*names, START, status])):
            yield chunk.filter((pl.col(START) != start_ns) | (pl.col(status) != _FAILED)).select(names)

    fewer = {
        "rows": totals.rows - (was_kept or bool(totals.lost)),
        "failed": totals.failed - 1,
        "sum_ns": None,
        "misses": totals.misses and totals.misses - 1,
        "max_ns": totals.max_ns if (totals.max_ns or 0) > max(least_ns, was_kept * took_ns) else None,
    }
    rows = read_rows if was_kept else table.read_rows
    return replace(table, totals=totals.model_copy(update=fewer), read_rows=rows)
