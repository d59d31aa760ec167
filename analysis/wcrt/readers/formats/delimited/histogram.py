"""A table of buckets and counts. Nothing in it says how many samples fell above the last bucket."""

import re
from dataclasses import replace

import polars as pl

from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import WAKE_UP
from wcrt.readers.formats import cyclictest_summary
from wcrt.readers.formats.building import COUNT_LIMIT, binned, pooled_tables, run_of
from wcrt.readers.formats.cyclictest_histogram import drop_sum_column
from wcrt.readers.formats.delimited import titles
from wcrt.readers.formats.delimited.layout import Layout
from wcrt.readers.formats.delimited.numbers import Notation
from wcrt.readers.formats.delimited.rows import Rows, cell_of
from wcrt.readers.formats.delimited.samples import Times
from wcrt.readers.formats.delimited.titles import measure_in, unit_in, words
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

_COUNT = {"count", "counts", "frequency", "freq", "occurrences", "hits", "samples", "n"}
_PER_THREAD = {"core", "cpu", "thread", "t", "total", "sum", "all"}
_ONLY_COUNTING = _COUNT | _PER_THREAD | {"sample", "hit", "number", "num", "of", "bin", "bucket"}
_CELL_LIMIT = 10_000_000


def read_histogram(document: Document, layout: Layout, hints: Hints) -> TaskRun | None:
    """None if the table is no histogram."""
    cyclictests = _cyclictests_columns(layout)
    found = cyclictests or _buckets_and_counts(layout)
    if found is None:
        return None
    bucket, counts = found
    if not cyclictests and not _is_surely_a_histogram(document, layout, counts, hints):
        return None
    title = layout.titles[bucket]
    if document.lines * len(counts) > _CELL_LIMIT:
        raise document.error(f"is a histogram of more than {_CELL_LIMIT:,} counts, the limit")
    times, lines = Times.of(document, layout, bucket, hints), Rows(document, layout)
    if cyclictests and not unit_in(title)[0]:
        scale, assumed = cyclictest_summary.scale("", hints)
        times = replace(times, scale=scale, findings=[assumed])
    rows = drop_sum_column(_rows(lines, times, bucket, counts))
    parts = {
        layout.name(column): replace(
            binned(document, [row[0] for row in rows], [row[at] for row in rows], 1),
            samples=None,
            overflows=None,
        )
        for at, column in enumerate(counts[: len(rows[0]) - 1] if rows else [], 1)
    }
    message = "A bare histogram does not say how many samples lay above its last bucket."
    findings = [*times.findings, Finding("no-overflows", Severity.INVALID, message), *lines.findings()]
    tables = pooled_tables(WAKE_UP if cyclictests else measure_in(title), parts)
    return run_of(document, "CSV histogram", tables, findings)


def _cyclictests_columns(layout: Layout) -> tuple[int, list[int]] | None:
    """Its rows, with the trailer stripped: padded to six digits, or under titles such as `core1`."""
    threads = [
        column for column in layout.numeric if set() < set(words(layout.titles[column])) <= _PER_THREAD
    ]
    bucket = next((column for column in layout.numeric if column not in threads), layout.numeric[0])
    counts = [column for column in layout.numeric if column != bucket]
    rises = layout.steps(bucket)
    if not counts or not len(rises) or (rises <= 0).any() or titles.names_a_row_number(layout.titles[bucket]):
        return None
    cells = [cell for column in counts for cell in layout.cells(column)]
    is_padded = layout.cells(bucket)[0].startswith("000") and all(
        re.fullmatch(r"[0-9]{6,}", cell) for cell in cells
    )
    has_empty_buckets = any(not cell.strip("0.,") for cell in cells)
    return (
        (bucket, counts)
        if is_padded or (counts == threads and has_empty_buckets and (rises == 1).all())
        else None
    )


def _buckets_and_counts(layout: Layout) -> tuple[int, list[int]] | None:
    """A column called `count` beside one of buckets, unless it merely numbers the rows."""
    counts = [
        column
        for column in layout.numeric
        if _COUNT & set(words(layout.titles[column]))
        and not unit_in(layout.titles[column])[0]
        and not (layout.steps(column) == 1).all()
    ]
    others = [column for column in layout.numeric if column not in counts]
    if not counts or not others or titles.names_a_clock(layout.titles[others[0]]):
        return None
    rises = layout.steps(others[0])
    is_ordered = (rises > 0).all() and not titles.names_a_row_number(layout.titles[others[0]])
    is_tally = len(others) == 1 and len(set(layout.cells(others[0]))) == len(layout.cells(others[0]))
    is_bucket = titles.names_a_latency(layout.titles[others[0]]) or not any(
        titles.names_a_latency(layout.titles[other]) for other in others
    )
    return (others[0], counts) if (is_ordered and is_bucket) or is_tally else None


def _is_surely_a_histogram(document: Document, layout: Layout, counts: list[int], hints: Hints) -> bool:
    """`retry_count` may be one more fact about each sample, and `event_count` a bucket's height."""
    unsure = [column for column in counts if set(words(layout.titles[column])) - _ONLY_COUNTING]
    if unsure and not hints.column:
        raise document.error(
            f"may be a histogram or a list of samples: if {layout.name(unsure[0])} counts samples, "
            "call it count; if not, name the latencies with --column"
        )
    return not unsure


def _rows(lines: Rows, times: Times, bucket: int, counts: list[int]) -> list[list[int]]:
    """The bucket in nanoseconds, then its counts."""
    rows: list[list[int]] = []
    for block in map(lines.cells, lines.blocks()):
        block = block.filter(~pl.col("unfinished") | (pl.col("cells").list.len() > max(bucket, *counts)))
        figures = [
            times.strictly(block, bucket),
            *(_counts(lines.document, block, column) for column in counts),
        ]
        rows += map(list, zip(*figures, strict=True))
    return rows


def _counts(document: Document, block: pl.DataFrame, column: int) -> pl.Series:
    # A count is whole, so a mark before three digits can only group thousands.
    cell = cell_of(column).replace("", "0").str.replace(r"[.,]0{1,2}$", "")
    value = pl.coalesce(
        Notation(".").number(cell.str.replace_all(r"\.(\d{3})\b", ",$1")), Notation(",").number(cell)
    )
    block = block.with_columns(value=value)
    is_count = (pl.col("value") % 1 == 0) & pl.col("value").is_between(0, COUNT_LIMIT)
    document.refuse(block.filter(~is_count.fill_null(False)), "has a count that is no whole number")
    return block["value"].cast(pl.Int64)
