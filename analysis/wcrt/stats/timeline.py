"""A run over time, small enough to draw and with no spike lost."""

from dataclasses import dataclass

import polars as pl

from wcrt.model.table import DURATION, START, Table

_SLICES = 400
WORST_KEPT = 10


@dataclass(frozen=True)
class Timeline:
    """Frames with `start_ns`, counted from `first_ns`, and `duration_ns`."""

    peaks: pl.DataFrame
    """The longest span in each of some hundreds of equal slices, and the worst spans, in time order."""
    worst: pl.DataFrame
    """Worst first."""
    length_ns: int
    first_ns: int


def timeline(table: Table, began_ns: int | None = None) -> Timeline | None:
    """None where the order of the samples was not kept."""
    peaks = worst = pl.DataFrame(schema={START: pl.Int64, DURATION: pl.Int64})
    ends: list[int] = []
    readers = [reader for reader in (table.read_rows, table.read_peaks) if reader]
    for reader in readers:
        for chunk in reader([START, DURATION]):
            if chunk.is_empty():
                continue
            starts = [*ends, *chunk.select(first=pl.min(START), last=pl.max(START)).row(0)]
            ends = [min(starts), max(starts)]
            # Widths are powers of two, so that earlier slices nest in the wider ones.
            width = 1 << ((ends[1] - ends[0]) // _SLICES).bit_length()
            peaks = _slice_maxima(pl.concat([peaks, chunk]), min(width, 2**62))
            if reader is table.read_rows:
                worst = pl.concat([worst, chunk]).top_k(WORST_KEPT, by=DURATION)
    if not ends:
        return None
    ends[0] = began_ns or ends[0]
    from_first = pl.col(START) - ends[0]
    return Timeline(
        peaks=pl.concat([peaks, worst]).unique().with_columns(from_first).sort(START),
        worst=worst.with_columns(from_first).sort(DURATION, START, descending=[True, False]),
        length_ns=ends[1] - ends[0],
        first_ns=ends[0],
    )


def _slice_maxima(rows: pl.DataFrame, width: int) -> pl.DataFrame:
    slices = rows.group_by(slice=pl.col(START) // width)
    return slices.agg(pl.col(START).get(pl.col(DURATION).arg_max()), pl.max(DURATION)).drop("slice")
