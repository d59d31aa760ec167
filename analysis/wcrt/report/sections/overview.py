"""What each kernel and variant did to the worst case."""

from collections.abc import Iterator

from wcrt.model.group import unique
from wcrt.model.table import WAKE_UP
from wcrt.report import selection
from wcrt.report.charts import side_by_side
from wcrt.report.section import Figure, Section
from wcrt.report.tables import remedy_trials, summaries
from wcrt.report.text import answer, wording
from wcrt.stats.analysis import Analysis
from wcrt.stats.choice import choices

_KERNELS_IN_A_ROW = 4


def sections(analysis: Analysis) -> Iterator[Section]:
    leading = selection.leading(analysis)
    measurements = unique([*leading, *analysis.ranked_measurements])
    parts = [
        {
            "measurement": measurement,
            "is_grid": all(measurement.kernels) and 1 < len(measurement.kernels) <= _KERNELS_IN_A_ROW,
            "folded": measurement not in leading,
            "is_ranked": not selection.has_unlike_variants(measurement),
            "contrasts": selection.contrasts(analysis, measurement),
            "ranking": Figure(side_by_side.ranking(analysis, measurement), emulated=measurement.emulated),
            "figures": summaries.figures(analysis, measurement),
            "deferred": summaries.deferred_work(measurement),
            "caveat": wording.ONLY_WAKE_UP if measurement.measures == WAKE_UP else "",
        }
        for measurement in measurements
    ]
    yield Section("Worst cases", (), list(_headlines(analysis)), "overview.html", {"parts": parts})


def _headlines(analysis: Analysis) -> Iterator[str]:
    for choice in choices(analysis):
        yield from wording.marked(analysis, choice.emulated, answer.causes(choice))
    for proof in analysis.proofs:
        if proof.cure or not any(
            other.cure for other in analysis.proofs if other.runs[0].path == proof.runs[0].path
        ):
            yield from wording.marked(analysis, proof.runs[0].emulated, [remedy_trials.sentence(proof)])
    for measurement in (one for one in analysis.ranked_measurements if one.measures == WAKE_UP):
        yield from wording.marked(analysis, measurement.emulated, wording.measurement_summary(measurement))
