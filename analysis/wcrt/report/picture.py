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
    leagues = survey.ranked_leagues
    rows: list[theme.AnyChart] = list(league_charts.distributions(survey, leagues[0]))
    if len(rows) > 1 or len(survey.runs) > len(leagues[0].groups):
        rankings = [league_charts.ranking(survey, league) for league in leagues]
        rows = [*rankings, *rows] if len(rows) <= _PANELS else list(rankings)
    warnings = [
        f"Invalid ({wording.which_runs(survey, runs)}): {finding.message}"
        for finding, runs in survey.findings.items()
        if finding.severity is Severity.INVALID
    ]
    if len(warnings) > _WARNINGS:
        warnings[_WARNINGS:] = [f"{len(warnings) - _WARNINGS} more such findings are in the HTML report."]
    title = alt.Title(page.title(survey), subtitle=[page.subtitle(survey), *warnings], fontSize=18, offset=14)
    own_legends = alt.ScaleResolveMap(color="independent", shape="independent", strokeDash="independent")
    return alt.ConcatChart(
        concat=rows, columns=1, align="none", title=title, padding=16, resolve=alt.Resolve(scale=own_legends)
    )
