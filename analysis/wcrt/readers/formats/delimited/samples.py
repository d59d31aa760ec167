"""A column with one latency on each row."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wcrt.model.distribution import Distribution
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import DURATION, START, Table
from wcrt.model.units import LONGEST_NS, MINUTE, NS_PER, counted
from wcrt.readers.formats.building import run_of, table_of_rows
from wcrt.readers.formats.delimited import columns, titles
from wcrt.readers.formats.delimited.layout import Layout
from wcrt.readers.formats.delimited.numbers import MISSING, Notation, own_scale
from wcrt.readers.formats.delimited.rows import Rows, cell_of
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

_STATED_MAXIMUM = re.compile(
    r"\b(?:max(?:imum)?|worst)(?:[ _-](?:case|latency|time|delay|value))*"
    r"[ \t:=,;|]+(\d[\d.,]*(?: ?[a-zµ]+)?)",
    re.I,
)
_ROUNDING = 1.01


@dataclass(frozen=True)
class Times:
    """How to read one column as nanoseconds."""

    document: Document
    name: str
    notation: Notation
    scale: int | None
    """None when only the cells can name a unit."""
    findings: Sequence[Finding]

    @classmethod
    def of(cls, document: Document, layout: Layout, column: int, hints: Hints) -> "Times":
        unit, is_stated = titles.unit_in(layout.titles[column])
        findings = []
        if hints.unit and not is_stated:
            unit, findings = (
                hints.unit,
                [Finding("unit", Severity.NOTE, f"Read as {hints.unit}, as --unit says.")],
            )
        elif unit == "s" and not is_stated:
            unit = None
        notation = layout.notation(document, column, hints)
        return cls(document, layout.name(column), notation, NS_PER[unit] if unit else None, findings)

    def loosely(self, cells: pl.Series) -> pl.Series:
        """Floats, and nulls for what is no time."""
        scales = own_scale(pl.first()).fill_null(pl.lit(self.scale, pl.Int64))
        return self.notation.numbers(cells) * cells.to_frame().select(scales).to_series()

    def strictly(self, rows: pl.DataFrame, column: int) -> pl.Series:
        cells = rows.select(cell_of(column)).to_series()
        ns, refuse = self.loosely(cells), self.document.refuse
        if ns.has_nulls():
            refuse(
                rows.filter(self.notation.numbers(cells).is_null()), "has no number there: mend or remove it"
            )
            if ns.null_count() == len(ns):
                raise self.document.error(f"column {self.name} names no unit: pass --unit ns, us, ms or s")
            refuse(rows.filter(ns.is_null()), "names no unit, unlike other lines")
        refuse(rows.filter(~(ns.abs() < LONGEST_NS)), "is over 100 years: check --unit")
        return ns.round().cast(pl.Int64)


def read_samples(document: Document, layout: Layout, hints: Hints) -> TaskRun:
    column = columns.latency_column(document, layout, hints)
    title, times, rows = (
        layout.titles[column],
        Times.of(document, layout, column, hints),
        Rows(document, layout),
    )
    blocks, missing = [], 0
    counter = None
    for block in _blocks(rows, times, column):
        if "counter" in block:
            numbers = block["counter"].drop_nulls().to_numpy()
            steps = np.diff(numbers, prepend=numbers[:1] if counter is None else counter)
            missing += int(np.minimum(steps[steps > 1] - 1, 1e12).sum())
            counter = numbers[-1:] if len(numbers) else counter
        missing += block[DURATION].null_count()
        blocks.append(block.drop("counter", strict=False).drop_nulls(DURATION))
    stamps = pl.concat([block[START] for block in blocks]) if blocks and START in blocks[0] else None
    timed = stamps is not None and not stamps.has_nulls()
    blocks = blocks if timed else [block.select(DURATION) for block in blocks]
    table = table_of_rows(hints.column or times.name, titles.measure_in(title), blocks, timed=timed)
    findings = [*times.findings, *rows.findings(), *_contradictions(rows, times, column, table)]
    if len(layout.numeric) > 1:
        findings.append(Finding("column", Severity.NOTE, f"Shows the column {times.name}."))
    if missing:
        message = f"{counted(missing, 'row is', 'rows are')} missing, or without a value in {times.name}."
        findings.append(Finding("missing-values", Severity.INVALID, message))
    if columns.only_rises(layout, column):
        message = "The values only rise: they were sorted, or they are timestamps and not latencies."
        findings.append(Finding("rising", Severity.DOUBT, message))
    values = table.distribution
    if titles.names_averages(title):
        known = replace(Distribution.unknown(), max_floor_ns=values.max_ns)
        table = Table(table.name, table.measures, summary=known)
        message = f"By its title, each value of {times.name} stands for many samples and hides their worst."
        findings.append(Finding("averaged", Severity.INVALID, message))
    elif titles.names_maxima(title):
        known = replace(Distribution.unknown(), max_ns=values.max_ns, samples_floor=values.binned)
        table = Table(table.name, table.measures, summary=known)
    length_ns = None if stamps is None else _time_observed_ns(stamps.drop_nulls())
    return run_of(document, "CSV", [table], findings, length_ns=length_ns)


def _blocks(rows: Rows, times: Times, column: int) -> Iterator[pl.DataFrame]:
    """The durations, with `start_ns` and `counter` where the file has them. What is missing is null."""
    layout = rows.layout
    clock, counter = columns.clock_column(layout, column), columns.counter_column(layout, column)
    for block, plain in rows.parsed(times.notation.decimal):
        ns = (
            _scaled(plain[column], times.scale)
            if plain and times.scale and column in layout.numeric
            else None
        )
        if plain and ns is not None and not ns.has_nulls():
            numbers = dict(enumerate(plain))
            rows.take_whole()
        else:
            cells = rows.cells(block)
            is_there = cells.select(~cell_of(column).str.to_lowercase().is_in(MISSING)).to_series()
            ns = pl.repeat(None, cells.height, dtype=pl.Int64, eager=True)
            ns = ns.scatter(is_there.arg_true(), times.strictly(cells.filter(is_there), column))
            others = (at for at in (clock, counter) if at is not None)
            numbers = {at: times.notation.numbers(cells.select(cell_of(at)).to_series()) for at in others}
        found = {DURATION: ns} | ({} if counter is None else {"counter": numbers[counter]})
        if clock is not None:
            found[START] = _scaled(numbers[clock], NS_PER[titles.unit_in(layout.titles[clock])[0] or "ns"])
        yield pl.DataFrame(found)


def _scaled(numbers: pl.Series, scale: int) -> pl.Series:
    """Null where that would be over 100 years."""
    limit, values = LONGEST_NS // scale, numbers.to_numpy()
    if len(values) and -limit < values.min() <= values.max() < limit:  # never so with a null
        ns = values * scale
        return pl.Series(np.rint(ns, out=ns).astype(np.int64) if ns.dtype.kind == "f" else ns)
    return (numbers.set(numbers.abs() >= limit, None) * scale).round().cast(pl.Int64)


def _time_observed_ns(stamps: pl.Series) -> int:
    """Without pauses, such as between two runs or where a Pi's clock was set."""
    stamps = stamps if stamps.is_sorted() else stamps.sort()
    glimpses = np.diff(pl.concat([stamps.gather_every(256), stamps.tail(1)]).to_numpy())
    if (glimpses <= MINUTE).all():
        return int(glimpses.sum())
    steps = np.diff(stamps.to_numpy())
    long = steps[steps > MINUTE]
    return int(steps.sum() - (long[long > 100 * np.median(steps)].sum() if len(long) else 0))


