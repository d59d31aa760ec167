"""The chart forms of this section. Times are in microseconds, and each frame has a column `series`."""

import altair as alt
import polars as pl

from wcrt.builtin.io.cases import Case
from wcrt.model.units import US
from wcrt.report.charts.theme import INK, Series, time_axis


def rate_bars(rows: pl.DataFrame, unit: str, series: Series) -> alt.ConcatChart:
    """A panel for each `panel`, with a bar to `rate` and a line from `low` to `high`, on one scale."""
    scale = alt.Scale(domain=[0, 1.22 * max(rows["high"])], nice=False)
    axis = _rate_axis(unit)
    panels = []
    for (title,), panel in rows.partition_by("panel", as_dict=True).items():
        base = alt.Chart(panel).encode(y=alt.Y("series:N", sort=list(series.names), title=None))
        bars = base.mark_bar().encode(
            alt.X("rate:Q", scale=scale, axis=axis), color=series.colour(legend=False)
        )
        spans = base.mark_rule(color=INK).encode(x="low:Q", x2="high:Q")
        labels = base.mark_text(align="left", dx=4).encode(x="high:Q", text=alt.Text("rate:Q", format=",.0f"))
        layers = alt.LayerChart(layer=[bars, spans, labels], width=300, height=22 * panel.height)
        panels.append(layers.properties(title=alt.Title(str(title), fontSize=12)))
    return alt.ConcatChart(concat=panels, columns=2)


def point(case: Case, series: str, option: str, rate: str) -> dict[str, object]:
    """A row for `rate_against_tail`, from the swept option's name and the rate's."""
    return {
        "series": series,
        "step": case[option],
        "rate": case.median(rate),
        "tail": (case.distribution.percentile_ns(99) or 0) / US,
        "worst": (case.distribution.max_at_least_ns or 0) / US,
    }


def rate_against_tail(rows: pl.DataFrame, unit: str, step: str, series: Series) -> alt.HConcatChart:
    """The rate against the 99th percentile and against the worst case, with a line for each series."""
    times = (min(rows["tail"]), max(rows["worst"]))
    colour = series.colour()
    colour["legend"].values = [name for name in series.names if name in rows["series"]]
    tooltip = [alt.Tooltip("series:N"), alt.Tooltip("step:Q", title=step), alt.Tooltip("rate:Q", title=unit)]
    panels = []
    for field, title in (("tail", "99th percentile"), ("worst", "Worst case")):
        base = alt.Chart(rows).encode(
            alt.X("rate:Q", scale=alt.Scale(zero=True), axis=_rate_axis(unit)),
            _log_time(field, title, *times),
        )
        line = base.mark_line().encode(color=colour, order="step:Q", strokeDash=series.dash())
        points = base.mark_circle(size=50, opacity=1).encode(color=colour, tooltip=tooltip)
        labels = base.mark_text(dx=-6, dy=-7, align="right").encode(text="step:Q")
        panels.append(alt.LayerChart(layer=[line, points, labels], width=380, height=260))
    return alt.HConcatChart(hconcat=panels)


def boxes(rows: pl.DataFrame, title: str, series: Series) -> alt.Chart:
    """A box of `us` for each `size` and series."""
    sizes = rows["size"].unique(maintain_order=True).to_list()
    chart: alt.Chart = (
        alt.Chart(rows, width=820, height=340)
        .mark_boxplot(size=14, ticks=False, outliers={"size": 14}, median={"color": INK})
        .encode(
            alt.X("size:N", sort=sizes, axis=alt.Axis(title="Image, in pixels", labelAngle=0)),
            _log_time("us", title, min(rows["us"]), max(rows["us"])),
            color=series.colour(),
            xOffset=alt.XOffset("series:N", scale=alt.Scale(domain=list(series.names))),
        )
    )
    return chart


def _rate_axis(unit: str) -> alt.Axis:
    return alt.Axis(title=unit, labelExpr="format(datum.value, '~s')", tickCount=5)


def _log_time(field: str, title: str, least_us: float, most_us: float) -> alt.Y:
    span = (max(least_us, 0.001) / 1.5, max(most_us, 0.001) * 1.5)
    return alt.Y(
        f"{field}:Q", scale=alt.Scale(type="log", domain=span, nice=False), axis=time_axis(title, span)
    )
