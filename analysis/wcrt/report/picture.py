"""The report's main charts as one PNG, SVG or PDF."""

import altair as alt
import vl_convert

from wcrt.model.run import Severity
from wcrt.report import league_charts, page, theme, wording
from wcrt.stats.survey import Survey

_PANELS = 4
_WARNINGS = 3


@theme.unchecked()
def render(survey: Survey, suffix: str) -> bytes:
    spec = theme.spec(_chart(survey), emulated=survey.emulated)
    if suffix == ".png":
        return vl_convert.vegalite_to_png(spec, scale=2)
    return vl_convert.vegalite_to_pdf(spec) if suffix == ".pdf" else vl_convert.vegalite_to_svg(spec).encode()


def _chart(survey: Survey) -> alt.ConcatChart:
    subjects = page.subjects(survey)
    drawn = [league for league in subjects if len(league_charts.panels(league)) <= _PANELS]
    rows: list[theme.AnyChart] = [
        row
        for league in drawn
        for row in league_charts.distributions(survey, league, titled=len(subjects) > 1)
    ]
    if len(rows) != len(subjects) or len(survey.runs) > sum(len(league.groups) for league in drawn):
        rows[:0] = [league_charts.ranking(survey, league) for league in survey.ranked_leagues]
    shown = {run for league in survey.ranked_leagues for run in league.runs}
    warnings = [
        f"Invalid ({wording.which_runs(survey, runs)}): {finding.message}"
        for finding, runs in survey.findings.items()
        if finding.severity is Severity.INVALID
    ]
    if len(warnings) > _WARNINGS:
        warnings[_WARNINGS:] = [f"{len(warnings) - _WARNINGS} more such findings are in the HTML report."]
    if any(
        finding.kind == "function-probes" and shown & set(runs) for finding, runs in survey.findings.items()
    ):
        warnings.append("Function probes slowed the probed runs: their times include the probes' cost.")
    title = alt.Title(page.title(survey), subtitle=[page.subtitle(survey), *warnings], fontSize=18, offset=14)
    own_legends = alt.ScaleResolveMap(color="independent", shape="independent", strokeDash="independent")
    return alt.ConcatChart(
        concat=rows, columns=1, align="none", title=title, padding=16, resolve=alt.Resolve(scale=own_legends)
    )
