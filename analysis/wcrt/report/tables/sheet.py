"""A table for people, in the terminal and on the page. `formats` exports it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wcrt.model.distribution import Distribution
from wcrt.model.units import format_us, printable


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
