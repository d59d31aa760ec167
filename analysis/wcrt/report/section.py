"""One part of the page. To add one, write a function in sections/ and list it in `sections.SECTIONS`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from wcrt.report.charts.theme import AnyChart
from wcrt.report.tables.sheet import Sheet
from wcrt.stats.analysis import Analysis


@dataclass(frozen=True)
class Figure:
    chart: AnyChart
    caption: str = ""
    emulated: bool | None = None
    """Left at None, it is true if any run in the report is emulated."""


Block = str | Figure | Sheet
"""A string is a paragraph of plain text."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block] = ()
    headlines: Sequence[str] = ()
    """Sentences for the top of the page."""
    template: str = "section.html"
    """In templates/. It sees `section`, `analysis` and the `context`; `show(block)` draws a block."""
    context: Mapping[str, object] = field(default_factory=dict)
    folded: bool = False
    leads: bool = False
    """For a particular study's: whether it comes before the general sections."""


SectionBuilder = Callable[[Analysis], Iterable[Section]]
