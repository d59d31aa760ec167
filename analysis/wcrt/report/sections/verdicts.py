"""How sure one can be: the comparisons' intervals, and each group against its deadline."""

from collections.abc import Iterator

from wcrt.model.group import Group, League, unique
from wcrt.report import sheets, wording
from wcrt.report.section import Section
from wcrt.report.sheet import Sheet
from wcrt.stats.survey import Survey


def sections(survey: Survey) -> Iterator[Section]:
    decisive, grouped = survey.decisive_groups, survey.groups
    controls = [League((group,)) for group in decisive if group not in grouped]
    found = []
    for league in unique([*survey.ranked_leagues, *survey.leagues, *controls]):
        rows = [_row(survey, group) for group in league.groups if group in decisive]
        title = f"{league.title}, against the deadline"
        verdicts = Sheet(title, ("Runs", "Verdict", "Evidence"), rows, emulated=league.emulated)
        found += [sheet for sheet in (sheets.contrasts(survey, league), verdicts) if sheet.rows]
    if found:
        yield Section("How sure", found)


def _row(survey: Survey, group: Group) -> tuple[str, str, str]:
    verdict = survey.verdicts[group]
    headline = wording.verdict_headline(verdict, group.measures)
    details = wording.verdict_details(verdict, group.measures)
    return group.label, verdict.result.value, " ".join([headline, *details])
