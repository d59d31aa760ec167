"""rt-app's log of one thread: a row for each cycle, in microseconds."""

from collections.abc import Iterator

import polars as pl

from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import DURATION, START, WAKE_UP
from wcrt.model.units import US, counted
from wcrt.readers.formats import building
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

_TITLES = (
    "idx",
    "perf",
    "run",
    "period",
    "start",
    "end",
    "rel_st",
    "slack",
    "c_duration",
    "c_period",
    "wu_lat",
)
SIGN = r"^#\s*" + r"\s+".join(_TITLES)

_ROW = r"^\s*" + r"\s+".join(f"(?<{title}>-?[0-9]{{1,15}})" for title in _TITLES) + r"\s*$"
_SLACK = pl.col("slack")
_TABLES = {
    # Slack is what was left of the period. rt-app writes a wake-up of 0 after a cycle that overran.
    "response": ("response time", pl.col("c_period") - _SLACK),
    "wu_lat": (WAKE_UP, pl.max_horizontal("wu_lat", -_SLACK)),
    "run": ("execution time", pl.col("run")),
}


def read(document: Document, hints: Hints) -> TaskRun:
    rows = pl.concat(_blocks(document))
    findings = [building.CUT_LINE] if rows["idx"].has_nulls() else []
    rows = rows.drop_nulls()
    if not rows["start"].is_sorted():
        raise building.several_runs(document)
    timed = rows.filter(pl.col("c_period") > 0)
    if rows.height and not timed.height:
        raise document.error(
            "is rt-app's log of a task with no timer, so no cycle has a release: give it one"
        )
    if untimed := rows.height - timed.height:
        message = f"{counted(untimed, 'cycle has', 'cycles have')} no timer, and so no response time."
        findings.append(Finding("missing-values", Severity.INVALID, message))
    if rows.select((pl.col("start") - pl.col("end").shift() >= pl.col("period").min()).any()).item():
        findings.append(Finding("missing-values", Severity.INVALID, "Its times show that rows are missing."))
    findings.append(Finding("column", Severity.NOTE, "Shows the response time: c_period less slack."))
    tables = [
        building.table_of_rows(
            name, measures, [timed.select(**{START: pl.col("start") * US, DURATION: took * US})], timed=True
        )
        for name, (measures, took) in _TABLES.items()
    ]
    length_us = rows.select(pl.max("end") - pl.min("start")).item()
    return building.run_of(document, "rt-app log", tables, findings, length_ns=length_us and length_us * US)


def _blocks(document: Document) -> Iterator[pl.DataFrame]:
    """A last line that was cut gives a row of nulls."""
    line = pl.col("line")
    for lines in document.numbered_lines():
        lines = lines.filter(line.str.contains(r"^\s*[^\s#]") | line.str.contains(r"^[#\s\d-]*\d[\s\d-]*$"))
        rows = lines.with_columns(line.str.extract_groups(_ROW).struct.unnest())
        document.refuse(
            rows.filter(pl.col("idx").is_null(), ~pl.col("unfinished")), "is not a row of rt-app's log"
        )
        yield rows.select(pl.col(_TITLES).cast(pl.Int64))
