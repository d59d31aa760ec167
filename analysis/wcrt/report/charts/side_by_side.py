"""The charts that set a measurement's groups side by side."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import altair as alt
import polars as pl

from wcrt.model.distribution import Distribution
from wcrt.model.group import Group, Measurement, partition, unique
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START
from wcrt.model.units import SECOND, US, counted, format_duration
from wcrt.report.charts import distributions as charts
from wcrt.report.charts.binning import BINS, shared_bins
from wcrt.report.charts.theme import (
    ALARM,
    INK,
    MUTED,
    OWN_LEGENDS,
    WIDTH,
    Series,
    capitalised,
    haloed,
    kernel_series,
    time_axis,
)
from wcrt.report.text.wording import marked_title, worst_case
from wcrt.stats.analysis import Analysis
from wcrt.stats.timeline import Timeline

_SERIES_IN_A_PANEL = 4
_HISTOGRAMS_IN_A_ROW = 3
_ROW_HEIGHT = 32
_PLOTS_ON_A_PAGE = 8
_MOST_SPIKES = 800

T = TypeVar("T")
Drawer = Callable[[charts.Frame, Mapping[str, Distribution]], alt.LayerChart]


@dataclass(frozen=True)
class Panel:
    """A few groups that share one plot, by the name of their series."""

    title: str
    series: Series
    groups: Mapping[str, Group]


def panels(analysis: Analysis, measurement: Measurement) -> list[Panel]:
    """A panel for each variant and a colour for each kernel. With one kernel, colours tell the variants."""
    kernels = kernel_series((group.kernel, group.runs[0]) for group in analysis.groups if group.kernel)
    is_alone = len(measurement.groups) == 1
    if all(measurement.kernels) and (is_alone or len(kernels.names) - len(kernels.absent) > 1):
        found = [
            (variant, {group.kernel: group for group in some})
            for variant, same in partition(measurement.groups, lambda group: group.variant).items()
            for some in _batches(same, _SERIES_IN_A_PANEL)
        ]
        return [Panel(title, kernels.only(groups), groups) for title, groups in found]
    labelled = (
        {group.label: group for group in some} for some in _batches(measurement.groups, _SERIES_IN_A_PANEL)
    )
    return [Panel("", Series(list(groups)), groups) for groups in labelled]


def _batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[at : at + size] for at in range(0, len(items), size)]


def extremes(measurement: Measurement, most: int, chosen: Collection[Group] = ()) -> Measurement:
    """Of more groups than can be drawn, the best and the worst, with the other kernels' of their variants."""
    if len(measurement.groups) <= most:
        return measurement
    best, *others = sorted(measurement.groups, key=lambda group: group.distribution.max_at_least_ns or 0)
    variants = unique(
        group.variant
        for group in (others[-1], *chosen, best, *reversed(others))
        if group in measurement.groups
    )
    ranks = {variant: rank for rank, variant in enumerate(variants)}
    kept = {others[-1], *chosen, *sorted(measurement.groups, key=lambda group: ranks[group.variant])[:most]}
    return Measurement(tuple(group for group in measurement.groups if group in kept))


def shared_deadline_ns(analysis: Analysis, measurement: Measurement) -> int | None:
    deadlines = {analysis.deadline_of(group) for group in measurement.groups}
    return deadlines.pop() if len(deadlines) == 1 else None


