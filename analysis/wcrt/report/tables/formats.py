"""A sheet as CSV, JSON, Markdown or LaTeX. Rows stay apart, so that the page can save them as sorted."""

import io
import json
import re
from collections.abc import Iterable, Sequence
from csv import writer
from dataclasses import dataclass

from wcrt.model.run import EMULATED
from wcrt.model.units import printable, to_us
from wcrt.report.tables.sheet import AtLeast, Cell, Sheet, Time, shown

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    **{sign: f"${sign}$" for sign in "<>|"},
    "µ": r"\textmu{}",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "×": r"$\times$",
    "–": "--",
    "[": "{[}",
    "*": "{*}",
}


@dataclass(frozen=True)
class Export:
    head: str
    rows: Sequence[str]
    between: str
    tail: str

    def __str__(self) -> str:
        return self.head + self.between.join(self.rows) + self.tail


def csv(sheet: Sheet) -> Export:
    def line(row: Iterable[object]) -> str:
        writer(text := io.StringIO()).writerow(map(inert, row))
        return text.getvalue()

    head, *rows = map(line, _for_programs(sheet))
    return Export(head, rows, "", "")


def _json(sheet: Sheet) -> Export:
    headings, *rows = _for_programs(sheet)
    return Export("[\n", [json.dumps(dict(zip(headings, row, strict=True))) for row in rows], ",\n", "\n]\n")


def markdown(sheet: Sheet) -> Export:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_|<>\[\]&$~])", r"\\\1", printable(text))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    head = f"### {escaped(sheet.title)}\n\n" + f"{EMULATED}\n\n" * bool(sheet.emulated)
    head += line(map(escaped, sheet.headings)) + line("---:" if one else "---" for one in sheet.is_numeric)
    rows = [line(escaped(shown(cell)) for cell in row) for row in sheet.rows]
    return Export(head, rows, "", f"\n{escaped(sheet.note)}\n" * bool(sheet.note))


def latex(sheet: Sheet) -> Export:
    """It needs no package."""

    def escaped(text: str) -> str:
        return "".join(_LATEX.get(sign, sign) for sign in printable(text))

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(escaped, cells)) + " \\\\\n"

    caption = " ".join(filter(None, (f"{sheet.title}.", sheet.note, EMULATED * bool(sheet.emulated))))
    columns = "".join("r" if one else "l" for one in sheet.is_numeric)
    head = (
        f"\\begin{{table*}}\n\\centering\n\\caption{{{escaped(caption)}}}\n\\begin{{tabular}}{{{columns}}}\n"
    )
    head += f"\\hline\n{line(sheet.headings)}\\hline\n"
    rows = [line(map(shown, row)) for row in sheet.rows]
    return Export(head, rows, "", "\\hline\n\\end{tabular}\n\\end{table*}\n")


WRITERS = {".csv": csv, ".json": _json, ".md": markdown, ".tex": latex}


def inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, list):
        return "; ".join(map(str, value))
    if isinstance(value, str):
        return f"'{printable(value)}" if re.match(r"\s*[=+\-@]", value) else printable(value)
    return value


def _for_programs(sheet: Sheet) -> list[list[object]]:
    headings = [heading.replace("(µs)", "(us)") for heading in sheet.headings]
    rows = [[_plain(cell) for cell in row] for row in sheet.rows]
    if sheet.emulated:
        return [[*headings, "Time"], *([*row, "emulated"] for row in rows)]
    return [[*headings], *rows]


def _plain(cell: Cell) -> object:
    match cell:
        case Time(ns, at_least, at_most):
            return f"at {'least' if at_least else 'most'} {to_us(ns)}" if at_least or at_most else to_us(ns)
        case AtLeast(count):
            return f"at least {count}"
        case tuple():
            return [_plain(time) for time in cell]
    return cell
