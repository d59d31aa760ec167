"""Numbers as they are written in different places."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from wcrt.model.units import NS_PER
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")

_SUFFIX = r"[ \u00a0]?(?i:[num\u00b5\u03bc]?s(?:ecs?)?)"
_GAPS = " '’\u00a0\u202f"
_LOOKS_NUMERIC = re.compile(
    rf"[-+−]?(?:[0-9]+(?:[.,{_GAPS}][0-9]{{3}})*(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?(?:{_SUFFIX})?"
)


def looks_numeric(cell: str) -> bool:
    return len(cell) < 64 and _LOOKS_NUMERIC.fullmatch(cell) is not None


@dataclass(frozen=True)
class Notation:
    decimal: str

    def number(self, cell: pl.Expr) -> pl.Expr:
        """Float64, and null where the cell is not a number in this notation."""
        group = f"[{',' if self.decimal == '.' else '.'}{_GAPS}]"
        whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
        mark = re.escape(self.decimal)
        shape = rf"^([-+−]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?)(?:{_SUFFIX})?$"
        plain = cell.str.extract(shape).str.replace_all(group, "").str.replace_many([",", "−"], [".", "-"])
        return plain.cast(pl.Float64, strict=False)

    def numbers(self, cells: pl.Series) -> pl.Series:
        plain = cells.cast(pl.Float64, strict=False)
        if self.decimal == "." and plain.is_finite().all(ignore_nulls=False):
            return plain
        return cells.to_frame("cell").select(self.number(pl.col("cell"))).to_series()


def own_scale(cell: pl.Expr) -> pl.Expr:
    """Nanoseconds per unit for a cell such as `12 us`; null for a bare number."""
    prefix = cell.str.to_lowercase().str.extract(r"[0-9.,\s]([num\u00b5\u03bc]?)s(?:ecs?)?$")
    scales = {"": NS_PER["s"], "m": NS_PER["ms"], "n": 1} | dict.fromkeys("u\u00b5\u03bc", NS_PER["us"])
    return prefix.replace_strict(scales, default=None, return_dtype=pl.Int64)


def find_notation(
    document: Document, cells: Sequence[str], others: Sequence[str], separator: str | None, hints: Hints
) -> Notation:
    """Whether a comma or a point marks decimals in `cells`, going by `others` if they do not show it."""
    if hints.decimal:
        return Notation("," if hints.decimal == "comma" else ".")
    for sample in (cells, others):
        marks = {mark for cell in sample if (mark := _decimal_mark(cell))}
        if marks:
            return Notation("," if marks == {","} else ".")
    for mark in ",.":
        marked = [cell for cell in cells if mark in cell]
        is_fixed_point = separator == ";" and len(marked) == len(cells)
        if marked and (mark == "," or separator == ";"):
            if is_fixed_point:
                return Notation(mark)
            raise document.error(
                f"{marked[0]!r} could have decimals or thousands: pass --decimal point or --decimal comma"
            )
    return Notation(".")


def _decimal_mark(cell: str) -> str | None:
    """The mark that the cell proves to be the decimal one. `1,234` proves nothing."""
    marks = [character for character in cell if character in ".,"]
    if len(set(marks)) == 2:
        return marks[-1]
    if len(marks) > 1:
        return "," if marks[0] == "." else "."
    could_be_thousands = re.fullmatch(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}(?![0-9eE]).*", cell)
    return marks[0] if marks and not could_be_thousands else None
