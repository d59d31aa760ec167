"""`cyclictest -h` and `-H`: a row for each bucket, a column for each thread, and a trailer."""

import re
from dataclasses import replace

from wcrt.model.distribution import Distribution
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import WAKE_UP
from wcrt.readers.formats import cyclictest_summary
from wcrt.readers.formats.building import (
    NO_TRAILER,
    SERIES_LIMIT,
    binned,
    pooled_tables,
    run_of,
    with_extremes,
)
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

_START = re.compile(r"^[ \t]*# ?Histogram[ \t]*$", re.MULTILINE)
_ROW = re.compile(r"\d{1,18}(?:[ \t]+\d{1,18})+", re.ASCII)
_TRAILER = re.compile(r"# ?(Total|Min Latencies|Max Latencies|Histogram Overflows):((?:\s+-?\d{1,20})+)")

Rows = list[list[int]]
Trailer = dict[str, list[int]]


def recognise(document: Document) -> bool:
    # Without -q the histogram comes after any number of screens of progress.
    text = document.text if re.search(cyclictest_summary.SIGN, document.head) else document.head
    return bool(_START.search(text) or re.search(r"^[ \t]*# ?Max Latencies:", text, re.MULTILINE))


def read(document: Document, hints: Hints) -> TaskRun:
    scale, unit = cyclictest_summary.scale(document.text, hints)
    rows, trailer = _parse(document)
    threads = _thread_count(document, rows, trailer)
    parts = {f"thread {n}": _thread(document, rows, trailer, n, scale) for n in range(threads)}
    tables = pooled_tables(WAKE_UP, parts)
    findings = [unit]
    if "Histogram Overflows" not in trailer:
        findings.append(NO_TRAILER)
    elif tables[0].distribution.ranked is None:
        message = "Rows of the histogram are missing, so it gives no percentiles."
        findings.append(Finding("missing-rows", Severity.DOUBT, message))
    if cyclictest_summary.BREAK.search(document.text):
        findings.append(cyclictest_summary.STOPPED)
    return run_of(document, "cyclictest histogram", tables, findings)


def drop_sum_column(rows: Rows) -> Rows:
    """`-H` adds a column that sums the threads."""
    has_sum = rows and len(rows[0]) > 3 and all(row[-1] == sum(row[1:-1]) for row in rows)
    return [row[:-1] for row in rows] if has_sum else rows


def _parse(document: Document) -> tuple[Rows, Trailer]:
    text = document.text
    start = _START.search(text)
    offset = start.start() if start and "Max Latencies:" not in text[: start.start()] else 0
    *lines, unfinished = text[offset:].split("\n")
    if re.fullmatch(r"\s*# ?Histogram Overflows:( \d{5,})+\s*", unfinished):
        lines.append(unfinished)
    rows: Rows = []
    trailer: Trailer = {}
    for number, line in enumerate(map(str.strip, lines), text.count("\n", 0, offset) + 1):
        figures = _TRAILER.fullmatch(line)
        if (figures and figures[1] in trailer) or (_START.match(line) and (rows or trailer)):
            raise document.error(f"line {number:,} starts a second run: put each run in a file of its own")
        if figures:
            trailer[figures[1]] = [_signed(int(word)) for word in figures[2].split()]
        elif line.isdecimal() and trailer and "Histogram Overflows" not in trailer:
            raise document.error_at(number, line, "looks like the end of the line above it: join the two")
        elif line[:1].isdigit() and not trailer and (start or rows or _ROW.fullmatch(line)):
            row = [int(word) for word in line.split()] if _ROW.fullmatch(line) else []
            if not row or (rows and (len(row) != len(rows[0]) or row[0] <= rows[-1][0])):
                raise document.error_at(number, line, "is not the histogram's next row")
            rows.append(row)
    return rows, trailer


def _signed(value: int) -> int:
    """cyclictest prints a negative latency as an unsigned long."""
    return value - 2**64 if value >= 2**63 else value


def _thread_count(document: Document, rows: Rows, trailer: Trailer) -> int:
    widths = [len(figures) for figures in trailer.values()] + [len(row) - 1 for row in rows[:1]]
    if "Min Latencies" in trailer:  # the one line that has no sum column
        threads = len(trailer["Min Latencies"])
    else:
        threads = len(drop_sum_column(rows)[0]) - 1 if rows else min(widths, default=0)
    if any(width not in (threads, threads + 1) for width in widths) or threads > SERIES_LIMIT:
        raise document.error(
            "its rows and its trailer disagree on the number of threads: the file is damaged"
        )
    return threads


def _thread(document: Document, rows: Rows, trailer: Trailer, thread: int, scale: int) -> Distribution:
    stated = {name: figures[thread] for name, figures in trailer.items()}
    bins = binned(document, [row[0] for row in rows], [row[thread + 1] for row in rows], scale)
    total, overflows = stated.get("Total", bins.binned), stated.get("Histogram Overflows")
    if total < bins.binned or (overflows or 0) < 0:
        raise document.error(f"thread {thread} has more samples than its total: the file is damaged")
    maximum = stated.get("Max Latencies")
    top_is_missing = overflows == 0 and (maximum or 0) * scale > (bins.max_at_least_ns or 0)
    is_counted = overflows is not None and ("Total" in stated or not top_is_missing)
    bins = replace(
        bins,
        samples=total + (overflows or 0) if is_counted else None,
        overflows=overflows,
        overflow_from_ns=(rows[-1][0] + 1) * scale if rows else 0,
    )
    if maximum is None:
        return bins
    least = stated.get("Min Latencies")
    if least is not None and least < 0:  # negative samples are counted among the overflows
        bins = replace(bins, overflows=0)
    return with_extremes(document, bins, None if least is None else least * scale, maximum * scale)
