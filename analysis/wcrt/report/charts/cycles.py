"""The worst cycles as stacked bars and as timelines."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import altair as alt
import polars as pl

from wcrt.diagnosis import Explanation, story
from wcrt.diagnosis.causes import tally
from wcrt.diagnosis.cycle import Cycle, total_ns
from wcrt.diagnosis.rules import LABELS, rule_for
from wcrt.diagnosis.walk import Slice, State
from wcrt.model.group import partition, unique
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
_OTHER_COLOUR = "#8A94A3"
_WIDTH = theme.WIDTH - 70
_LEAST_NAMED_SHARE = 0.13
"""Of the axis. A bar this long has room for its name, which print and colour-blind readers need."""
_MOST_LANES = 7
_GATHERED_PIXELS = 10
_PIXELS = 500


def _colour(names: Iterable[str]) -> alt.Color:
    used = [name for name in LABELS if name in set(names)]
    scale = alt.Scale(
        domain=[LABELS[name] for name in used], range=[_COLOURS.get(name, _OTHER_COLOUR) for name in used]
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
        color=_colour(rows["name"].to_list()),
        tooltip=["cycle:N", "part:N", "time:N"],
    )
    names = base.mark_text(align="left", dx=4, fontSize=10).encode(
        x="from:Q", text="text:N", color=alt.Color("ink:N", scale=None)
    )
    return alt.LayerChart(layer=[boxes, names]).properties(width=_WIDTH, height=alt.Step(16))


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


def timeline(cycle: Cycle) -> alt.Chart | alt.LayerChart:
    """A lane for each thread or device that held the task up, by cause; and for each probe."""
    lanes = [lane for lane, _ in tally(cycle.slices, _lane)][:_MOST_LANES]
    by_lane = partition(cycle.slices, lambda piece: _lane(piece) if _lane(piece) in lanes else "others")
    task = cycle.task.name
    order = sorted(by_lane, key=lambda lane: (lane != task, lane == "others"))
    order += unique(mark.name for mark in cycle.marks if mark.name not in order)
    rows = pl.DataFrame(
        {
            "lane": lane,
            "name": rule_for(piece).name,
            "part": rule_for(piece).label,
            "from": (start_ns - cycle.span.start_ns) / US,
            "to": (end_ns - cycle.span.start_ns) / US,
            "phase": "backlog" if piece.is_backlog else piece.phase,
            "story": story.tell(piece),
        }
        for lane, slices in by_lane.items()
        for piece, start_ns, end_ns in _coarse(slices, cycle.response_ns // _PIXELS)
    )
    scale = alt.Scale(domain=[0, cycle.response_ns / US], nice=False)
    chart: alt.Chart = (
        alt.Chart(rows, width=_WIDTH - 60, height=alt.Step(20))
        .mark_bar()
        .encode(
            x=alt.X("from:Q", axis=theme.time_axis("since the cycle's start"), scale=scale),
            x2="to:Q",
            y=alt.Y("lane:N", sort=order, title=None),
            color=_colour(rows["name"].to_list()),
            tooltip=["part:N", "phase:N", "story:N"],
        )
    )
    return alt.LayerChart(layer=[chart, _marks(cycle, order)]) if cycle.marks else chart


def _marks(cycle: Cycle, order: list[str]) -> alt.Chart:
    """An event is drawn two pixels wide. Of marks that would cover one another, the first is kept."""
    span, pixel_ns = cycle.span, max(cycle.response_ns // _PIXELS, 1)
    shown = {
        (one.name, one.start_ns // pixel_ns, one.end_ns // pixel_ns): one for one in reversed(cycle.marks)
    }
    rows = pl.DataFrame(
        {
            "lane": mark.name,
            "from": max(mark.start_ns - span.start_ns, 0) / US,
            "to": (min(max(mark.end_ns, mark.start_ns + 2 * pixel_ns), span.end_ns) - span.start_ns) / US,
            "story": mark.text or f"a call of {format_duration(mark.end_ns - mark.start_ns)}",
        }
        for mark in shown.values()
    )
    chart: alt.Chart = (
        alt.Chart(rows)
        .mark_bar(color=_OTHER_COLOUR)
        .encode(
            x="from:Q", x2="to:Q", y=alt.Y("lane:N", sort=order, title=None), tooltip=["lane:N", "story:N"]
        )
    )
    return chart


def _lane(piece: Slice) -> str:
    """Who had the CPU, or what the end of the chain was waiting for."""
    match piece.state:
        case State.THROTTLED if not piece.rival or piece.rival.is_idle:
            return "the scheduler"
        case State.UNKNOWN:
            return "unknown"
        case State.INTERRUPTED:
            return "interrupts"
        case State.DUE:
            return "the timer"
        case State.BLOCKED:
            return str(piece.waits[-1].kind)
    return piece.rival.name if piece.rival and not piece.rival.is_idle else piece.thread.name


def _coarse(slices: Sequence[Slice], pixel_ns: int) -> Iterator[tuple[Slice, int, int]]:
    """Bars, with their start and end. Neighbours too thin to see are added up by cause."""

    def stretch(piece: Slice) -> tuple[bool, int]:
        is_thin = piece.duration_ns < pixel_ns
        return is_thin, piece.start_ns // (_GATHERED_PIXELS * pixel_ns if is_thin else 1)

    for _, neighbours in groupby(slices, stretch):
        causes = list(partition(neighbours, rule_for).values())
        at_ns = causes[0][0].start_ns
        for same in causes:
            yield max(same, key=lambda piece: piece.duration_ns), at_ns, at_ns + total_ns(same)
            at_ns += total_ns(same)
