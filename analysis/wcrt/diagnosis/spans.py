"""Which rows of a table to explain: the worst of each of the worst stalls, and some typical ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from wcrt.diagnosis.ranges import Range
from wcrt.model.table import DURATION, START, Table

_FAILED, _SKIPPED = 1, 2
_THREAD, _STATUS, _REACH, _BUSY, _STALL = ":thread", ":status", ":reach", ":busy", ":stall"


@dataclass(frozen=True)
class Span:
    start_ns: int
    end_ns: int
    tid: int | None
    busy_until_ns: int
    """When the thread was done with earlier spans."""
    stall_start_ns: int
    phases: tuple[tuple[str, int], ...]
    """What each measures, and when it ended."""
    has_failed: bool
    stage_tids: tuple[int, ...] = ()
    """For a chain: the thread of each phase."""
    is_bound: bool = False

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


def choose(
    table: Table, covered: Sequence[Range], worst_count: int, typical_count: int
) -> tuple[list[Span], list[Span]]:
    """The worst, worst first; and of those that are covered and had no backlog, the nearest to the median."""
    median_ns = table.distribution.percentile_ns(50) or 0
    usual_ns = table.distribution.percentile_ns(90) or 0
    worst, typical = [], []
    for rows in _with_stalls(table):
        rows = rows.filter(pl.col(DURATION) > 0)
        worst.append(_worst_of_stalls(rows, worst_count))
        usual = rows.filter(
            pl.col(DURATION) <= usual_ns, pl.col(_STATUS) == 0, pl.col(_BUSY) <= pl.col(START)
        )
        typical.append(_nearest(_inside(usual, covered), median_ns, typical_count))
    if not worst:
        return [], []
    return (
        _spans(table, _worst_of_stalls(pl.concat(worst), worst_count)),
        _spans(table, _nearest(pl.concat(typical), median_ns, typical_count)),
    )


def _with_stalls(table: Table) -> Iterator[pl.DataFrame]:
    """The rows that ran, each with the end of its thread's earlier work and the start of its stall."""
    thread, status = table.column_of_kind("thread"), table.column_of_kind("status")
    carried = None
    for chunk in table.chunks():
        rows = chunk.with_columns(
            (pl.col(thread) if thread else pl.lit(0, pl.Int64)).alias(_THREAD),
            (pl.col(status) if status else pl.lit(0, pl.Int64)).alias(_STATUS),
            (pl.col(START) + pl.col(DURATION)).alias(_REACH),
            pl.col(START).alias(_BUSY),
            pl.col(START).alias(_STALL),
        ).filter(pl.col(_STATUS) != _SKIPPED)
        if table.period_ns or table.column_of_kind("floor"):
            earlier = rows.clear() if carried is None else carried
            rows = _chained(pl.concat([earlier, rows.sort(START)]))
            carried = rows.unique(_THREAD, keep="last", maintain_order=True)
            rows = rows[earlier.height :]
        yield rows


def _chained(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(pl.col(_REACH).cum_max().over(_THREAD))
    rows = rows.with_columns(pl.col(_REACH).shift(fill_value=0).over(_THREAD).alias(_BUSY))
    begins_stall = pl.when(pl.col(START) >= pl.col(_BUSY)).then(_STALL)
    return rows.with_columns(begins_stall.forward_fill().over(_THREAD))


def _worst_of_stalls(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    ordered = rows.sort(DURATION, START, descending=[True, False])
    return ordered.unique([_THREAD, _STALL], keep="first", maintain_order=True).head(count)


def _inside(rows: pl.DataFrame, covered: Sequence[Range]) -> pl.DataFrame:
    if not covered:
        return rows.clear()
    starts, ends = np.array(covered).T
    at = np.searchsorted(starts, rows[START].to_numpy(), side="right") - 1
    return rows.filter((at >= 0) & ((rows[START] + rows[DURATION]).to_numpy() <= ends[at]))


def _nearest(rows: pl.DataFrame, duration_ns: float, count: int) -> pl.DataFrame:
    return rows.bottom_k(count, by=[(pl.col(DURATION) - duration_ns).abs(), pl.col(START)])


def _spans(table: Table, rows: pl.DataFrame) -> list[Span]:
    spans = []
    for row in rows.iter_rows(named=True):
        phases, at_ns = [], row[START]
        for column in table.columns:
            if column.kind == "phase":
                at_ns += max(row[column.name], 0)
                phases.append((column.measures or column.name.removesuffix("_ns"), at_ns))
        end_ns, has_failed = row[START] + row[DURATION], row[_STATUS] == _FAILED
        # A chain's earlier instances are in other threads' hands.
        tids = tuple(row[name] for name, _ in table.stages)
        busy_ns = row[START] if tids else row[_BUSY]
        is_bound = row[table.column_of_kind("floor") or DURATION] < row[DURATION]
        spans.append(
            Span(
                row[START],
                end_ns,
                row[_THREAD] or None,
                busy_ns,
                row[_STALL],
                tuple(phases),
                has_failed,
                tids,
                is_bound,
            )
        )
    return spans
