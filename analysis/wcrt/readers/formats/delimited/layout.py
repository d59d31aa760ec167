"""Where the table is in a file: its separator, its titles and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wcrt.readers.formats.building import SERIES_LIMIT
from wcrt.readers.formats.delimited.numbers import MISSING, Notation, find_notation, looks_numeric
from wcrt.readers.formats.delimited.titles import is_unit, unit_in, words
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_LINES_EXAMINED = 2000
_FAILURE = re.compile(r"(?i)[-+]?inf(inity)?|timed? ?out|err(or)?|fail(ed)?|lost|#?[a-z/0]+[!?]")
RULE = r"^\s*[-=_*~+]{3,}\s*$"
_STATEMENT = re.compile(r".*\w\s*[:=]\s*[-+]?[\d.].*")
_MARKED_NUMBER = re.compile(r"[^\w#]*\d[\d.,]*(?: ?[num\u00b5]?s)?(?:[^\w/:-]*|\s+[<#(!].*)")


@dataclass(frozen=True)
class Layout:
    separator: str | None
    """None for one value on each line."""
    titles: tuple[str, ...]
    """Empty strings where the file has none."""
    first_line: int
    head: tuple[tuple[str, ...], ...]
    """The first rows, to judge the columns by."""
    numeric: tuple[int, ...]
    above: tuple[str, ...]
    """The lines above the first row."""

    @cached_property
    def schema(self) -> dict[str, type[pl.DataType]]:
        """What the first rows suggest for each column."""
        kinds: dict[int, type[pl.DataType]] = dict.fromkeys(range(len(self.titles)), pl.String)
        kinds |= {
            at: pl.Int64 if all(map(str.isdecimal, self.cells(at))) else pl.Float64 for at in self.numeric
        }
        return {f"column_{at + 1}": kind for at, kind in kinds.items()}

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.head if looks_numeric(row[column])]

    def name(self, column: int) -> str:
        return self.titles[column] or str(column + 1)

    def notation(self, document: Document, column: int, hints: Hints) -> Notation:
        others = [cell for other in self.numeric for cell in self.cells(other)[:50]]
        return find_notation(document, self.cells(column), others, self.separator, hints)

    def steps(self, column: int) -> NDArray[np.float64]:
        cells = pl.Series(self.cells(column), dtype=pl.String)
        values = Notation(".").numbers(cells)
        if values.has_nulls():
            values = min(values, Notation(",").numbers(cells), key=pl.Series.null_count)
        return np.diff(values.drop_nulls().clip(-1e30, 1e30).to_numpy())


def find_layout(document: Document, hints: Hints) -> Layout:
    lines = document.start.split("\n", _LINES_EXAMINED)[:_LINES_EXAMINED]
    separator = _separator([line for line in lines if line.strip() and not _is_comment(line)], hints)
    rows = [_split(line.lstrip("# ") if _is_comment(line) else line, separator) for line in lines]
    data = [at for at, row in enumerate(rows) if any(map(looks_numeric, row)) and not _is_comment(lines[at])]
    if not data or len(data) < sum(1 for line in lines if line.strip(" \t,;") and not _is_comment(line)) / 20:
        raise document.error("holds no latencies that wcrt can find: docs/input-files.md lists what it reads")
    width = Counter(len(rows[at]) for at in reversed(data)).most_common(1)[0][0]
    numeric = [n for n in range(width) if _is_numeric([rows[at][n] for at in data if len(rows[at]) > n])]
    first = next((at for at in data if _is_data(rows[at], numeric, width)), None)
    if first is None or width > SERIES_LIMIT:
        raise document.error("has no column of numbers: docs/input-files.md lists what wcrt reads")
    titles, first = _titles(rows[:first], numeric, width)
    width = max(width, len(titles)) if separator != SPACES else width
    if separator == SPACES and len(titles) != width:
        titles = ()  # titles with spaces in them cannot be matched to their columns
    head = tuple(_padded(rows[at], width) for at in data if at >= first)
    return Layout(separator, _padded(titles, width), first + 1, head, tuple(numeric), tuple(lines[:first]))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _padded(row: Sequence[str], width: int) -> tuple[str, ...]:
    return (*row, *[""] * width)[:width]


def _is_numeric(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in MISSING]
    return bool(present) and sum(map(looks_numeric, present)) * 2 >= len(present)


def _is_data(row: Sequence[str], numeric: Sequence[int], width: int) -> bool:
    cells = [_padded(row, width)[column] for column in numeric]
    fits = all(looks_numeric(cell) or cell.lower() in MISSING for cell in cells)
    return fits and any(map(looks_numeric, cells))


def _is_bad_data(row: Sequence[str], width: int) -> bool:
    """Such a row must be complained of, even where it stands first and could pass for a heading."""
    if len(row) == 1 and _MARKED_NUMBER.fullmatch(row[0]):
        return True
    if len(row) != width:
        return False
    if width > 1:
        return any(map(looks_numeric, row))
    return row[0].lower() in MISSING or bool(_FAILURE.fullmatch(row[0]))


def _could_be_titles(row: Sequence[str], numeric: Sequence[int]) -> bool:
    is_words = any(map(words, row)) and not any(
        looks_numeric(cell) or _STATEMENT.fullmatch(cell) for cell in row
    )
    return is_words and len(row) > numeric[-1] and not _is_bad_data(row, 1)


def _titles(above: Sequence[Sequence[str]], numeric: Sequence[int], width: int) -> tuple[Sequence[str], int]:
    """The last row of words above the numbers, and where the rows after it start."""
    candidates = [at for at, row in enumerate(above) if _could_be_titles(row, numeric)]
    if width == 1:  # under the title, `about 12` is a bad value and not a better title
        candidates = [at for at in candidates if not (at - 1 in candidates and above[at][0][-1].isdigit())]
    if not candidates:
        first = len(above)
        while first and _is_bad_data(above[first - 1], width):
            first -= 1
        return (), first
    last = candidates[-1]
    is_units_row = all(len(words(cell)) <= 1 for cell in above[last]) and any(map(is_unit, above[last]))
    if is_units_row and last - 1 in candidates:
        pairs = zip(_padded(above[last - 1], width), _padded(above[last], width), strict=True)
        return [f"{name} {unit}".strip() for name, unit in pairs], last + 1
    return above[last], last + 1


def _separator(lines: Sequence[str], hints: Hints) -> str | None:
    if lines and (stated := re.fullmatch(r'"?sep=([,;|\t])"?\s*', lines[0])):
        return stated[1]
    if lines and re.match(r"\s*0[0-9]{5} [0-9]{6}", lines[0]):  # cyclictest's rows: a space, then tabs
        return SPACES
    for separator in _SEPARATORS:
        if separator == "," and _commas_are_in_numbers(lines, hints):
            continue
        is_padding = separator == "\t" and not any(
            re.search(r"[^,;\s] *\t+ *\S", line) for line in lines[-50:]
        )
        if _separates(separator, lines) and not is_padding:
            return separator
    return None


def _separates(separator: str, lines: Sequence[str]) -> bool:
    """Whether it splits most of the lines that hold numbers."""
    split = whole = 0
    for line in lines:
        row = _split(line, separator)
        is_value_and_unit = separator == SPACES and len(row) == 2 and is_unit(row[1])
        has_two_cells = len(row) > 1 or (separator != SPACES and line.rstrip(" ").endswith(separator))
        if has_two_cells and not is_value_and_unit and any(map(looks_numeric, row)):
            split += 1
        elif looks_numeric(line.strip().strip('"')):
            whole += 1
    return split > whole


def _commas_are_in_numbers(lines: Sequence[str], hints: Hints) -> bool:
    """`12,5` on each line may be one column or two. Rows without a comma, or a lone title, settle it."""
    if hints.decimal == "comma":
        return not any('"' in line for line in lines)
    numbers = [line.strip() for line in lines if looks_numeric(line.strip())]
    titles = [line for line in lines if not looks_numeric(line.strip())]
    if len(numbers) < len(titles) or any("," in title for title in titles[-1:]):
        return False
    wholes = [number.partition(",")[0] for number in numbers]
    is_numbered = all(map(str.isdigit, wholes)) and sorted(set(wholes), key=int) == wholes and len(wholes) > 3
    has_bare_rows = any("," not in number for number in numbers[:-1])
    return has_bare_rows or (any(unit_in(title)[0] for title in titles[-1:]) and not is_numbered)


def _split(line: str, separator: str | None) -> list[str]:
    """Cells without their quotes and padding, and without empty ones at the end."""
    if separator is None:
        cells = [line.strip().strip('"')]
    elif separator == SPACES:
        cells = [cell.strip('"') for cell in re.split(r"[ \t]+(?![ \t(\[])", line.strip())]
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            cells = []
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
