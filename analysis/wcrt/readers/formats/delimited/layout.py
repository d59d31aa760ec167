"""Where the table is in a file: its separator, its titles and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from wcrt.model.run import Finding, Severity
from wcrt.model.units import counted
from wcrt.readers.files import Document
from wcrt.readers.formats.building import SERIES_LIMIT, numbered_lines, refuse_lines
from wcrt.readers.formats.delimited.numbers import (
    MISSING,
    Notation,
    find_notation,
    looks_numeric,
    unit_in,
    words,
)
from wcrt.readers.hints import Hints

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_LINES_EXAMINED = 2000
_FAILURE = re.compile(r"(?i)[-+]?inf(inity)?|timed? ?out|err(or)?|fail(ed)?|lost|#?[a-z/0]+[!?]")
_FAILURE_IN_A_REMARK = r"(?i)\b(timed? ?out|errors?|fail(ed|ure)|lost|miss(ed)?|overruns?|abort(ed)?)\b"
_SUMMARY_ROW = (
    r"(?i)^(grand total|sub-?total|totals?|sum|average|avg|mean|median|max(imum)?|min(imum)?|count):?$"
)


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
    left_out: Counter[str] = field(default_factory=Counter)
    kept_labels: Counter[str] = field(default_factory=Counter)
    """Of the rows that could be summaries, and were read as samples."""
    empty_lines_above: list[int] = field(default_factory=list)
    """For the first and last row of each block."""

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.head if looks_numeric(row[column])]

    def name(self, column: int) -> str:
        return self.titles[column] or str(column + 1)

    def notation(self, document: Document, column: int, hints: Hints) -> Notation:
        others = [cell for other in self.numeric for cell in self.cells(other)[:50]]
        return find_notation(document, self.cells(column), others, self.separator, hints)

    def rows(self, document: Document) -> Iterator[pl.DataFrame]:
        """Blocks with the columns `number`, `line` and `cells`. Rows left out are counted."""
        line, cells = pl.col("line"), pl.col("cells")
        width = len(self.titles)
        has_content = line.str.contains(r'[^\s,;|"`=-]' if width > 1 else r'[^\s,;|"`]')
        empty = 0
        for lines in numbered_lines(document):
            lines = lines.filter(
                pl.col("number") >= self.first_line, ~line.str.contains(r"^\s*#($|[^A-Z]|[A-Z][a-z])")
            )
            lines = _with_cells(document, lines, self.separator).with_columns(filled=has_content)
            rows = lines.filter("filled")
            if width == 1:
                above = (empty + (~lines["filled"]).cum_sum().cast(pl.Int64)).filter(lines["filled"])
                self.empty_lines_above.extend([*above.head(1), *above.tail(1)])
                empty += lines.height - rows.height
            wordy = rows.filter(line.str.contains(r"\p{L}{2}"))
            if wordy.height:
                rows = rows.join(self._asides(wordy, rows), on="number", how="anti", maintain_order="left")
            long = rows.filter(cells.list.len() > width)
            too_long = long.filter(cells.list.slice(width).list.join("") != "")
            refuse_lines(
                document, too_long, f"has more than {counted(width, 'value')}, unlike the first rows"
            )
            yield rows

    def findings(self) -> list[Finding]:
        lines = " and ".join(counted(count, kind) for kind, count in self.left_out.items() if count)
        findings = [Finding("left-out", Severity.NOTE, f"Left out {lines}.")] if lines else []
        if self.kept_labels:
            labels = " or ".join(sorted(self.kept_labels))
            message = (
                f"The samples include {counted(self.kept_labels.total(), 'row')} labelled {labels}. "
                "Remove any that sums up other rows."
            )
            findings.append(Finding("summary-labels", Severity.NOTE, message))
        if gaps := max(self.empty_lines_above, default=0) - min(self.empty_lines_above, default=0):
            message = (
                f"Left out {counted(gaps, 'empty line')} among the values, where a sample may be missing."
            )
            findings.append(Finding("empty-lines", Severity.DOUBT, message))
        return findings

    def _asides(self, wordy: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows that are not samples: the titles again, a spreadsheet's totals, a closing remark."""
        cells = pl.col("cells")
        first = cells.list.first()
        is_titles = cells.list.join("") == "".join(self.titles)
        label = cells.list.eval(pl.element().filter(pl.element().str.contains(_SUMMARY_ROW))).list.first()
        wordy = wordy.with_columns(label=label, table=is_titles.cum_sum())
        # A `max` that recurs in one table, or that has samples after it, is a value such as a kind of load.
        is_summary = pl.col("label").is_not_null() & pl.struct("table", "label").is_unique()
        is_remark = (cells.list.join("") == first) & first.str.contains(r"^\p{L}+:? \S")
        is_remark &= ~first.str.contains(_FAILURE_IN_A_REMARK) & pl.lit(len(self.titles) > 1)
        kinds = wordy.select(
            "number",
            kind=pl.when(is_titles).then(pl.lit("repeated header"))
            .when(is_summary).then(pl.lit("summary row"))
            .when(is_remark).then(pl.lit("remark")),
        ).drop_nulls()  # fmt: skip
        marked = rows.select("number").join(kinds, on="number", how="left", maintain_order="left")
        precedes_a_sample = pl.col("kind").is_null().shift(-1, fill_value=False)
        kinds = marked.filter(~((pl.col("kind") == "summary row") & precedes_a_sample)).drop_nulls()
        self.left_out.update(kinds["kind"])
        self.kept_labels.update(wordy.join(kinds, on="number", how="anti")["label"].drop_nulls())
        return kinds


