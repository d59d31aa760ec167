"""fio's `write_lat_log` files: `milliseconds, latency, direction, block size[, offset][, priority]`."""

import re
from dataclasses import replace

import polars as pl

from wcrt.model.distribution import Distribution
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import DURATION, START, Table
from wcrt.model.units import MS, US
from wcrt.readers.formats import building
from wcrt.readers.formats.document import Document
from wcrt.readers.formats.fio_json import MEASURES
from wcrt.readers.hints import Hints

# With log_window_value=both, the window's maximum follows its average and the block size is 0.
_ROW = (
    r"(?-u)^\s*(?<time>\d{1,13}), *(?<value>\d{1,15}), *(?:(?<peak>\d{2,15}), *)?[012], *(?<size>\d{1,12})"
    r"(?<rest>(?:, *(?:0x[0-9a-f]+|\d+)){0,3})\s*$"
)
_KIND_IN_NAME = re.compile(r"(?:^|[_.-])(clat_hist|clat|slat|lat|bw|iops)(?:\.\d+)?\.log")
_SECTOR = 512


def recognise(document: Document) -> bool:
    lines = pl.Series([line for line in document.head.split("\n", 50)[:50] if line.strip()], dtype=pl.String)
    if _kind(document) == "clat_hist":
        return True
    sizes = lines.head(max(1, len(lines) - 1)).str.extract_groups(_ROW).struct.field("size").cast(pl.Int64)
    if sizes.is_empty() or sizes.has_nulls():
        return False
    return bool(_kind(document)) or (", " in lines[0] and (sizes % _SECTOR == 0).all())


def read(document: Document, hints: Hints) -> TaskRun:
    kind = _kind(document)
    if kind in ("bw", "iops", "clat_hist"):
        raise document.error(f"is fio's {kind} log by its name: give its clat log, or its json+ output")
    rows = pl.concat(_rows(document, lines) for lines in document.numbered_lines())
    is_cut, rows = rows["time"].has_nulls(), rows.drop_nulls("time")
    if rows.is_empty():
        raise document.error("reads as a fio log, but holds no samples")
    scale, unit = _scale(document, hints, rows)
    findings = [unit, *[building.CUT_LINE] * is_cut]
    if kind is None:
        message = "Only its name tells fio's latency log from its bandwidth log, and this name does not."
        findings.append(Finding("column", Severity.DOUBT, message))
    end = (pl.col("time") - pl.min("time")) * MS
    spans = rows.select(
        (end - pl.col("value") * scale).alias(START), (pl.col("value") * scale).alias(DURATION)
    )
    table = building.table_of_rows("all", MEASURES.get(kind or "", "I/O latency"), [spans], timed=True)
    if (rows["size"] == 0).all():
        floor = replace(Distribution.unknown(), max_floor_ns=table.distribution.max_ns)
        table = Table("all", table.measures, summary=floor)
        message = "Each row stands for a window of time (log_avg_msec), so the log hides the samples."
        findings.append(Finding("averaged", Severity.INVALID, message))
    return building.run_of(document, "fio log", [table], findings, length_ns=rows.select(end.max()).item())


def _kind(document: Document) -> str | None:
    found = _KIND_IN_NAME.search(document.path.name.lower())
    return found[1] if found else None


def _rows(document: Document, lines: pl.DataFrame) -> pl.DataFrame:
    line = pl.col("line")
    rows = lines.filter(line.str.strip_chars() != "").with_columns(
        line.str.extract_groups(_ROW).struct.unnest()
    )
    is_bad = (pl.col("time").is_null() & ~pl.col("unfinished")) | (pl.col("time").cast(pl.Int64) > 4 * 10**12)
    document.refuse(rows.filter(is_bad), "is not a row of a fio log")
    return rows.select(
        pl.col("time", "size").cast(pl.Int64),
        value=pl.coalesce("peak", "value").cast(pl.Int64),
        has_priority=pl.col("rest").str.contains(r"^, *[01]$|0x|,.*,"),
    )


def _scale(document: Document, hints: Hints, rows: pl.DataFrame) -> tuple[int, Finding]:
    """fio 3 writes nanoseconds, fio 2 microseconds, and neither says so."""
    outlasts_the_run_as_us = (rows["value"] * US > (rows["time"] + 10) * MS).any()
    is_fio_3 = outlasts_the_run_as_us or rows["has_priority"].all()
    if hints.unit not in ("ns", "us") and not is_fio_3:
        raise document.error("a fio log names no unit: pass --unit ns if fio 3 wrote it, --unit us if fio 2")
    return hints.scale("ns", "us", "if fio 2 wrote it")
