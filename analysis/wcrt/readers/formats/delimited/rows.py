"""The rows under the titles, and an account of every line that is not one."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from wcrt.model.run import Finding, Severity
from wcrt.model.units import counted
from wcrt.readers.files import ahead
from wcrt.readers.formats.delimited.layout import RULE, SPACES, Layout
from wcrt.readers.formats.document import Block, Document

_LINE, _CELLS = pl.col("line"), pl.col("cells")
_COMMENT = r"^\s*#($|[^A-Z]|[A-Z][a-z])"
_FAILURE = r"(?i)\b(timed? ?outs?|errors?|fail(ed|ures?)|lost|dropped|miss(ed)?|overruns?|abort(ed)?)\b"
_NO_FAILURE = r"(?i)\b(0|no) \w+|\w+\W+0\b"
_SUMMARY = r"(?i)^(grand total|sub-?total|totals?|sum|average|avg|mean|median|max(imum)?|min(imum)?|count):?$"


def cell_of(column: int) -> pl.Expr:
    return _CELLS.list.get(column, null_on_oob=True).fill_null("")


class Rows:
    def __init__(self, document: Document, layout: Layout) -> None:
        self.document, self.layout = document, layout
        self.summaries: list[pl.DataFrame] = []
        """Rows such as `Total` that were left out, with their `label`."""
        self.remarks = list(layout.above)
        """Other text that was left out."""
        self._left_out: Counter[str] = Counter()
        self._kept_labels: Counter[str] = Counter()
        self._suspects: list[tuple[int, str]] = []
        self._gaps = 0
        self._empty_since_a_row: int | None = None

    def blocks(self) -> Iterator[Block]:
        blocks = (block.from_line(self.layout.first_line) for block in self.document.blocks())
        return (block for block in blocks if block.data)

    def parsed(self, decimal: str) -> Iterator[tuple[Block, Sequence[pl.Series] | None]]:
        """Each block with its columns, if it has nothing but whole rows of bare numbers and labels."""
        return ahead(lambda block: (block, self._plain(block, decimal)), self.blocks())

    def take_whole(self) -> None:
        """Instead of `cells`, for a block whose columns were used as they came."""
        self._gaps += self._empty_since_a_row or 0
        self._empty_since_a_row = 0

    def _plain(self, block: Block, decimal: str) -> Sequence[pl.Series] | None:
        layout = self.layout
        if layout.separator == SPACES or b"#" in block.data or (decimal == "," and b"." in block.data):
            return None
        try:
            frame = pl.read_csv(
                block.data,
                has_header=False,
                separator=layout.separator or ";",
                schema=layout.schema,
                decimal_comma=decimal == ",",
            )
        except pl.exceptions.PolarsError:
            return None
        for column in frame:
            is_odd = (
                column.unique().str.strip_chars().str.contains(_SUMMARY).any()
                if column.dtype == pl.String
                else column.has_nulls() or (column.dtype.is_float() and not column.is_finite().all())
            )
            if is_odd:
                return None
        return frame.get_columns() if frame.height == block.height else None

    def cells(self, block: Block) -> pl.DataFrame:
        """The columns `number`, `line` and `cells`, whatever the block holds."""
        width = len(self.layout.titles)
        lines = block.numbered_lines()
        comments = lines.filter(_LINE.str.contains(_COMMENT))
        self._set_aside(comments, _LINE.str.contains(r"^[\s#]*\d[\d\s.,;|-]*$"))
        lines = self._split(lines.filter(~_LINE.str.contains(f"{_COMMENT}|{RULE}")))
        is_filled = _LINE.str.contains(r'[^\s,;|"`=-]' if width > 1 else r'[^\s,;|"`]')
        if width == 1:
            self._count_gaps(lines.select(is_filled).to_series())
        rows = lines.filter(is_filled)
        if (wordy := rows.filter(_LINE.str.contains(r"\p{L}{2}"))).height:
            rows = rows.join(self._asides(wordy, rows), on="number", how="anti", maintain_order="left")
        too_long = rows.filter(_CELLS.list.len() > width).filter(_CELLS.list.slice(width).list.join("") != "")
        self.document.refuse(too_long, f"has more than {counted(width, 'value')}, unlike the first rows")
        self._suspects += (
            rows.filter(_CELLS.list.len() <= self.layout.numeric[-1])["number", "line"].head(1).rows()
        )
        return rows

    def findings(self) -> Iterator[Finding]:
        if lines := " and ".join(counted(count, kind) for kind, count in self._left_out.items()):
            yield Finding("left-out", Severity.NOTE, f"Left out {lines}.")
        if self._kept_labels:
            rows, labels = counted(self._kept_labels.total(), "row"), " or ".join(sorted(self._kept_labels))
            message = f"The samples include {rows} labelled {labels}. Remove any that sums up other rows."
            yield Finding("summary-labels", Severity.NOTE, message)
        if self._suspects:
            number, line = min(self._suspects)
            message = (
                f"Line {number:,} ({line.strip()[:60]!r}) is no whole row, and may tell of a worse sample."
            )
            yield Finding("missing-values", Severity.INVALID, message)
        if self._gaps:
            message = (
                f"It has {counted(self._gaps, 'empty line')} among the values, where samples may be missing."
            )
            yield Finding("empty-lines", Severity.DOUBT, message)

    def _set_aside(self, lines: pl.DataFrame, may_be_a_sample: pl.Expr) -> None:
        tells_of_a_failure = _LINE.str.contains(_FAILURE) & ~_LINE.str.contains(_NO_FAILURE)
        self._suspects += lines.filter(may_be_a_sample | tells_of_a_failure)["number", "line"].head(1).rows()
        self.remarks.extend(lines.filter(_LINE.str.contains(r"(?i)max|worst"))["line"])

    def _count_gaps(self, filled: pl.Series) -> None:
        at = filled.arg_true()
        if len(at):
            before = 0 if self._empty_since_a_row is None else self._empty_since_a_row + at[0]
            self._gaps += before + at[-1] - at[0] + 1 - len(at)
            self._empty_since_a_row = len(filled) - 1 - at[-1]
        elif self._empty_since_a_row is not None:
            self._empty_since_a_row += len(filled)

    def _asides(self, wordy: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows that are not samples: the titles again, a spreadsheet's totals, a closing remark."""
        first, kind = _CELLS.list.first(), pl.col("kind")
        is_titles = _CELLS.list.join("") == "".join(self.layout.titles)
        label = _CELLS.list.eval(pl.element().filter(pl.element().str.contains(_SUMMARY))).list.first()
        wordy = wordy.with_columns(label=label, table=is_titles.cum_sum())
        # A `max` that recurs in one table, or that has samples after it, is a value such as a kind of load.
        is_summary = pl.col("label").is_not_null() & pl.struct("table", "label").is_unique()
        is_remark = (_CELLS.list.join("") == first) & first.str.contains(r"^\p{L}+:? \S")
        kinds = wordy.select(
            "number",
            kind=pl.when(is_titles).then(pl.lit("repeated header"))
            .when(is_summary).then(pl.lit("summary row"))
            .when(is_remark & (len(self.layout.titles) > 1)).then(pl.lit("remark")),
        ).drop_nulls()  # fmt: skip
        marked = rows.select("number").join(kinds, on="number", how="left", maintain_order="left")
        precedes_a_sample = kind.is_null().shift(-1, fill_value=False)
        kinds = marked.filter(~((kind == "summary row") & precedes_a_sample)).drop_nulls()
        asides = wordy.join(kinds, on="number")
        self._left_out.update(kinds["kind"])
        self._kept_labels.update(wordy.join(kinds, on="number", how="anti")["label"].drop_nulls())
        self._set_aside(asides.filter(kind == "remark"), _LINE.str.contains(r"\d"))
        self.summaries.append(asides.filter(kind == "summary row"))
        return kinds

    def _split(self, lines: pl.DataFrame) -> pl.DataFrame:
        separator = self.layout.separator
        if separator is None:
            cells = pl.concat_list(_LINE.str.strip_chars().str.strip_chars('"'))
        elif separator == SPACES:
            cells = _LINE.str.replace_all('"', "", literal=True).str.extract_all(r"[^ \t]+")
        elif lines["line"].str.contains('"', literal=True).any():
            return self._split_quoted(lines, separator)
        else:
            cells = _LINE.str.split(separator)
        return lines.with_columns(cells=cells.list.eval(pl.element().str.strip_chars()))

    def _split_quoted(self, lines: pl.DataFrame, separator: str) -> pl.DataFrame:
        """A quoted cell may hold the separator, and may run over several lines."""
        reader = csv.reader(lines["line"], delimiter=separator, skipinitialspace=True, strict=True)
        starts, rows = [0], []
        try:
            for row in reader:
                rows.append([cell.strip() for cell in row])
                starts.append(reader.line_num)
        except csv.Error:
            self.document.refuse(
                lines.slice(starts[-1], 1), "has a quotation mark that does not enclose a cell"
            )
        return lines[starts[:-1]].with_columns(cells=pl.Series(rows, dtype=pl.List(pl.String)))
