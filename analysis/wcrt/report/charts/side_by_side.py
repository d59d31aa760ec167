"""The charts that set a measurement's groups side by side."""

from collections.abc import Mapping
from dataclasses import dataclass

import altair as alt
import polars as pl

from wcrt.model.group import Group, Measurement
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START
from wcrt.model.units import SECOND, US, counted, format_duration
from wcrt.report.charts import distributions as charts
from wcrt.report.charts.binning import shared_bins
from wcrt.report.charts.theme import ALARM, INK, MUTED, WIDTH, Series, capitalised, haloed, time_axis
from wcrt.report.text.wording import marked_title, worst_case
from wcrt.stats.analysis import Analysis
from wcrt.stats.timeline import Timeline

_SERIES_IN_A_PANEL = 4
_ROW_HEIGHT = 26
_PLOTS_ON_A_PAGE = 8


@dataclass(frozen=True)
class Panel:
    """A few groups that share one plot, by the name of their series."""

    title: str
    series: Series
    groups: Mapping[str, Group]


def is_grid(measurement: Measurement) -> bool:
    return all(measurement.kernels) and 1 < len(measurement.kernels) <= _SERIES_IN_A_PANEL


def panels(measurement: Measurement) -> list[Panel]:
    """The kernels of each variant together; failing that, a few groups at a time."""
    if is_grid(measurement):
        series = Series(measurement.kernels)
        return [
            Panel(
                variant,
                series,
                {group.kernel: group for group in measurement.groups if group.variant == variant},
            )
            for variant in measurement.variants
        ]
    found = []
    for at in range(0, len(measurement.groups), _SERIES_IN_A_PANEL):
        groups = {group.label: group for group in measurement.groups[at : at + _SERIES_IN_A_PANEL]}
        found.append(Panel("", Series(list(groups)), groups))
    return found


def shared_deadline_ns(analysis: Analysis, measurement: Measurement) -> int | None:
    deadlines = {analysis.deadline_of(group) for group in measurement.groups}
    return deadlines.pop() if len(deadlines) == 1 else None


def ranking(analysis: Analysis, measurement: Measurement) -> alt.LayerChart:
    """A bar for each group's worst case, and a dot for each repeat's."""
    found = panels(measurement)
    series = found[0].series  # each panel uses the same colours, in order
    groups = [group for panel in found for group in panel.groups.values()]
    bars = pl.DataFrame({
        "label": [group.label for group in groups],
        "series": [series.names[panel.series.names.index(name)] for panel in found for name in panel.groups],
        "us": [(group.distribution.max_at_least_ns or 0) / US for group in groups],
        "worst": [worst_case(group.distribution) for group in groups],
    })  # fmt: skip
    repeats = [
        (group.label, ns / US, worst_case(table.distribution))
        for group in groups
        for table in group.tables
        if len(group.runs) > 1 and (ns := table.distribution.max_at_least_ns) is not None
    ]
    end = max([0.001, *bars["us"]]) * 1.12
    title = f"Worst {measurement.measures}" + (" (each dot is one repeat's worst)" if repeats else "")
    x = alt.X("us:Q", scale=alt.Scale(domain=[0, end], nice=False, clamp=True), axis=time_axis(title))
    names = alt.Axis(title=None, ticks=False, labelPadding=8, labelColor=INK, labelFontSize=12, minExtent=130)
    y = alt.Y("label:N", scale=alt.Scale(domain=list(bars["label"])), axis=names)
    dots = pl.DataFrame(repeats, {"label": pl.String, "us": pl.Float64, "worst": pl.String}, orient="row")
    layers = [
        alt.Chart(bars).mark_bar(size=17, opacity=0.9).encode(x=x, y=y, color=series.colour(legend=False)),
        *_deadline_rule(shared_deadline_ns(analysis, measurement), end, x),
        alt.Chart(dots)
        .mark_point(size=26, fill="white", stroke=INK, strokeWidth=1, opacity=1)
        .encode(x=x, y=y, tooltip="worst:N"),
        *haloed(
            alt.Chart(bars)
            .mark_text(align="left", dx=8, fontSize=12, fontWeight="bold")
            .encode(x=x, y=y, text="worst:N")
        ),
    ]
    heading = marked_title(analysis, measurement.emulated, measurement.title)
    return alt.LayerChart(layer=layers, width=WIDTH - 40, height=_ROW_HEIGHT * len(groups), title=heading)


def _deadline_rule(deadline_ns: int | None, end_us: float, x: alt.X) -> list[alt.Chart]:
    if deadline_ns is None or deadline_ns / US > end_us:
        return []
    at = alt.Chart(pl.DataFrame({"us": [deadline_ns / US]})).encode(x=x)
    label = at.mark_text(
        text=f"deadline {format_duration(deadline_ns)}", color=ALARM, baseline="bottom", dy=-2
    )
    return [at.mark_rule(color=ALARM, strokeDash=[4, 3], opacity=0.7), label.encode(y=alt.value(0))]


def distributions(
    analysis: Analysis, measurement: Measurement, *, titled: bool = False
) -> list[alt.HConcatChart]:
    """For each panel, its histogram beside its tail. All share their bins."""
    bins = shared_bins([group.distribution for group in measurement.groups])
    found = panels(measurement)
    rows = []
    for panel in found:
        height = 260 if len(found) == 1 else 170
        frame = charts.Frame(
            measurement.measures, bins, panel.series, shared_deadline_ns(analysis, measurement), 390, height
        )
        content = {name: group.distribution for name, group in panel.groups.items()}
        row = alt.HConcatChart(hconcat=[charts.histogram(frame, content), charts.tail(frame, content)])
        name = (
            ", ".join(filter(None, (measurement.title, panel.title)))
            if titled
            else panel.title or measurement.title
        )
        title = marked_title(analysis, measurement.emulated, name)
        rows.append(row if title == measurement.title and not titled else row.properties(title=title))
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
    plots = [
        _group_over_time(
            group,
            name,
            panel.series,
            {run: timelines[run] for run in group.runs if run in timelines},
            y,
            analysis.deadline_of(group),
            span,
        )
        for panel in panels(measurement)
        for name, group in panel.groups.items()
        if _keeps_its_order(group, timelines)
    ]
    width = WIDTH if len(plots) == 1 else 390
    plots = [plot.properties(width=width, height=130) for plot in plots]
    batches = (plots[at : at + _PLOTS_ON_A_PAGE] for at in range(0, len(plots), _PLOTS_ON_A_PAGE))
    return [alt.ConcatChart(concat=batch, columns=2).resolve_scale(color="independent") for batch in batches]


def _keeps_its_order(group: Group, timelines: Mapping[TaskRun, Timeline]) -> bool:
    """Without a repeat that has samples, the plot might lack the worst spike."""
    measured = [run for run in group.runs if run.jobs.distribution.samples != 0]
    return bool(measured) and all(run in timelines for run in measured)


def _group_over_time(
    group: Group,
    name: str,
    series: Series,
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
    spikes = alt.Chart(pl.concat(parts).with_columns(series=pl.lit(name))).mark_rule(strokeWidth=1.2)
    tooltip = [alt.Tooltip("at:Q", title=title), alt.Tooltip("us:Q", title="µs", format=",")]
    layers = [
        spikes.encode(x=x, y=y, y2=alt.datum(span[0]), color=series.colour(legend=False), tooltip=tooltip)
    ]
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
