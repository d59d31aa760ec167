"""The top of the page: what each kernel and variant did to the worst case."""

from collections import Counter
from collections.abc import Iterator

from wcrt.model.group import League
from wcrt.model.table import WAKE_UP
from wcrt.model.units import format_duration
from wcrt.report import league_charts, remedies, sheets, wording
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
            "contrasts": survey.contrasts[league],
            "ranking": Figure(league_charts.ranking(survey, league), emulated=league.emulated),
            "figures": sheets.figures(survey, league),
            "deferred": sheets.deferred_work(league),
            "caveat": wording.ONLY_WAKE_UP if league.measures == WAKE_UP else "",
        }
        for league in leagues
    ]
    headlines = [*causes.headlines(survey), *map(remedies.sentence, survey.proofs)]
    if not headlines or len(leagues[0].groups) > 1:
        headlines += wording.league_summary(leagues[0])
    headlines += _deadline_summary(survey, leagues[0])
    headlines += [sentence for league in leagues[1:] for sentence in wording.league_summary(league)]
    yield Section("Worst cases", headlines=headlines, template="overview.html", context={"parts": parts})


def _deadline_summary(survey: Survey, league: League) -> Iterator[str]:
    verdicts = [survey.verdicts[group] for group in league.groups if group in survey.verdicts]
    if len(league.groups) == 1 and verdicts:
        yield f"{verdicts[0].result.capitalize()}. {wording.verdict_headline(verdicts[0], league.measures)}"
    elif verdicts:
        deadline_ns = league_charts.shared_deadline_ns(survey, league)
        results = Counter(verdict.result for verdict in verdicts)
        clauses = {
            Result.MET: "met it",
            Result.MISSED: "missed it",
            Result.INCONCLUSIVE: "showed no miss, without proving that there is none",
        }
        told = "; ".join(
            f"{results[result]} of {len(verdicts)} {clause}"
            for result, clause in clauses.items()
            if results[result]
        )
        deadline = (
            f"The deadline is {format_duration(deadline_ns)}" if deadline_ns else "Each has its deadline"
        )
        yield f"{deadline}: {told}."
