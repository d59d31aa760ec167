"""One figure for a paper, at the width that it will be printed in. A unit of the chart is a point."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import vl_convert

from wcrt.model.errors import WcrtError
from wcrt.model.group import Measurement
from wcrt.report.charts import distributions, side_by_side, theme
from wcrt.stats.analysis import Analysis
from wcrt.stats.timeline import timeline

_POINTS_IN = {"mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72.0, "pt": 1.0}
_NARROWEST_MM, _WIDEST_MM = 50, 1000
_TEXT_PT = 8
_LETTER_PT = 0.56 * _TEXT_PT
_PIXELS_PER_INCH = 600
_MOST_PLOTS, _BINS = 12, 80
_ROOM_FOR_A_COLUMN_PT = 200

Spec = dict[str, Any]


@dataclass(frozen=True)
class Looks:
    kind: str = "histogram"
    width: str = "85mm"
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    remarks: Sequence[str] = ()
    """What a reader must not miss. They stand under the title."""

    @property
    def width_pt(self) -> float:
        given = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?(mm|cm|in|pt)", self.width.strip().lower())
        points = float(given[1]) * _POINTS_IN[given[2]] if given else 0
        if not _NARROWEST_MM <= round(points / _POINTS_IN["mm"]) <= _WIDEST_MM:
            raise WcrtError(
                f"--width cannot be {self.width!r}: give {_NARROWEST_MM}mm to {_WIDEST_MM}mm (or cm, in, pt)"
            )
        return points


@theme.unchecked()
def render(subjects: Sequence[tuple[str, Analysis, Measurement]], looks: Looks, suffix: str) -> bytes:
    """Each subject has a name, if there are several."""
    width_pt = looks.width_pt
    plots = [
        plot.properties(title=", ".join(filter(None, (name, title))))
        for name, analysis, measurement in subjects
        for title, plot in _plots(analysis, measurement, looks.kind, subjects)
    ]
    if len(plots) > _MOST_PLOTS:
        raise WcrtError(
            f"that would be {len(plots)} plots, and a figure takes {_MOST_PLOTS}: choose with --variant"
        )
    columns = 1 if looks.kind == "worst" else max(1, min(len(plots), int(width_pt // _ROOM_FOR_A_COLUMN_PT)))
    is_one_legend = len({str(_legend(plot)) for plot in plots}) == 1
    chart = alt.ConcatChart(
        concat=plots, columns=columns, resolve=alt.Undefined if is_one_legend else theme.OWN_LEGENDS
    )
    chart.title = alt.TitleParams(
        looks.title or list(looks.remarks[:1]), subtitle=list(looks.remarks[not looks.title :])
    )
    spec = theme.spec(chart, emulated=any(measurement.emulated for *_, measurement in subjects))
    spec = _for_print(spec, looks, width_pt / columns)
    if (title := spec.pop("title"))["text"]:
        spec["title"] = _heading(title, looks, width_pt)
    picture = _fitted(spec, width_pt, columns)
    if suffix == ".png":
        return vl_convert.svg_to_png(picture, ppi=_PIXELS_PER_INCH)
    if suffix == ".pdf":
        return vl_convert.svg_to_pdf(picture)
    return re.sub(
        r'width="([\d.]+)" height="([\d.]+)"', r'width="\1pt" height="\2pt"', picture, count=1
    ).encode()


def _plots(
    analysis: Analysis,
    measurement: Measurement,
    kind: str,
    subjects: Sequence[tuple[str, Analysis, Measurement]],
) -> list[tuple[str, Any]]:
    if kind == "worst":
        return [("", side_by_side.ranking(analysis, measurement))]
    if kind == "time":
        timelines = {run: line for run in measurement.runs if (line := timeline(run.jobs, run.began_ns))}
        charts = side_by_side.over_time(analysis, measurement, timelines)
        if sum(len(chart.concat) for chart in charts) < len(measurement.groups):
            raise WcrtError(
                "some of these runs do not keep the order of their samples: choose another --kind"
            )
        return [(plot.title.text, plot.properties(height=80)) for chart in charts for plot in chart.concat]
    draw = distributions.tail if kind == "tail" else distributions.histogram
    beside = [group.distribution for *_, other in subjects for group in other.groups]
    found = side_by_side.plots(analysis, measurement, draw, 0, 95, beside, _BINS)
    return [(title * (len(measurement.variants) > 1), plot) for title, plot in found]


def _legend(plot: alt.LayerChart) -> object:
    colour = plot.layer[0].encoding.color
    return colour is not alt.Undefined and colour.to_dict().get("scale")


def _nodes(value: Any) -> Iterator[Spec]:
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _nodes(item)


def _lines(text: str | Sequence[str], room_pt: float) -> list[str]:
    paragraphs = [text] if isinstance(text, str) else text
    return [line for one in paragraphs for line in textwrap.wrap(one, int(room_pt / _LETTER_PT))]


def _heading(title: Spec, looks: Looks, width_pt: float) -> Spec:
    text = _lines(title["text"], width_pt * 0.92)
    plain = {} if looks.title else {"fontWeight": "normal", "color": theme.MUTED}
    below = _lines(title.pop("subtitle", []), width_pt)
    return title | plain | {"text": text} | ({"subtitle": below} if below else {})


def _for_print(spec: Spec, looks: Looks, room_pt: float) -> Spec:
    spec["config"] = {
        key: dict(part) if isinstance(part, dict) else part for key, part in spec["config"].items()
    }
    for node in _nodes([value for key, value in spec.items() if key != "datasets"]):
        node.update({key: _TEXT_PT for key in node if key.lower().endswith("fontsize")})
        for channel, label in (("x", looks.x_label), ("y", looks.y_label)):
            if isinstance(encoded := node.get(channel), dict) and encoded.get("axis"):
                axis = encoded["axis"]
                axis["title"] = _lines(label or axis["title"], room_pt - 50 if channel == "x" else 95)
                axis["titlePadding"] = 4 + 4 * (channel == "y") * (len(axis["title"]) - 1)
    names = [
        name
        for node in _nodes(spec["concat"])
        if node.get("field") == "series"
        for name in node.get("scale", {}).get("domain", ())
    ]
    longest_pt = max(map(len, names), default=0) * _LETTER_PT + 30
    spec["config"]["legend"] |= {
        "columns": max(1, int((room_pt - 50) // longest_pt)),
        "labelLimit": room_pt - 70,
        "offset": 4,
        "symbolSize": 40,
    }
    spec["config"] |= {"padding": 2, "concat": {"spacing": 8}}
    spec["config"]["title"]["offset"] = 4
    for plot in spec["concat"]:
        if title := plot.pop("title"):
            plot["title"] = {"text": _lines(title, room_pt - 60)}
        plot["width"] = room_pt - 50
    return spec


def _fitted(spec: Spec, width_pt: float, columns: int) -> str:
    """Axes take what room they need, so the plots are narrowed until the whole has the width."""
    for _ in range(4):
        picture = vl_convert.vegalite_to_svg(spec)
        size = re.search(r'width="([\d.]+)" height="([\d.]+)" viewBox="[^"]*"', picture)
        assert size
        if 0 <= (spare := width_pt - float(size[1])) < 2 * columns:
            break
        for plot in spec["concat"]:
            plot["width"] += (spare - 0.5) // columns
    if not size or spare < 0:
        raise WcrtError("the figure's words do not fit that width: shorten its labels, or raise --width")
    exact = f'width="{width_pt:.2f}" height="{size[2]}" viewBox="0 0 {width_pt:.2f} {size[2]}"'
    return picture.replace(size[0], exact, 1).replace(f'<rect width="{size[1]}"', '<rect width="100%"', 1)