def find_layout(document: Document, hints: Hints) -> Layout:
    lines = document.head.split("\n", _LINES_EXAMINED)[:_LINES_EXAMINED]
    separator = _separator([line for line in lines if line.strip() and not _is_comment(line)], hints)
    rows = [_split(line.lstrip("# ") if _is_comment(line) else line, separator) for line in lines]
    data = [at for at, row in enumerate(rows) if any(map(looks_numeric, row)) and not _is_comment(lines[at])]
    if not data or len(data) < sum(1 for line in lines if line.strip(" \t,;") and not _is_comment(line)) / 20:
        raise document.error("holds no latencies that wcrt can find: it reads cyclictest, rtla, fio and CSV")
    width = Counter(len(rows[at]) for at in reversed(data)).most_common(1)[0][0]
    numeric = [n for n in range(width) if _is_numeric([rows[at][n] for at in data if len(rows[at]) > n])]
    first = next((at for at in data if _is_data(rows[at], numeric, width)), None)
    if first is None or width > SERIES_LIMIT:
        raise document.error("has no column of numbers: wcrt reads cyclictest, rtla, fio and CSV")
    titles, first = _titles(rows[:first], numeric, width)
    width = max(width, len(titles)) if separator != SPACES else width
    if separator == SPACES and len(titles) != width:
        titles = ()  # titles with spaces in them cannot be matched to their columns
    head = tuple(_padded(rows[at], width) for at in data if at >= first)
    return Layout(separator, _padded(titles, width), first + 1, head, tuple(numeric))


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
    if len(row) != width:
        return False
    return (
        any(map(looks_numeric, row))
        if width > 1
        else row[0].lower() in MISSING or bool(_FAILURE.fullmatch(row[0]))
    )


def _could_be_titles(row: Sequence[str], numeric: Sequence[int]) -> bool:
    is_words = any(map(words, row)) and not any(map(looks_numeric, row))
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
    is_units_row = all(len(words(cell)) <= 1 for cell in above[last]) and any(
        unit_in(cell) and len(words(cell)) == 1 for cell in above[last]
    )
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
        if _separates(separator, lines):
            return separator
    return None


def _separates(separator: str, lines: Sequence[str]) -> bool:
    """Whether it splits most of the lines that hold numbers."""
    split = whole = 0
    for line in lines:
        row = _split(line, separator)
        is_value_and_unit = (
            separator == SPACES and len(row) == 2 and len(words(row[1])) == 1 and unit_in(row[1])
        )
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
    return has_bare_rows or (any(map(unit_in, titles[-1:])) and not is_numbered)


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


def _with_cells(document: Document, lines: pl.DataFrame, separator: str | None) -> pl.DataFrame:
    line = pl.col("line")
    if separator is None:
        cells = pl.concat_list(line.str.strip_chars().str.strip_chars('"'))
    elif separator == SPACES:
        cells = line.str.replace_all('"', "", literal=True).str.extract_all(r"[^ \t]+")
    elif lines["line"].str.contains('"', literal=True).any():
        return _with_quoted_cells(document, lines, separator)
    else:
        cells = line.str.split(separator)
    return lines.with_columns(cells=cells.list.eval(pl.element().str.strip_chars()))


def _with_quoted_cells(document: Document, lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    """A quoted cell may hold the separator, and may run over several lines."""
    reader = csv.reader(lines["line"], delimiter=separator, skipinitialspace=True, strict=True)
    starts, rows = [0], []
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row])
            starts.append(reader.line_num)
    except csv.Error:
        refuse_lines(
            document, lines.slice(starts[-1], 1), "has a quotation mark that does not enclose a cell"
        )
    return lines[starts[:-1]].with_columns(cells=pl.Series(rows, dtype=pl.List(pl.String)))