def ranking(analysis: Analysis, measurement: Measurement) -> alt.LayerChart:
    """A bar for each group's worst case, and a dot for each repeat's."""
    found = panels(analysis, measurement)
    groups = [group for panel in found for group in panel.groups.values()]
    bars = pl.DataFrame({
        "label": [group.label for group in groups],
        "colour": [panel.series.colour_of(name) for panel in found for name in panel.groups],
        "us": [(group.distribution.max_at_least_ns or 0) / US for group in groups],
        "worst": [worst_case(group.distribution) for group in groups],
    })  # fmt: skip
    repeats = [
        (group.label, ns / US, worst_case(table.distribution))
        for group in groups
        for table in group.tables
        if len(group.runs) > 1 and (ns := table.distribution.max_at_least_ns) is not None
    ]
    end = max([0.001, *bars["us"]]) * 1.03
    title = f"Worst {measurement.measures}" + (" (dots: repeats)" if repeats else "")
    x = alt.X("us:Q", scale=alt.Scale(domain=[0, end], nice=False, clamp=True), axis=time_axis(title))
    y = alt.Y("label:N", scale=alt.Scale(domain=list(bars["label"])), axis=None)
    dots = pl.DataFrame(repeats, {"label": pl.String, "us": pl.Float64, "worst": pl.String}, orient="row")
    tooltip = [alt.Tooltip("label:N", title="Runs"), alt.Tooltip("worst:N", title="Worst")]
    # Each name stands above its bar, after its figure, so a narrow chart cuts the name and never the figure.
    names = alt.Chart(bars.with_columns(text=pl.col("worst") + " · " + pl.col("label"))).mark_text(
        align="left", dx=2, dy=-8, fontSize=12, limit=alt.expr("width")
    )
    layers = [
        alt.Chart(bars)
        .mark_bar(size=10, yOffset=6)
        .encode(x=x, y=y, color=alt.Color("colour:N", scale=None), tooltip=tooltip),
        *_deadline_rule(shared_deadline_ns(analysis, measurement), end, x),
        alt.Chart(dots)
        .mark_point(size=26, yOffset=6, fill="white", stroke=INK, strokeWidth=1, opacity=1)
        .encode(x=x, y=y, tooltip=tooltip),
        *haloed(names.encode(x=alt.value(0), y=y, text="text:N")),
    ]
    heading = marked_title(analysis, measurement.emulated, measurement.title)
    return alt.LayerChart(layer=layers, width=WIDTH + 100, height=_ROW_HEIGHT * len(groups), title=heading)


def _deadline_rule(deadline_ns: int | None, end_us: float, x: alt.X) -> list[alt.Chart]:
    if deadline_ns is None or deadline_ns / US > end_us:
        return []
    at = alt.Chart(pl.DataFrame({"us": [deadline_ns / US]})).encode(x=x)
    label = at.mark_text(
        text=f"deadline {format_duration(deadline_ns)}", color=ALARM, baseline="bottom", dy=-2
    )
    return [at.mark_rule(color=ALARM, strokeDash=[4, 3], opacity=0.7), label.encode(y=alt.value(0))]


def plots(
    analysis: Analysis,
    measurement: Measurement,
    draw: Drawer,
    width: int,
    height: int,
    beside: Sequence[Distribution] = (),
    count: int = BINS,
) -> list[tuple[str, alt.LayerChart]]:
    """One for each panel, with its title. All share their bins, which also have room for those `beside`."""
    bins = shared_bins([*(group.distribution for group in measurement.groups), *beside], count)
    deadline_ns = shared_deadline_ns(analysis, measurement)
    return [
        (
            panel.title,
            draw(
                charts.Frame(measurement.measures, bins, panel.series, deadline_ns, width, height),
                {name: group.distribution for name, group in panel.groups.items()},
            ),
        )
        for panel in panels(analysis, measurement)
    ]


