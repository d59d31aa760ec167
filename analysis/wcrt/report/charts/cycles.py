"""The worst cycles as stacked bars, and the colour of each part."""

from collections.abc import Iterable, Iterator

import altair as alt
import polars as pl

from wcrt.diagnosis import Explanation
from wcrt.diagnosis.rules import LABELS
from wcrt.model.units import US, format_duration
from wcrt.report.charts import theme

# A part keeps its colour from chart to chart. A part that is not listed takes the last.
_COLOURS = {
    "backlog": "#D9DDE3",
    "own_cpu": "#009E73",
    "sleep": "#BFE6D0",
    "thread": "#999933",
    "lock": "#CC79A7",
    "network": "#56B4E9",
    "disk": "#0072B2",
    "device": "#1B9E9E",
    "signal": "#F4B6C2",
    "page_faults": "#6B3FA0",
    "wake_up": "#E69F00",
    "interrupts": "#F0E442",
    "preempted": "#D55E00",
    "throttled": "#7A2E0E",
    "instrument": "#E4007C",
    "unexplained": "#333333",
}
OTHER_COLOUR = "#8A94A3"
_WIDTH = theme.WIDTH - 70
_LEAST_NAMED_SHARE = 0.13
"""Of the axis. A bar this long has room for its name, which print and colour-blind readers need."""


def colour(names: Iterable[str]) -> alt.Color:
    used = [name for name in LABELS if name in set(names)]
    scale = alt.Scale(
        domain=[LABELS[name] for name in used], range=[_COLOURS.get(name, OTHER_COLOUR) for name in used]
    )
    return alt.Color("part:N", scale=scale, legend=alt.Legend(title=None, columns=4, symbolType="square"))


def stacked_bars(explanation: Explanation) -> alt.LayerChart:
    """A bar for each of the worst cycles, and one for a typical cycle."""
    bars = {
        f"{number}: {format_duration(cycle.response_ns)}": cycle.parts_ns
        for number, cycle in enumerate(explanation.cycles, 1)
    }
    if explanation.typical:
        typical = explanation.typical[0]
        bars[f"typical: {format_duration(typical.response_ns)}"] = typical.parts_ns
    longest_ns = max(cycle.response_ns for cycle in explanation.cycles)
    rows = pl.DataFrame([row for label, parts in bars.items() for row in _stack(label, parts, longest_ns)])
    base = alt.Chart(rows).encode(y=alt.Y("cycle:N", sort=list(bars), title=None))
    boxes = base.mark_bar(stroke="white", strokeWidth=0.4).encode(
        x=alt.X("from:Q", axis=theme.time_axis(explanation.measures)),
        x2="to:Q",
        color=colour(rows["name"].to_list()),
        tooltip=[alt.Tooltip(f"{field}:N", title=field.title()) for field in ("cycle", "part", "time")],
    )
    names = base.mark_text(
        align="left", dx=4, fontSize=10, limit=alt.expr("scale('x', datum.to) - scale('x', datum.from) - 5")
    ).encode(x="from:Q", text="text:N", color=alt.Color("ink:N", scale=None))
    return alt.LayerChart(layer=[boxes, names]).properties(
        width=_WIDTH, height=alt.Step(16), description="The worst cycles in parts"
    )


def _stack(label: str, parts_ns: dict[str, int], longest_ns: int) -> Iterator[dict[str, object]]:
    at_ns = 0
    for name, ns in parts_ns.items():
        if ns:
            is_dark = name in (
                "disk",
                "page_faults",
                "preempted",
                "throttled",
                "unexplained",
                "own_cpu",
                "instrument",
            )
            yield {
                "cycle": label,
                "name": name,
                "part": LABELS[name],
                "from": at_ns / US,
                "to": (at_ns + ns) / US,
                "time": format_duration(ns),
                "text": name.replace("_", " ") if ns >= _LEAST_NAMED_SHARE * longest_ns else "",
                "ink": "white" if is_dark else theme.INK,
            }
            at_ns += ns
