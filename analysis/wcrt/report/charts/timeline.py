"""One cycle over time, with a lane for each thread in its chain of waits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import altair as alt
import polars as pl

from wcrt.diagnosis import story
from wcrt.diagnosis.causes import tally
from wcrt.diagnosis.cycle import Cycle
from wcrt.diagnosis.rules import LABELS, rule_for
from wcrt.diagnosis.walk import Slice, State
from wcrt.model.group import partition, unique
from wcrt.model.units import US, format_duration
from wcrt.report.charts import cycles, theme

_MOST_RIVALS = 7
_MOST_PIECES = 300
"""In a lane. Past that, the shortest are gathered."""
_PIXELS, _GATHERED_PIXELS = 500, 10
_WAITING, _MARK = "waiting", "probe"


@dataclass(frozen=True)
class _Piece:
    lane: str
    name: str
    """A rule's, or one of the two above."""
    story: str
    start_ns: int
    end_ns: int
    phase: str = ""

    @property
    def length_ns(self) -> int:
        return self.end_ns - self.start_ns


def timeline(cycle: Cycle) -> alt.LayerChart:
    """The page moves the parameter `shown` to zoom and pan."""
    lanes = partition(_pieces(cycle), lambda piece: piece.lane)
    chain = sorted((depth, wait.thread.name) for one in cycle.slices for depth, wait in enumerate(one.waits))
    order = unique([*(one.task.name for one in cycle.slices), *(name for _, name in chain), *lanes])
    since_ns, whole_us = cycle.span.start_ns, cycle.response_ns / US
    rows = pl.DataFrame(
        {
            "lane": piece.lane,
            "name": piece.name,
            "part": LABELS.get(piece.name, piece.name),
            "from": (piece.start_ns - since_ns) / US,
            "to": (piece.end_ns - since_ns) / US,
            "length": format_duration(piece.length_ns),
            "phase": piece.phase,
            "story": piece.story,
        }
        for pieces in lanes.values()
        for piece in _gathered(_joined(pieces), cycle.response_ns // _PIXELS + 1)
    )
    titles = {
        "lane:N": "Lane",
        "part:N": "Part",
        "from:Q": "Start (µs)",
        "length:N": "Length",
        "phase:N": "Phase",
        "story:N": "What happened",
    }
    scale = alt.Scale(domain=alt.expr("shown"), nice=False, zero=False)
    base = alt.Chart(rows).encode(
        x=alt.X("from:Q", axis=theme.time_axis("Since the cycle's start"), scale=scale),
        x2="to:Q",
        y=alt.Y("lane:N", scale=alt.Scale(domain=[name for name in order if name in lanes]), title=None),
        tooltip=[alt.Tooltip(field, title=title) for field, title in titles.items()],
    )
    layers = [
        base.transform_filter(f"datum.name == '{_WAITING}'").mark_bar(
            clip=True, size=5, color=cycles.OTHER_COLOUR
        ),
        base.transform_filter(f"datum.name == '{_MARK}'").mark_bar(
            clip=True, color=theme.MUTED, stroke=theme.MUTED
        ),
        base.transform_filter(f"datum.name != '{_WAITING}' && datum.name != '{_MARK}'")
        .mark_bar(clip=True)
        .encode(color=cycles.colour(rows["name"].to_list())),
    ]
    return alt.LayerChart(
        layer=layers,
        width=theme.WIDTH,
        height=alt.Step(20),
        params=[alt.VariableParameter(name="shown", value=[0, whole_us])],
        description=f"Timeline of the cycle of {format_duration(cycle.response_ns)}",
    )


def _pieces(cycle: Cycle) -> Iterator[_Piece]:
    rivals = [name for name, _ in tally(cycle.slices, _rival) if name][:_MOST_RIVALS]
    for one in cycle.slices:
        rival, phase = _rival(one), "backlog" if one.is_backlog else one.phase
        lane = _lane(one) if not rival or rival in rivals else "others"
        piece = _Piece(lane, rule_for(one).name, story.tell(one), one.start_ns, one.end_ns, phase)
        waiting = {wait.thread.name: story.waiting(wait) for wait in one.waits}
        waiting.setdefault(one.thread.name, "was ready to run" if rival else "was held up")
        for name, words in waiting.items():
            if name != lane:
                yield replace(piece, lane=name, name=_WAITING, story=f"{name} {words}")
        yield piece
    pixel_ns = cycle.response_ns // (_GATHERED_PIXELS * _PIXELS) + 1
    # Of marks that would cover one another even when zoomed in, the first is kept.
    apart = {
        (one.name, one.start_ns // pixel_ns, one.end_ns // pixel_ns): one for one in reversed(cycle.marks)
    }
    for mark in reversed(apart.values()):
        start_ns, end_ns = max(mark.start_ns, cycle.span.start_ns), min(mark.end_ns, cycle.span.end_ns)
        words = mark.text or f"a call of {format_duration(mark.end_ns - mark.start_ns)}"
        yield _Piece(mark.name, _MARK, words, start_ns, end_ns)


def _rival(piece: Slice) -> str:
    return piece.rival.name if piece.rival and not piece.rival.is_idle else ""


def _lane(piece: Slice) -> str:
    """Who had the CPU, or what the end of the chain was waiting for."""
    match piece.state:
        case State.THROTTLED if not _rival(piece):
            return "the scheduler"
        case State.UNKNOWN:
            return "unknown"
        case State.INTERRUPTED:
            return "interrupts"
        case State.DUE:
            return "the timer"
        case State.BLOCKED:
            return str(piece.waits[-1].kind)
    return _rival(piece) or piece.thread.name


def _joined(pieces: Sequence[_Piece]) -> list[_Piece]:
    joined: list[_Piece] = []
    for piece in sorted(pieces, key=lambda piece: piece.start_ns):
        if joined and replace(joined[-1], start_ns=joined[-1].end_ns, end_ns=piece.end_ns) == piece:
            piece = replace(piece, start_ns=joined.pop().start_ns)
        joined.append(piece)
    return joined


def _gathered(pieces: Sequence[_Piece], pixel_ns: int) -> Iterator[_Piece]:
    """In a crowded lane, neighbours too thin to see are added up by cause, and say so."""

    def stretch(piece: _Piece) -> tuple[bool, int]:
        is_thin = len(pieces) > _MOST_PIECES and piece.length_ns < pixel_ns and piece.name != _MARK
        return is_thin, piece.start_ns // (_GATHERED_PIXELS * pixel_ns if is_thin else 1)

    for _, neighbours in groupby(pieces, stretch):
        causes = list(partition(neighbours, lambda piece: piece.name).values())
        at_ns = causes[0][0].start_ns
        for same in causes:
            longest, end_ns = (
                max(same, key=lambda one: one.length_ns),
                at_ns + sum(one.length_ns for one in same),
            )
            words = f"{len(same)} short pieces, added up. In the longest, " * (len(same) > 1)
            yield replace(longest, start_ns=at_ns, end_ns=end_ns, story=words + longest.story)
            at_ns = end_ns
