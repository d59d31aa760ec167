"""How sure one can be: the comparisons' intervals, and each group against its deadline."""

from collections.abc import Iterator

from wcrt.report import sheets, wording
from wcrt.report.section import Block, Section
from wcrt.report.sheet import Sheet
from wcrt.stats.survey import Survey


def sections(survey: Survey) -> Iterator[Section]:
    blocks: list[Block] = []
    for league in survey.ranked_leagues:
        rows = [
            [
                group.label,
                verdict.result.value,
                " ".join(
                    [
                        wording.verdict_headline(verdict, group.measures),
                        *wording.verdict_details(verdict, group.measures),
                    ]
                ),
            ]
            for group in league.groups
            if (verdict := survey.verdicts.get(group))
        ]
        title = f"{league.title}, against the deadline"
        verdicts = Sheet(title, ("Runs", "Verdict", "Evidence"), rows, emulated=league.emulated)
        blocks += [sheet for sheet in (sheets.contrasts(survey, league), verdicts) if sheet.rows]
    if blocks:
        yield Section("How sure", blocks)
