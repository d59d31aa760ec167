"""The first screen: whether each deadline holds, what to ship, how sure that is, and the histograms."""

from collections.abc import Iterator

from wcrt.model.run import Severity
from wcrt.report.charts import side_by_side
from wcrt.report.section import Figure, Section
from wcrt.report.text import wording
from wcrt.report.text.answer import answers
from wcrt.stats.analysis import Analysis

_CAPTION = "A bar counts the cycles that took that long, so further left is better. Overlaps mix colours."
_MOST_DRAWN = 6


def sections(analysis: Analysis) -> Iterator[Section]:
    found = answers(analysis)
    # The worst setup's most urgent task is the one that the choice is about.
    deciding = {one.choice.worst.groups[0] for one in found}
    figures = []
    for whole in (one for one in analysis.measurements if deciding & set(one.groups)):
        drawn = side_by_side.extremes(
            whole, _MOST_DRAWN, [group for one in found for group in one.choice.first.tasks]
        )
        chart = side_by_side.histograms(analysis, drawn, titled=len(found) > 1)
        figures.append(Figure(chart, " ".join([_CAPTION, *wording.drawn_of(drawn, whole)]), whole.emulated))
    doubts = [
        (finding, wording.which_runs(analysis, runs))
        for finding, runs in analysis.findings.items()
        if finding.severity is Severity.INVALID
    ]
    yield Section("The answer", figures, template="answer.html", context={"answers": found, "doubts": doubts})
