"""The paper's seven figures, drawn from our runs, with a colour for each kernel."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import altair as alt
import polars as pl

from wcrt.builtin.claims import CannotJudgeError
from wcrt.builtin.paper.allocations import MB, allocations, thinned
from wcrt.builtin.paper.experiments import Evidence, spread
from wcrt.builtin.paper.locks import caveat
from wcrt.model.distribution import Distribution
from wcrt.model.group import unique
from wcrt.model.table import DURATION
from wcrt.model.units import US
from wcrt.report.charts import distributions as charts
from wcrt.report.charts.binning import shared_bins
from wcrt.report.charts.theme import AnyChart, Series, kernel_series, time_axis
from wcrt.report.section import Block, Figure

T = TypeVar("T")
Settings = Mapping[str, Evidence]
Panels = Mapping[str, Mapping[str, Distribution]]
"""By the panel's title, then by the setting."""

_WIDE, _HALF = 820, 380


@dataclass
class _Drawing:
    """One figure's view of the settings."""

    settings: Settings
    lacks: dict[str, str] = field(default_factory=dict)
    """Why a setting is not in it."""

    def each(self, measure: Callable[[Evidence], T]) -> dict[str, T]:
        """What the settings that have it measured. Raises only if none has."""
        found = {}
        for name, evidence in self.settings.items():
            try:
                found[name] = measure(evidence)
            except CannotJudgeError as lack:
                self.lacks[name] = str(lack)
        if not found:
            raise CannotJudgeError(" ".join(unique(self.lacks.values())))
        return found

    @property
    def series(self) -> Series:
        every = kernel_series((name, one.runs[0]) for name, one in self.settings.items())
        return every.only(self.settings.keys() - self.lacks.keys())


def figures(settings: Settings, emulated: bool) -> Iterator[Block]:
    """A figure whose runs are missing or invalid gives way to a sentence that says so."""
    doubt = "".join(caveat([run for one in settings.values() for run in one.runs]))
    plan: tuple[tuple[str, str, Callable[[_Drawing], AnyChart]], ...] = (
        ("netio with an inline write", "The recorder's times, which hold no cost of probes.", _inline),
        (
            "safe_write, in the writer thread",
            "Ten records at a time, from fopen until they are flushed to the kernel.",
            lambda drawing: _safe_write(drawing, forced=False),
        ),
        (
            "safe_write with sync",
            "The same, until sync returns.",
            lambda drawing: _safe_write(drawing, forced=True),
        ),
        (
            "Each thread's calls of the lock",
            f"From entry probe to return probe, whose own cost is the left edge. {doubt}",
            lambda drawing: _by_thread(drawing, "time in the lock call", lambda one: one.lock_calls),
        ),
        (
            "Each thread's time with a mutex",
            f"No probes. The axis is that of figure 6. {doubt}",
            lambda drawing: _algorithm(drawing, "mutex"),
        ),
        (
            "Each thread's time with slots",
            "No probes. The axis is that of figure 5.",
            lambda drawing: _algorithm(drawing, "slots"),
        ),
        (
            "Bytes, pages and time of each run",
            "A fresh process for each run, timed from its launch. Each repeat is a line.",
            _stress,
        ),
    )
    for number, (title, caption, draw) in enumerate(plan, 1):
        drawing = _Drawing(settings)
        try:
            chart = draw(drawing).properties(title=f"Figure {number}. {title}")
        except CannotJudgeError as lack:
            yield f"Figure {number} cannot be drawn. {lack}"
        else:
            lacks = (f"Not drawn: {name}. {why}" for name, why in drawing.lacks.items())
            yield Figure(chart, " ".join([caption.strip(), *lacks]), emulated)


def _histograms(drawing: _Drawing, measures: str, panels: Panels, *beside: Distribution) -> AnyChart:
    """All on one axis, which also has room for the distributions `beside` them."""
    bins = shared_bins([*(one for panel in panels.values() for one in panel.values()), *beside], 110)
    width = _WIDE if len(panels) == 1 else _HALF
    frame = charts.Frame(measures, bins, drawing.series, width=width, height=150)
    plots = [
        charts.histogram(frame, panel).properties(title=alt.Title(title, fontSize=12))
        for title, panel in panels.items()
    ]
    return alt.ConcatChart(concat=plots, columns=2)


def _inline(drawing: _Drawing) -> AnyChart:
    cycles = drawing.each(lambda one: one.cycles("inline"))
    panels = {
        title: {name: spread(rows, column) for name, rows in cycles.items()}
        for title, column in (("netio_task", DURATION), ("Its file calls, fopen to fclose", "write_ns"))
    }
    return _histograms(drawing, "execution time", panels)


def _safe_write(drawing: _Drawing, *, forced: bool) -> AnyChart:
    times = drawing.each(lambda one: spread(one.safe_writes(forced=forced)))
    return _histograms(drawing, "time of a write", {"": times})


def _by_thread(
    drawing: _Drawing, measures: str, measure: Callable[[Evidence], pl.DataFrame], *beside: Distribution
) -> AnyChart:
    found = drawing.each(measure)
    threads = sorted(unique(thread for rows in found.values() for thread in rows["name"].unique()))
    panels = {
        thread: {name: spread(rows.filter(pl.col("name") == thread)) for name, rows in found.items()}
        for thread in threads
    }
    return _histograms(drawing, measures, panels, *beside)


def _algorithm(drawing: _Drawing, sharing: str) -> AnyChart:
    other = "slots" if sharing == "mutex" else "mutex"
    beside: dict[str, Distribution] = {}
    with suppress(CannotJudgeError):
        beside = _Drawing(drawing.settings).each(lambda one: spread(one.thread_times(other)))
    return _by_thread(drawing, "time of the thread", lambda one: one.thread_times(sharing), *beside.values())


def _stress(drawing: _Drawing) -> AnyChart:
    found = drawing.each(Evidence.stress)
    points = pl.concat(
        thinned(allocations(run), DURATION)
        .select("run", "pages", mb=pl.col("bytes") / MB, us=pl.col(DURATION) / US)
        .with_columns(series=pl.lit(name), repeat=repeat)
        for name, runs in found.items()
        for repeat, run in enumerate(runs)
    )
    colour = drawing.series.colour().legend(title=None, symbolType="stroke", symbolStrokeWidth=3)
    base = alt.Chart(points, width=_WIDE, height=110).mark_line(strokeWidth=1)
    base = base.encode(color=colour, detail="repeat:N")
    panels = (
        alt.Y("mb:Q", title="Asked for (MB)"),
        alt.Y("pages:Q", title="Pages faulted in"),
        alt.Y("us:Q", axis=time_axis("Response time")),
    )
    return alt.ConcatChart(
        concat=[base.encode(x=alt.X("run:Q", title="Run" if y is panels[-1] else None), y=y) for y in panels],
        columns=1,
    )
