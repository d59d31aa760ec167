"""The top of the page: what each kernel and variant did to the worst case."""

from collections import Counter
from collections.abc import Iterator, Sequence

from wcrt.model.group import Group, partition, unique
from wcrt.model.table import WAKE_UP
from wcrt.model.units import format_duration
from wcrt.report import selection
from wcrt.report.charts import side_by_side
from wcrt.report.section import Figure, Section
from wcrt.report.sections import causes
from wcrt.report.tables import remedy_trials, summaries
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis
from wcrt.stats.verdict import Result


def sections(analysis: Analysis) -> Iterator[Section]:
    measurements = analysis.ranked_measurements
    parts = [
        {
            "measurement": measurement,
            "is_grid": side_by_side.is_grid(measurement),
            "is_ranked": not selection.has_unlike_variants(measurement),
            "contrasts": selection.contrasts(analysis, measurement),
            "ranking": Figure(side_by_side.ranking(analysis, measurement), emulated=measurement.emulated),
            "figures": summaries.figures(analysis, measurement),
            "deferred": summaries.deferred_work(measurement),
            "caveat": wording.ONLY_WAKE_UP if measurement.measures == WAKE_UP else "",
        }
        for measurement in measurements
    ]
    yield Section("Worst cases", (), _headlines(analysis), "overview.html", {"parts": parts})


def _headlines(analysis: Analysis) -> list[str]:
    first, *others = analysis.ranked_measurements
    found = wording.marked(analysis, first.emulated, causes.headlines(analysis))
    for proof in analysis.proofs:
        found += wording.marked(analysis, proof.runs[0].emulated, [remedy_trials.sentence(proof)])
    if not found or len(first.groups) > 1:
        found += wording.marked(analysis, first.emulated, wording.measurement_summary(first))
    for emulated, groups in partition(analysis.decisive_groups, lambda group: group.emulated).items():
        found += wording.marked(analysis, emulated, [_deadline_summary(analysis, groups)])
    for measurement in others:
        found += wording.marked(analysis, measurement.emulated, wording.measurement_summary(measurement))
    return found


def _deadline_summary(analysis: Analysis, groups: Sequence[Group]) -> str:
    verdicts = [analysis.verdicts[group] for group in groups]
    if len(groups) == 1:
        whose = f" ({groups[0].label_with_task})" if analysis.groups != groups else ""
        told = wording.verdict_headline(verdicts[0], groups[0].measures)
        return f"{verdicts[0].result.capitalize()}{whose}. {told}"
    results = Counter(verdict.result for verdict in verdicts)
    clauses = {
        Result.MISSED: "missed it",
        Result.MET: "met it",
        Result.INCONCLUSIVE: "showed no miss, without proving that there is none",
    }
    told = "; ".join(
        f"{results[result]} of {len(verdicts)} {clause}"
        for result, clause in clauses.items()
        if results[result]
    )
    deadline_ns, *others = {verdict.deadline_ns for verdict in verdicts}
    deadline = "Each has its deadline" if others else f"The deadline is {format_duration(deadline_ns)}"
    missed = [group.runs[0] for group in groups if analysis.verdicts[group].result is Result.MISSED]
    tasks = unique(run.task for run in missed if run.has_siblings)
    return f"{deadline}: {told}." + (f" The misses were in {wording.listed(tasks)}." if tasks else "")
