"""The remedies' place on the page."""

from collections.abc import Iterator

from wcrt.report.section import Section
from wcrt.report.tables import remedy_trials
from wcrt.stats.analysis import Analysis


def sections(analysis: Analysis) -> Iterator[Section]:
    if analysis.proofs:
        yield Section(
            "Remedies", [sheet for proof in analysis.proofs for sheet in remedy_trials.sheets(proof)]
        )
