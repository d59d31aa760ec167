"""Charts of distributions, for any section to use. Each takes distributions by the name of their series."""

from collections.abc import Mapping
from dataclasses import dataclass

import altair as alt
import numpy as np
import polars as pl

from wcrt.model.distribution import Distribution
from wcrt.model.units import US, format_duration
from wcrt.report.charts.binning import Bins, exceedance
from wcrt.report.charts.theme import ALARM, INK, MUTED, Series, capitalised, haloed, log_ticks, time_axis
from wcrt.report.text.wording import worst_case

_FLOOR = 0.5
"""A log axis has no zero, and a bar from 1 to 1 has no height: a lone outlier stands on this."""
_LABEL_HEIGHT = 13
_SHARE_LABEL = (
    "datum.value >= 1 ? 'all' : '1 in ' + format(1 / datum.value, datum.value > 1e-4 ? ',.0f' : '~s')"
)


@dataclass(frozen=True)
class Frame:
    """What the charts of one comparison share, so that they can be read against each other."""

    measures: str
    bins: Bins
    series: Series
    deadline_ns: int | None = None
    width: int = 400
    height: int = 190

    def x(self, field: str = "us") -> alt.X:
        span = self.bins.range_us
        scale = alt.Scale(type="log" if self.bins.is_log else "linear", domain=span, nice=False, clamp=True)
        axis = time_axis(capitalised(self.measures), span if self.bins.is_log else None)
        return alt.X(f"{field}:Q", scale=scale, axis=axis)

    def deadline(self) -> list[alt.Chart]:
        low, high = self.bins.range_us
        if self.deadline_ns is None or not low <= self.deadline_ns / US <= high:
            return []
        at = alt.Chart(pl.DataFrame({"us": [self.deadline_ns / US]})).encode(x=self.x())
        label = at.mark_text(text="deadline", color=ALARM, baseline="bottom", dy=-2).encode(y=alt.value(0))
        return [at.mark_rule(color=ALARM, strokeDash=[4, 3]), label]


def histogram(
    frame: Frame, distributions: Mapping[str, Distribution], *, untrusted_below_ns: int | None = None
) -> alt.LayerChart:
    """Overlaid, on a log count axis, with each maximum marked."""
    bars = pl.concat([_bars(frame.bins, name, one) for name, one in distributions.items()])
    under_labels = max(0.4, 1 - (_LABEL_HEIGHT * len(distributions) + 6) / frame.height)
    top = _FLOOR * (max([10.0, *bars["count"]]) / _FLOOR) ** (1 / under_labels)
    axis = alt.Axis(title="Samples", values=[t for t in log_ticks(1, top, 6) if t >= 1], format="~s")
    y = alt.Y("count:Q", scale=alt.Scale(type="log", domain=[_FLOOR, top], nice=False), axis=axis)
    base = alt.Chart(bars).encode(
        x=frame.x(), x2="to_us:Q", y=y, y2=alt.datum(_FLOOR), color=frame.series.colour()
    )
    tooltip = [
        alt.Tooltip("series:N", title="Runs"),
        alt.Tooltip("span:N", title="Time"),
        alt.Tooltip("count:Q", title="Samples", format=","),
    ]
    layers = [
        base.transform_filter("!datum.overflow").mark_rect(opacity=0.62).encode(tooltip=tooltip),
        base.transform_filter("datum.overflow").mark_rect(opacity=0.15).encode(tooltip=tooltip),
        *_untrusted(frame, untrusted_below_ns),
        *frame.deadline(),
        *_maxima(frame, distributions),
    ]
    return alt.LayerChart(layer=layers, width=frame.width, height=frame.height)