def histograms(analysis: Analysis, measurement: Measurement, *, titled: bool) -> alt.ConcatChart:
    """In rows that fill the page."""
    columns = min(len(panels(analysis, measurement)), _HISTOGRAMS_IN_A_ROW)
    found = plots(analysis, measurement, charts.histogram, (WIDTH + 280) // columns - 70, 130)
    for title, plot in found:
        plot.title = alt.TitleParams(title, fontSize=12)
    about = f"{measurement.title}, histograms"
    return alt.ConcatChart(
        concat=[plot for _, plot in found],
        columns=columns,
        description=about,
        resolve=OWN_LEGENDS,
        title=measurement.title if titled else alt.Undefined,
    )


def distributions(
    analysis: Analysis, measurement: Measurement, *, titled: bool = False
) -> list[alt.HConcatChart]:
    """For each panel, its histogram beside its tail."""
    height = 260 if len(panels(analysis, measurement)) == 1 else 170
    sides = (plots(analysis, measurement, draw, 420, height) for draw in (charts.histogram, charts.tail))
    rows = []
    for (variant, histogram), (_, tail) in zip(*sides, strict=True):
        whole = ", ".join(filter(None, (measurement.title, variant)))
        row = alt.HConcatChart(hconcat=[histogram, tail], description=f"{whole}, histogram and tail")
        title = marked_title(
            analysis, measurement.emulated, whole if titled else variant or measurement.title
        )
        row.title = title if titled or title != measurement.title else alt.Undefined
        rows.append(row)
    return rows


def over_time(
    analysis: Analysis, measurement: Measurement, timelines: Mapping[TaskRun, Timeline]
) -> list[alt.ConcatChart]:
    """A small plot for each group, with its repeats end to end, in batches that fit a printed page."""
    peaks = [timelines[run].peaks[DURATION] for run in measurement.runs if run in timelines]
    if not peaks:
        return []
    values = pl.concat(peaks).clip(lower_bound=1).to_numpy() / US
    span = (float(values.min()) / 1.5, float(values.max()) * 1.5)
    scale = alt.Scale(type="log", domain=span, nice=False, clamp=True)
    y = alt.Y("us:Q", scale=scale, axis=time_axis(capitalised(measurement.measures), span))
    found = [
        _group_over_time(
            group,
            panel.series.colour_of(name),
            {run: timelines[run] for run in group.runs if run in timelines},
            y,
            analysis.deadline_of(group),
            span,
        )
        for panel in panels(analysis, measurement)
        for name, group in panel.groups.items()
        if _keeps_its_order(group, timelines)
    ]
    for plot in found:
        plot.width, plot.height = WIDTH if len(found) == 1 else 420, 130
    about = f"{measurement.title}, over time"
    return [
        alt.ConcatChart(concat=batch, columns=2, description=about)
        for batch in _batches(found, _PLOTS_ON_A_PAGE)
    ]


def _keeps_its_order(group: Group, timelines: Mapping[TaskRun, Timeline]) -> bool:
    """Without a repeat that has samples, the plot might lack the worst spike."""
    measured = [run for run in group.runs if run.jobs.distribution.samples != 0]
    return bool(measured) and all(run in timelines for run in measured)


def _thinned(peaks: pl.DataFrame, length: float) -> pl.DataFrame:
    """The highest in each of the slices that a plot has room for, however many repeats there are."""
    slices = (pl.col("at") * _MOST_SPIKES / (length or 1)).floor()
    return peaks.filter(pl.int_range(pl.len()).over(slices) == pl.col("us").arg_max().over(slices))


def _group_over_time(
    group: Group,
    colour: str,
    timelines: Mapping[TaskRun, Timeline],
    y: alt.Y,
    deadline_ns: int | None,
    span: tuple[float, float],
) -> alt.LayerChart:
    is_timed = all(run.jobs.timed for run in timelines)
    per_unit = SECOND if is_timed else 1
    parts, starts = [], [0.0]
    for one in timelines.values():
        parts.append(
            one.peaks.select(at=(pl.col(START) / per_unit + starts[-1]).round(6), us=pl.col(DURATION) / US)
        )
        starts.append(starts[-1] + one.length_ns / per_unit)
    title = ("Seconds" if is_timed else "Samples") + (", repeats end to end" if len(timelines) > 1 else "")
    x = alt.X(
        "at:Q",
        scale=alt.Scale(domain=[0, starts[-1] or 1], nice=False),
        axis=alt.Axis(title=title, grid=False, tickCount=6),
    )
    spikes = alt.Chart(_thinned(pl.concat(parts), starts[-1])).mark_rule(strokeWidth=1.2, color=colour)
    tooltip = [alt.Tooltip("at:Q", title=title), alt.Tooltip("us:Q", title="µs", format=",")]
    layers = [spikes.encode(x=x, y=y, y2=alt.datum(span[0]), tooltip=tooltip)]
    if len(timelines) > 1:
        layers.append(
            alt.Chart(pl.DataFrame({"at": starts[1:-1]}))
            .mark_rule(color=MUTED, strokeDash=[2, 2])
            .encode(x=x)
        )
    if deadline_ns and span[0] <= deadline_ns / US <= span[1]:
        layers.append(
            alt.Chart(pl.DataFrame({"us": [deadline_ns / US]}))
            .mark_rule(color=ALARM, strokeDash=[4, 3])
            .encode(y=y)
        )
    empty = len(group.runs) - len(timelines)
    heading = group.label + (f" ({counted(empty, 'run')} left no samples)" if empty else "")
    return alt.LayerChart(layer=layers, title=alt.Title(heading, fontSize=12))
