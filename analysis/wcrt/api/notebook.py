"""Results as a notebook shows them. Charts are SVG, so they need no script and no network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from html import escape

from wcrt.model.run import EMULATED, Severity
from wcrt.report.tables import summaries
from wcrt.report.tables.sheet import Sheet, shown
from wcrt.stats.analysis import Analysis


class Shown(ABC):
    @abstractmethod
    def _analysis(self) -> Analysis: ...

    def _repr_html_(self) -> str:
        from wcrt.report import picture

        analysis = self._analysis()
        tables = [
            table
            for measurement in analysis.measurements
            for table in (
                summaries.figures(analysis, measurement),
                summaries.contrasts(analysis, measurement),
            )
        ]
        return as_html([*warnings_of(analysis), *tables]) + picture.render(analysis, ".svg").decode()


def warnings_of(analysis: Analysis) -> list[str]:
    doubts = (finding for finding in analysis.findings if finding.severity is not Severity.NOTE)
    return [*[EMULATED] * analysis.emulated, *(f"{one.severity}: {one.message}" for one in doubts)]


def as_html(blocks: Iterable[str | Sheet]) -> str:
    return "".join(f"<p>{escape(block)}</p>" if isinstance(block, str) else _table(block) for block in blocks)


def _table(sheet: Sheet) -> str:
    def row(cells: Iterable[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = "".join(row(map(shown, cells), "td") for cells in sheet.rows)
    return (
        rows and f"<table><caption>{escape(sheet.title)}</caption>{row(sheet.headings, 'th')}{rows}</table>"
    )
