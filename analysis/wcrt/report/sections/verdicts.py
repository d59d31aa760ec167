"""How sure one can be: the comparisons' intervals, and each group against its deadline."""

from collections.abc import Iterator
from dataclasses import replace

from wcrt.model.group import Group, unique
from wcrt.report import selection
from wcrt.report.section import Section
from wcrt.report.tables import summaries
from wcrt.report.tables.sheet import Sheet
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis


def sections(analysis: Analysis) -> Iterator[Section]:
    decisive, found = analysis.decisive_groups, []
    leading = selection.leading(analysis)
    for measurement in unique([*leading, *analysis.ranked_measurements, *analysis.measurements]):
        rows = [_row(analysis, group) for group in measurement.groups if group in decisive]
        title = f"{measurement.title}, against the deadline"
        verdicts = Sheet(title, ("Runs", "Verdict", "Evidence"), rows, emulated=measurement.emulated)
        sheets = (sheet for sheet in (summaries.contrasts(analysis, measurement), verdicts) if sheet.rows)
        found += [
            replace(sheet, folded=measurement.runs[0].has_siblings and measurement not in leading)
            for sheet in sheets
        ]
    if found:
        yield Section("How sure", found)


def _row(analysis: Analysis, group: Group) -> tuple[str, str, str]:
    verdict = analysis.verdicts[group]
    headline = wording.verdict_headline(verdict, group.measures)
    details = wording.verdict_details(verdict, group.measures)
    return group.label, verdict.result.value, " ".join([headline, *details])