def tail(frame: Frame, distributions: Mapping[str, Distribution]) -> alt.LayerChart:
    """The exceedance curve: how often a time is reached."""
    curves, ends = [], []
    for name, one in distributions.items():
        times, shares = exceedance(one)
        curves.append(
            pl.DataFrame({"us": times / US, "share": pl.Series(shares).round_sig_figs(4)}).with_columns(
                series=pl.lit(name)
            )
        )
        if one.max_at_least_ns is not None and (samples := one.samples or one.binned):
            share = (
                curves[-1]["share"][-1] if len(times) and times[-1] >= one.max_at_least_ns else 1 / samples
            )
            ends.append((name, one.max_at_least_ns / US, float(share), worst_case(one)))
    points = pl.DataFrame(
        ends, {"series": pl.String, "us": pl.Float64, "share": pl.Float64, "worst": pl.String}, orient="row"
    )
    floor = min([0.1, *points["share"]]) / 2
    decades = [10.0**-power for power in range(int(-np.log10(floor)) + 1)]
    axis = alt.Axis(title="Samples that took this long", values=decades, labelExpr=_SHARE_LABEL)
    y = alt.Y("share:Q", scale=alt.Scale(type="log", domain=[floor, 1], nice=False), axis=axis)
    colour = frame.series.colour()
    along = [
        alt.Tooltip("series:N", title="Runs"),
        alt.Tooltip("us:Q", title="µs"),
        alt.Tooltip("share:Q", title="Share that took this long"),
    ]
    lines = alt.Chart(pl.concat(curves)).mark_line(interpolate="step-before", strokeWidth=2)
    marks = alt.Chart(points).mark_point(filled=True, size=70, opacity=1)
    layers = [
        lines.encode(x=frame.x(), y=y, color=colour, strokeDash=frame.series.dash(), tooltip=along),
        marks.encode(
            x=frame.x(),
            y=y,
            color=colour,
            shape=frame.series.shape(),
            tooltip=[along[0], alt.Tooltip("worst:N", title="Worst")],
        ),
        *frame.deadline(),
    ]
    return alt.LayerChart(layer=layers, width=frame.width, height=frame.height)


def _bars(bins: Bins, name: str, distribution: Distribution) -> pl.DataFrame:
    counts = bins.counts(distribution)
    rows = [(bins.edges_ns[at], bins.edges_ns[at + 1], counts[at], False) for at in np.flatnonzero(counts)]
    if distribution.overflows:
        end = max(distribution.max_at_least_ns or 0, distribution.overflow_from_ns)
        rows.append((distribution.overflow_from_ns, end, distribution.overflows, True))
    return pl.DataFrame(
        [
            (
                name,
                low / US,
                high / US,
                float(count),
                f"{format_duration(low)} to {format_duration(high)}",
                overflow,
            )
            for low, high, count, overflow in rows
        ],
        {
            "series": pl.String,
            "us": pl.Float64,
            "to_us": pl.Float64,
            "count": pl.Float64,
            "span": pl.String,
            "overflow": pl.Boolean,
        },
        orient="row",
    )


def _maxima(frame: Frame, distributions: Mapping[str, Distribution]) -> list[alt.Chart]:
    """A line at each maximum. The highest has the top label, so that no line crosses a label to its left."""
    known = [
        (one.max_at_least_ns, name, one)
        for name, one in distributions.items()
        if one.max_at_least_ns is not None
    ]
    low, high = np.log(frame.bins.range_us) if frame.bins.is_log else frame.bins.range_us
    rows = []
    for row, (ns, name, one) in enumerate(sorted(known, key=lambda entry: -entry[0])):
        place = np.log(max(ns, 1) / US) if frame.bins.is_log else ns / US
        text = f"max {worst_case(one)}".replace("at most", "≤")
        text += f" ({one.overflows:,} overflowed)" if one.overflows else ""
        side = -1 if (place - low) / (high - low) > 0.45 else 1
        rows.append({"series": name, "us": ns / US, "text": text, "y": _LABEL_HEIGHT * row + 8, "side": side})
    if not rows:
        return []
    at = alt.Chart(pl.DataFrame(rows)).encode(x=frame.x(), y=alt.value(alt.expr("datum.y")))
    colour, align = frame.series.colour(), alt.expr("datum.side < 0 ? 'right' : 'left'")
    tooltip = [alt.Tooltip("series:N", title="Runs"), alt.Tooltip("text:N", title="Worst")]
    return [
        at.mark_rule(strokeWidth=1).encode(
            y2=alt.value("height"), color=colour, strokeDash=frame.series.dash()
        ),
        at.mark_point(filled=True, size=50, opacity=1).encode(
            color=colour, shape=frame.series.shape(), tooltip=tooltip
        ),
        *haloed(at.mark_text(align=align, dx=alt.expr("7 * datum.side"), color=INK).encode(text="text:N")),
    ]


def _untrusted(frame: Frame, below_ns: int | None) -> list[alt.Chart]:
    low, high = frame.bins.range_us
    if below_ns is None or below_ns / US <= low:
        return []
    span = pl.DataFrame({"us": [low], "to_us": [min(high, below_ns / US)]})
    return [alt.Chart(span).mark_rect(color=MUTED, opacity=0.16).encode(x=frame.x(), x2="to_us:Q")]
