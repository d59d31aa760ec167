"""The top of the page: what each kernel and variant did to the worst case."""

from collections import Counter
from collections.abc import Iterator, Sequence

from wcrt.model.group import Group, partition
from wcrt.model.table import WAKE_UP
from wcrt.model.units import format_duration
from wcrt.report import league_charts, likeness, remedies, sheets, wording
from wcrt.report.section import Figure, Section
from wcrt.report.sections import causes
from wcrt.stats.survey import Survey
from wcrt.stats.verdict import Result


def sections(survey: Survey) -> Iterator[Section]:
    leagues = survey.ranked_leagues
    parts = [
        {
            "league": league,
            "is_grid": league_charts.is_grid(league),
            "is_ranked": not likeness.has_unlike_variants(league),
            "contrasts": likeness.contrasts(survey, league),
            "ranking": Figure(league_charts.ranking(survey, league), emulated=league.emulated),
            "figures": sheets.figures(survey, league),
            "deferred": sheets.deferred_work(league),
            "caveat": wording.ONLY_WAKE_UP if league.measures == WAKE_UP else "",
        }
        for league in leagues
    ]
    yield Section("Worst cases", (), _headlines(survey), "overview.html", {"parts": parts})


def _headlines(survey: Survey) -> list[str]:
    first, *others = survey.ranked_leagues
    found = wording.marked(survey, first.emulated, causes.headlines(survey))
    for proof in survey.proofs:
        found += wording.marked(survey, proof.runs[0].emulated, [remedies.sentence(proof)])
    if not found or len(first.groups) > 1:
        found += wording.marked(survey, first.emulated, wording.league_summary(first))
    for emulated, groups in partition(survey.decisive_groups, lambda group: group.emulated).items():
        found += wording.marked(survey, emulated, [_deadline_summary(survey, groups)])
    for league in others:
        found += wording.marked(survey, league.emulated, wording.league_summary(league))
    return found


def _deadline_summary(survey: Survey, groups: Sequence[Group]) -> str:
    verdicts = [survey.verdicts[group] for group in groups]
    if len(groups) == 1:
        whose = f" ({groups[0].label})" if survey.groups != groups else ""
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
    return f"{deadline}: {told}."
