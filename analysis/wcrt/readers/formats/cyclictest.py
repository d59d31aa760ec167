"""cyclictest's other outputs: `--json`, a line for each sample (`-v`), and its closing summary."""

import re
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Annotated

import polars as pl
from pydantic import Field

from wcrt.model.distribution import Distribution
from wcrt.model.records import Count, Host, Manifest, Nanoseconds, Record, Thread, Totals
from wcrt.model.run import Finding, Run, Severity
from wcrt.model.table import DURATION, START, WAKE_UP
from wcrt.model.units import SECOND, US
from wcrt.readers.files import Document, validated
from wcrt.readers.formats import building
from wcrt.readers.hints import Hints

_SAMPLE = r"(?-u)^\s*(?<thread>\d{1,6}):\s*(?<cycle>\d{1,15}):\s*(?<latency>-?\d{1,15})(?:[\s:]+\d+)?\s*$"
_SAMPLE_WIDTH = 26
_SEVERAL_RUNS = "holds several runs of cyclictest: put each in a file of its own"
_SUMMARY = re.compile(
    r"T: ?(?P<thread>\d{1,6}) +\( *(?P<tid>\d{1,9})\) +P: ?(?P<priority>\d{1,2}) +(?:Y:\d +)?"
    r"I: *(?P<interval>\d{1,12}) +C: *(?P<cycles>\d{1,12}) +Min: *(?P<min>-?\d{1,15}) +"
    r"Act:(?P<act> *-?\d+) +Avg: *-?\d+ +Max:(?P<max> *-?\d{1,15})"
)


class _Thread(Record):
    histogram: dict[Nanoseconds, Count] = Field(default_factory=dict)
    cycles: Count
    min: Nanoseconds
    max: Nanoseconds


class _Results(Record):
    start_time: str = ""
    end_time: str = ""
    return_code: int = 0
    sysinfo: Host = Field(default_factory=Host)
    resolution_in_ns: bool = False
    thread: Annotated[dict[str, _Thread], Field(max_length=building.SERIES_LIMIT)]


def scale(hints: Hints) -> tuple[int, Finding]:
    return hints.scale("us", "ns", "if cyclictest ran with -N")


def is_json(document: Document) -> bool:
    return '"resolution_in_ns"' in document.head


def read_json(document: Document, hints: Hints) -> Run:
    content, *more = document.json_objects()
    if more:
        raise document.error(_SEVERAL_RUNS)
    results = validated(document.path, _Results, content)
    ns = 1 if results.resolution_in_ns else US
    top = max((bucket for thread in results.thread.values() for bucket in thread.histogram), default=-1)
    parts = {}
    for name, thread in results.thread.items():
        bins = building.binned(document, list(thread.histogram), list(thread.histogram.values()), ns)
        if bins.binned > thread.cycles:
            raise document.error(f"thread {name} has more samples than cycles: the file is damaged")
        overflows = thread.cycles - bins.binned if thread.max > top >= 0 else 0
        bins = replace(bins, samples=thread.cycles, overflows=overflows, overflow_from_ns=(top + 1) * ns)
        parts[f"thread {name}"] = building.with_extremes(document, bins, thread.min * ns, thread.max * ns)
    findings = []
    if results.return_code:
        findings.append(Finding("cut-short", Severity.INVALID, "cyclictest ended with an error."))
    command = str(content.get("cmdline:") or content.get("cmdline") or "")
    manifest = Manifest(command=tuple(command.split()), host=results.sysinfo)
    tables = building.pooled_tables(WAKE_UP, parts)
    return building.run_of(document, "cyclictest JSON", tables, findings, manifest, _length_ns(results))


def _length_ns(results: _Results) -> int | None:
    try:
        length = parsedate_to_datetime(results.end_time) - parsedate_to_datetime(results.start_time)
    except (ValueError, TypeError, OverflowError):
        return None
    return max(1, round(length.total_seconds())) * SECOND  # its clock counts whole seconds


def is_verbose(document: Document) -> bool:
    # The padding tells these lines from times of day.
    return bool(re.search(r"^ *\d+: +\d+: *-?\d+( +\d+)? *$", document.head, re.MULTILINE))


def read_verbose(document: Document, hints: Hints) -> Run:
    ns, unit = scale(hints)
    line = pl.col("line")
    blocks = []
    for lines in building.numbered_lines(document):
        is_cut = pl.col("unfinished") & (line.str.len_bytes() < _SAMPLE_WIDTH)
        rows = lines.filter(line.str.contains(r"^\s*\d+:"), ~is_cut)
        rows = rows.with_columns(line.str.extract_groups(_SAMPLE).struct.unnest())
        building.refuse_lines(
            document, rows.filter(pl.col("thread").is_null()), "is not thread:cycle:latency"
        )
        rows = rows.select(pl.col("cycle", "latency", "thread").cast(pl.Int64))
        blocks.append(
            rows.select(pl.col("cycle").alias(START), (pl.col("latency") * ns).alias(DURATION), "thread")
        )
    table = building.table_of_rows("all", WAKE_UP, blocks, timed=False)
    # cyclictest skips lines under -o; the cycle numbers show how many.
    spans = table.rows(START, "thread").group_by("thread").agg(pl.max(START) - pl.min(START) + 1)
    table = replace(table, totals=Totals(rows=min(sum(spans[START]), building.COUNT_LIMIT)))
    return building.run_of(document, "cyclictest samples", [table], [unit])


def is_summary(document: Document) -> bool:
    return bool(_SUMMARY.search(document.head))


def _last_lines(document: Document) -> dict[tuple[str, str], re.Match[str]]:
    """Each screen of progress repeats every thread; the last whole line of each counts."""
    text = document.text()
    lines: dict[tuple[str, str], re.Match[str]] = {}
    for line in _SUMMARY.finditer(text):
        if not int(line["cycles"]) or (line.end() == len(text) and len(line["max"]) < 8):
            continue
        earlier = lines.get((line["thread"], line["tid"]), line)
        if any(int(line[figure]) < int(earlier[figure]) for figure in ("cycles", "max")):
            raise document.error(_SEVERAL_RUNS)
        lines[line["thread"], line["tid"]] = line
    return lines


def read_summary(document: Document, hints: Hints) -> Run:
    lines = _last_lines(document)
    is_nanoseconds = any(len(line["act"]) == 8 and line["act"][0] == " " for line in lines.values())
    ns, unit = hints.scale("ns", "us", "if cyclictest ran without -N") if is_nanoseconds else scale(hints)
    parts, threads, length_ns = {}, [], 0
    for (thread, tid), line in lines.items():
        known = replace(Distribution.unknown(), samples=int(line["cycles"]))
        name = f"thread {thread}" if f"thread {thread}" not in parts else f"thread {thread} ({tid})"
        parts[name] = building.with_extremes(document, known, int(line["min"]) * ns, int(line["max"]) * ns)
        priority = int(line["priority"])
        threads.append(Thread(role="task", name=name, priority=priority, policy="" if priority else "other"))
        length_ns = max(length_ns, int(line["cycles"]) * int(line["interval"]) * US)
    tables = building.pooled_tables(WAKE_UP, parts)
    manifest = Manifest(threads=tuple(threads))
    return building.run_of(document, "cyclictest summary", tables, [unit], manifest, length_ns)