def _contradictions(rows: Rows, times: Times, column: int, table: Table) -> Iterator[Finding]:
    """Lines that were left out, and give a time above every sample that they do not add up to."""
    found = table.distribution
    stated = [(line, match[1]) for line in rows.remarks for match in _STATED_MAXIMUM.finditer(line)]
    totals: list[tuple[str, str]] = []
    for summaries in rows.summaries:
        for line, label, cell in summaries.select("line", "label", cell_of(column)).rows():
            if not label.lower().startswith("count"):
                (totals if re.search("(?i)total|sum", label) else stated).append((line, cell))

    def values(pairs: list[tuple[str, str]]) -> pl.Series:
        return times.loosely(pl.Series([cell.rstrip(".,") for _, cell in pairs], dtype=pl.String))

    whole = float(found.high_ns.astype(float) @ found.counts) if totals else 0
    if not any(math.isclose(values(totals).sum(), n * whole, rel_tol=_ROUNDING - 1) for n in (1, 2)):
        stated += totals
    for (line, _), ns in zip(stated, values(stated), strict=True):
        if ns is not None and ns > _ROUNDING * (found.max_ns or 0):
            message = f"The line {line.strip()[:60]!r} was left out, and gives a time above every sample."
            yield Finding("hidden-worst", Severity.INVALID, message)
            return
