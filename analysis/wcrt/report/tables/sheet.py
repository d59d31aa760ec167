"""A table for people: shown in the terminal and on the page, and exported as CSV, JSON or Markdown."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wcrt.model.distribution import Distribution
from wcrt.model.run import EMULATED
from wcrt.model.units import format_us, printable, to_us


@dataclass(frozen=True)
class Time:
    """Shown and exported in microseconds; the column's heading says so by itself."""

    ns: float
    at_least: bool = False
    at_most: bool = False


@dataclass(frozen=True)
class AtLeast:
    count: int


Cell = str | int | float | Time | AtLeast | tuple[Time | None, ...] | None
"""None is what the source cannot tell."""


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    emulated: bool | None = None
    """Left at None, it is true if any run in the report is emulated."""
    folded: bool = False
    """On the page it starts closed."""

    @property
    def headings(self) -> list[str]:
        is_time = [
            any(isinstance(row[at], Time | tuple) for row in self.rows) for at in range(len(self.columns))
        ]
        return [f"{name} (µs)" if timed else name for name, timed in zip(self.columns, is_time, strict=True)]

    @property
    def is_numeric(self) -> list[bool]:
        return [
            not any(row[at] and isinstance(row[at], str) for row in self.rows)
            for at in range(len(self.columns))
        ]

    def without_blank_columns(self) -> "Sheet":
        kept = [at for at in range(len(self.columns)) if any(row[at] != "" for row in self.rows)]
        return replace(
            self,
            columns=[self.columns[at] for at in kept],
            rows=[[row[at] for at in kept] for row in self.rows],
        )

    def as_csv(self) -> str:
        text = io.StringIO()
        rows = self._exported()
        csv.writer(text).writerows([_inert(value) for value in row] for row in rows)
        return text.getvalue()

    def as_json(self) -> str:
        headings, *rows = self._exported()
        return json.dumps([dict(zip(headings, row, strict=True)) for row in rows], indent=1)

    def as_markdown(self) -> str:
        rule = ["---:" if numeric else "---" for numeric in self.is_numeric]
        rows = [
            map(_escaped, self.headings),
            rule,
            *((_escaped(shown(cell)) for cell in row) for row in self.rows),
        ]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        parts = (f"### {_escaped(self.title)}", EMULATED if self.emulated else "", table, _escaped(self.note))
        return "\n\n".join(filter(None, parts)) + "\n"

    def _exported(self) -> list[list[object]]:
        headings = [heading.replace("(µs)", "(us)") for heading in self.headings]
        rows = [[_plain(cell) for cell in row] for row in self.rows]
        if self.emulated:
            return [[*headings, "Time"], *([*row, "emulated"] for row in rows)]
        return [[*headings], *rows]


def worst(distribution: Distribution) -> Time | None:
    ns = distribution.max_at_least_ns
    return None if ns is None else Time(ns, distribution.max_ns is None, distribution.proven_ns is not None)


def percentile(distribution: Distribution, percent: float) -> Time | None:
    if (ns := distribution.percentile_ns(percent)) is not None:
        return Time(ns)
    ns = distribution.percentile_at_least_ns(percent)
    return None if ns is None else Time(ns, at_least=True)


def shown(cell: Cell) -> str:
    match cell:
        case None:
            return "?"
        case Time(ns, at_least, at_most):
            return f"{'≥ ' if at_least else '≤ ' if at_most else ''}{format_us(ns)}"
        case AtLeast(count):
            return f"≥ {count:,}"
        case tuple():
            return " / ".join(map(shown, cell))
        case str():
            return printable(cell)
    return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 100 else f"{cell:.3g}"


def _plain(cell: Cell) -> object:
    match cell:
        case Time(ns, at_least, at_most):
            return f"at {'least' if at_least else 'most'} {to_us(ns)}" if at_least or at_most else to_us(ns)
        case AtLeast(count):
            return f"at least {count}"
        case tuple():
            return [_plain(time) for time in cell]
    return cell


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, list):
        return "; ".join(map(str, value))
    if isinstance(value, str):
        return f"'{printable(value)}" if re.match(r"\s*[=+\-@]", value) else printable(value)
    return value


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]&$~])", r"\\\1", printable(text))
