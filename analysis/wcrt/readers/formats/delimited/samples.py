"""A column with one latency on each row."""

import polars as pl

from wcrt.model.run import Finding, Run, Severity
from wcrt.model.table import DURATION, START, UNSTATED, WAKE_UP
from wcrt.model.units import LONGEST_NS, NS_PER, counted
from wcrt.readers.files import Document
from wcrt.readers.formats.building import refuse_lines, run_of, table_of_rows
from wcrt.readers.formats.delimited import columns
from wcrt.readers.formats.delimited.layout import Layout
from wcrt.readers.formats.delimited.numbers import MISSING, Notation, own_scale, unit_in, words
from wcrt.readers.hints import Hints


def read_samples(document: Document, layout: Layout, hints: Hints) -> Run:
    column = columns.latency_column(document, layout, hints)
    notation = layout.notation(document, column, hints)
    scale, findings = column_scale(document, layout, column, hints)
    clock = columns.clock_column(layout, column)
    blocks, missing = [], 0
    for rows in layout.rows(document):
        rows = rows.with_columns(cell=cell_of(column))
        present = rows.filter(~pl.col("cell").str.to_lowercase().is_in(MISSING))
        missing += rows.height - present.height
        block = pl.DataFrame({DURATION: nanoseconds(document, present, notation, scale)})
        if clock is not None:
            ticks = notation.numbers(present.select(cell_of(clock)).to_series())
            times = ticks * NS_PER[unit_in(layout.titles[clock]) or "ns"]
            block = block.with_columns(
                times.set(times.abs() >= LONGEST_NS, None).cast(pl.Int64, strict=False).alias(START)
            )
        blocks.append(block)
    timed = clock is not None and not any(block[START].has_nulls() for block in blocks)
    blocks = blocks if timed else [block.select(DURATION) for block in blocks]
    table = table_of_rows(
        hints.column or layout.name(column), measure_in(layout.titles[column]), blocks, timed=timed
    )
    length_ns = table.rows(START).select(pl.max(START) - pl.min(START)).item() if timed else None
    findings += layout.findings() + _findings(layout, column, missing)
    return run_of(document, "CSV", [table], findings, length_ns=length_ns)


def cell_of(column: int) -> pl.Expr:
    return pl.col("cells").list.get(column, null_on_oob=True).fill_null("")


def measure_in(title: str) -> str:
    if any(word.startswith("wake") for word in words(title)):
        return WAKE_UP
    return "response time" if "response" in words(title) else UNSTATED


def column_scale(
    document: Document, layout: Layout, column: int, hints: Hints
) -> tuple[int | None, list[Finding]]:
    """Nanoseconds per unit. None when the cells name their own units."""
    if unit := unit_in(layout.titles[column]):
        return NS_PER[unit], []
    if any(unit_in(cell.lstrip("+-−0123456789., ")) for cell in layout.cells(column)):
        return None, []
    if hints.unit:
        return NS_PER[hints.unit], [Finding("unit", Severity.NOTE, f"Read as {hints.unit}, as --unit says.")]
    raise document.error(f"column {layout.name(column)} names no unit: pass --unit ns, us, ms or s")


def nanoseconds(document: Document, rows: pl.DataFrame, notation: Notation, scale: int | None) -> pl.Series:
    """The column `cell`, every one of which must be a time."""
    has_units = scale is None or rows["cell"].str.contains("[sS]").any()
    scales = own_scale(pl.col("cell")).fill_null(pl.lit(scale, pl.Int64)) if has_units else pl.lit(scale)
    rows = rows.with_columns(value=notation.numbers(rows["cell"]))
    refuse_lines(
        document, rows.filter(pl.col("value").is_null()), "has no number there: mend or remove the line"
    )
    rows = rows.with_columns(ns=pl.col("value") * scales)
    refuse_lines(document, rows.filter(pl.col("ns").is_null()), "names no unit, unlike other lines")
    refuse_lines(document, rows.filter(~(pl.col("ns").abs() < LONGEST_NS)), "is over 100 years: check --unit")
    return rows["ns"].round().cast(pl.Int64)


def _findings(layout: Layout, column: int, missing: int) -> list[Finding]:
    findings = []
    if len(layout.numeric) > 1:
        findings.append(Finding("column", Severity.NOTE, f"Shows the column {layout.name(column)}."))
    if missing:
        message = f"{counted(missing, 'row has', 'rows have')} no value in the column {layout.name(column)}."
        findings.append(Finding("missing-values", Severity.INVALID, message))
    if columns.only_rises(layout, column):
        message = "The values only rise: they were sorted, or they are timestamps and not latencies."
        findings.append(Finding("rising", Severity.DOUBT, message))
    return findings
