"""What the readers of other tools' files have in common."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from wcrt.model.distribution import Distribution, pool
from wcrt.model.errors import WcrtError
from wcrt.model.records import Column, Manifest
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import DURATION, START, Table
from wcrt.model.units import DAY, HOUR, LONGEST_NS, MINUTE, SECOND
from wcrt.readers.formats.document import Document

COUNT_LIMIT = 10**13
SERIES_LIMIT = 4096
"""Threads, CPUs, jobs or columns in one file."""
NO_TRAILER = Finding(
    "cut-short",
    Severity.INVALID,
    "The histogram's trailer is missing, so any number of samples may lie above its last bucket.",
)
CUT_LINE = Finding(
    "cut-short", Severity.INVALID, "Its last line is cut off, and may have held the worst case."
)


def run_of(
    document: Document,
    format_name: str,
    tables: Sequence[Table],
    findings: Iterable[Finding] = (),
    manifest: Manifest | None = None,
    length_ns: int | None = None,
) -> TaskRun:
    """The first table is the headline."""
    if tables[0].distribution.samples == 0 or tables[0].distribution.max_at_least_ns is None:
        raise document.error(f"reads as {format_name}, but holds no samples")
    manifest = manifest or Manifest()
    if limit := re.search(r"/dev/cpu_dma_latency set to (\d{1,9}) ?us", document.head):
        manifest = manifest.model_copy(
            update={"facts": manifest.facts | {"idle_latency_ns": int(limit[1]) * 1000}}
        )
    return TaskRun(
        path=document.path,
        format=format_name,
        tables={table.name: table for table in tables},
        jobs=tables[0],
        task=tables[0].name,
        manifest=manifest,
        length_ns=length_ns or None,
        findings=tuple(findings),
    )


def pooled_tables(measures: str, parts: Mapping[str, Distribution]) -> list[Table]:
    """The table `all`, then one for each thread or job."""
    everything = pool(list(parts.values())) if parts else Distribution.of([])
    return [Table(name, measures, summary=part) for name, part in {"all": everything, **parts}.items()]


def binned(
    document: Document, starts: Sequence[int], counts: Sequence[int], scale: int, width: int = 1
) -> Distribution:
    """Buckets of `width` counts of `scale` nanoseconds."""
    if not all(0 <= count < COUNT_LIMIT for count in counts) or sum(counts) >= COUNT_LIMIT:
        raise document.error("has a count that cannot be: the file is damaged")
    low = [in_range(document, start * scale) for start in starts]
    high = [in_range(document, (start + width - 1) * scale) for start in starts]
    return Distribution.of_bins(low, high, counts)


def with_extremes(document: Document, bins: Distribution, min_ns: int | None, max_ns: int) -> Distribution:
    """Add the extremes that a tool states beside its bins, once they are seen to agree."""
    if bins.samples == 0:
        return bins
    if (bins.max_at_least_ns or 0) > in_range(document, max_ns):
        raise document.error("has samples above the maximum that it states: the file is damaged")
    return replace(bins, max_ns=max_ns, min_ns=bins.min_ns if min_ns is None else in_range(document, min_ns))


def in_range(document: Document, ns: int) -> int:
    if abs(ns) >= LONGEST_NS:
        raise document.error("has a time of over 100 years: the file is damaged")
    return ns


def figures_only(document: Document, samples: int | None, min_ns: int | None, max_ns: int) -> Distribution:
    return with_extremes(document, replace(Distribution.unknown(), samples=samples), min_ns, max_ns)


def several_runs(document: Document) -> WcrtError:
    return document.error("holds several runs: put each in a file of its own")


def cut_short(why: str) -> Finding:
    return Finding("cut-short", Severity.INVALID, why)


def refuse_unread(document: Document, read: Iterable[re.Match[str]], telltale: str, complaint: str) -> None:
    """Once a report's reader has taken its lines from `document.text`, no figure may be left behind."""
    text, start = document.text, 0
    suspect = re.compile(rf"{telltale}|^[ \t|]*-?\d[\d. \t|]*$", re.MULTILINE)
    for end, resume in (*(line.span() for line in read), (len(text), len(text))):
        if found := suspect.search(text, start, end):
            line = text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
            raise document.error_at(text.count("\n", 0, found.start()) + 1, line, complaint)
        start = resume


def clock_ns(days: str, hours: str, minutes: str, seconds: str) -> int:
    return int(days) * DAY + int(hours) * HOUR + int(minutes) * MINUTE + int(seconds) * SECOND


def table_of_rows(name: str, measures: str, blocks: Sequence[pl.DataFrame], *, timed: bool) -> Table:
    """Rows held in memory. Without a `start_ns` column they are numbered as they are asked for."""

    def read_rows(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        first = 0
        for block in blocks:
            numbers = pl.int_range(first, first + block.height, dtype=pl.Int64).alias(START)
            yield (block if START in block else block.with_columns(numbers)).select(columns)
            first += block.height

    others = [column for block in blocks[:1] for column in block.columns if column not in (START, DURATION)]
    columns = tuple(Column(name=column, kind=column) for column in others)
    return Table(name, measures, columns=columns, read_rows=read_rows, timed=timed)
