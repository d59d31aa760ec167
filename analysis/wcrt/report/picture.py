"""The report's main charts as one PNG, SVG or PDF."""

import altair as alt
import vl_convert

from wcrt.model.run import Severity
from wcrt.report import page
from wcrt.report.charts import side_by_side, theme
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis

_PANELS = 4
_WARNINGS = 3


@theme.unchecked()
def render(analysis: Analysis, suffix: str) -> bytes:
    spec = theme.spec(chart(analysis), emulated=analysis.emulated)
    if suffix == ".png":
        return vl_convert.vegalite_to_png(spec, scale=2)
    return vl_convert.vegalite_to_pdf(spec) if suffix == ".pdf" else vl_convert.vegalite_to_svg(spec).encode()


def chart(analysis: Analysis) -> alt.ConcatChart:
    subjects = page.subjects(analysis)
    drawn = [
        measurement for measurement in subjects if len(side_by_side.panels(analysis, measurement)) <= _PANELS
    ]
    rows: list[theme.AnyChart] = [
        row
        for measurement in drawn
        for row in side_by_side.distributions(analysis, measurement, titled=len(subjects) > 1)
    ]
    if len(rows) != len(subjects) or len(analysis.runs) > sum(
        len(measurement.groups) for measurement in drawn
    ):
        rows[:0] = [
            side_by_side.ranking(analysis, measurement) for measurement in analysis.ranked_measurements
        ]
    shown = {run for measurement in analysis.ranked_measurements for run in measurement.runs}
    warnings = [
        f"Invalid ({wording.which_runs(analysis, runs)}): {finding.message}"
        for finding, runs in analysis.findings.items()
        if finding.severity is Severity.INVALID
    ]
    if len(warnings) > _WARNINGS:
        warnings[_WARNINGS:] = [f"{len(warnings) - _WARNINGS} more such findings are in the HTML report."]
    if any(
        finding.kind == "function-probes" and shown & set(runs) for finding, runs in analysis.findings.items()
    ):
        warnings.append("Function probes slowed the probed runs: their times include the probes' cost.")
    title = alt.Title(
        page.title(analysis), subtitle=[page.subtitle(analysis), *warnings], fontSize=18, offset=14
    )
    return alt.ConcatChart(
        concat=rows, columns=1, align="none", title=title, padding=16, resolve=theme.OWN_LEGENDS
    )
