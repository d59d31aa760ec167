"""One look for every chart: colours, axes and the step from Altair to a Vega-Lite spec."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

from wcrt.model.group import unique
from wcrt.model.run import EMULATED, TaskRun
from wcrt.model.units import printable

WIDTH = 860
"""Of a chart that fills the page, less its axis."""
INK, MUTED, GRID, ALARM = "#1c2430", "#5b6675", "#e6e9ee", "#b3261e"
FONT = "Liberation Sans, Arial, Helvetica, sans-serif"

# Okabe and Ito's colours, ordered so that neighbours also differ in grey. Dashes and shapes repeat them.
COLOURS = ("#E69F00", "#0072B2", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#333333", "#999933")
DASHES = ([5, 2], [1, 0], [1.5, 2], [8, 2, 2, 2], [10, 3], [3, 3], [6, 2, 2, 2, 2, 2], [2, 5])
SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-left", "wedge")

AnyChart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.HConcatChart | alt.VConcatChart | alt.ConcatChart

OWN_LEGENDS = alt.Resolve(
    scale=alt.ScaleResolveMap(color="independent", shape="independent", strokeDash="independent")
)

_CONFIG = {
    "font": FONT,
    "background": "white",
    "padding": 8,
    "view": {"stroke": None},
    "concat": {"spacing": 26},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 14,
        "subtitleColor": MUTED,
        "subtitleFontSize": 12,
        "offset": 8,
    },
    "axis": {
        "domainColor": MUTED,
        "tickColor": MUTED,
        "gridColor": GRID,
        "labelColor": MUTED,
        "titleColor": INK,
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelLimit": 280,
        "labelSeparation": 4,
    },
    "legend": {"orient": "top", "labelFontSize": 12, "labelColor": INK, "labelLimit": 360, "offset": 6},
    "header": {"labelFontSize": 12, "labelFontWeight": "bold", "labelColor": INK, "labelAnchor": "start"},
    "text": {"color": INK, "fontSize": 11},
}
_TIME_LABEL = (
    "datum.value == 0 ? '0' : abs(datum.value) >= 1e6 ? format(datum.value / 1e6, '~r') + ' s'"
    " : abs(datum.value) >= 1e3 ? format(datum.value / 1e3, '~r') + ' ms' : format(datum.value, '~r') + ' µs'"
)


@dataclass(frozen=True)
class Series:
    """Encodings for a column called `series`, the same wherever the same names are given."""

    names: Sequence[str]
    absent: Sequence[str] = ()
    """Names that this chart does not draw: they leave its legend, and the others keep their look."""

    def only(self, drawn: Collection[str]) -> "Series":
        return Series(self.names, [name for name in self.names if name not in drawn])

    def colour(self, *, legend: bool = True) -> alt.Color:
        key = alt.Legend(title=None, symbolOpacity=1, symbolStrokeWidth=0) if legend else None
        return alt.Color("series:N", scale=self._scale(COLOURS), legend=key)

    def colour_of(self, name: str) -> str:
        return COLOURS[list(self.names).index(name) % len(COLOURS)]

    def dash(self) -> alt.StrokeDash:
        dashes = DASHES if len(self.names) - len(self.absent) > 1 else DASHES[1:2]
        return alt.StrokeDash("series:N", scale=self._scale(dashes), legend=alt.Legend(title=None))

    def shape(self, *, legend: bool = True) -> alt.Shape:
        return alt.Shape(
            "series:N", scale=self._scale(SHAPES), legend=alt.Legend(title=None) if legend else None
        )

    def _scale(self, values: Sequence[Any]) -> alt.Scale:
        drawn = [(at, name) for at, name in enumerate(self.names) if name not in self.absent]
        return alt.Scale(
            domain=[name for _, name in drawn], range=[values[at % len(values)] for at, _ in drawn]
        )


def kernel_series(kernels: Iterable[tuple[str, TaskRun]]) -> Series:
    """The first ordinary kernel and the first real-time one have the same colours in every figure."""
    is_real_time = {name: "PREEMPT_RT" in run.manifest.host.version for name, run in kernels}
    firsts = [
        next((name for name in is_real_time if is_real_time[name] == kind), f"\0{kind}")
        for kind in (False, True)
    ]
    return Series(unique([*firsts, *is_real_time])).only(is_real_time)


def time_axis(title: str | None, log_range_us: tuple[float, float] | None = None) -> alt.Axis:
    """For a field in microseconds. Every label carries its unit."""
    if log_range_us is None:
        return alt.Axis(
            title=title, labelExpr=_TIME_LABEL, tickCount=6, labelFlush=False, labelOverlap="greedy"
        )
    return alt.Axis(
        title=title,
        labelExpr=_TIME_LABEL,
        values=log_ticks(*log_range_us),
        labelFlush=False,
        labelOverlap="greedy",
    )


def log_ticks(low: float, high: float, most: int = 8) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 2, 5), (1, 3), (1,)):
        ticks = [
            tick for power in decades for step in steps if low <= (tick := float(f"{step}e{power}")) <= high
        ]
        if len(ticks) <= most:
            return ticks
    return ticks[:: math.ceil(len(ticks) / most)]


def haloed(text: alt.Chart) -> list[alt.Chart]:
    """A text layer on a white outline, legible where a line crosses it."""
    outline = text.copy(deep=["mark"])
    outline.mark.stroke, outline.mark.strokeWidth, outline.mark.strokeJoin = "white", 4, "round"
    outline.mark.aria = False
    return [outline, text]


@contextmanager
def unchecked() -> Iterator[None]:
    """Altair checks each object against its schema as it is built, which takes most of a report's time."""
    with debug_mode(False):
        yield


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def name_of(chart: AnyChart) -> str:
    """For a screen reader and for a saved file."""
    words = (chart.description, chart.title, getattr(chart.title, "text", None))
    return next((one for one in words if isinstance(one, str)), "Chart")


def spec(chart: AnyChart, *, emulated: bool) -> dict[str, Any]:
    """The chart in the report's theme. The mark of emulated time is part of it, so that no copy loses it."""
    with alt.data_transformers.disable_max_rows():
        result: dict[str, Any] = chart.to_dict(validate=False)
    if emulated:
        title = result.get("title", {})
        title = {"text": title} if isinstance(title, str) else title
        below = title.get("subtitle", [])
        lines = [*([below] if isinstance(below, str) else below), EMULATED]
        stamp = {"text": EMULATED, "fontSize": 11, "fontWeight": "normal", "color": MUTED}
        result["title"] = title | {"subtitle": lines} if title.get("text") else stamp
    return {**_printable(result), "config": _CONFIG}


def _printable(value: Any) -> Any:
    """A control character in a label makes the SVG invalid, and aborts the converter."""
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
