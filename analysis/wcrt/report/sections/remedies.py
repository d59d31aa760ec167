"""The remedies' place on the page."""

from collections.abc import Iterator

from wcrt.report import remedies
from wcrt.report.section import Section
from wcrt.stats.survey import Survey


def sections(survey: Survey) -> Iterator[Section]:
    if survey.proofs:
        yield Section("Remedies", [sheet for proof in survey.proofs for sheet in remedies.sheets(proof)])
