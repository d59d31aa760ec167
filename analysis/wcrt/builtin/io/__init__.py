"""When io_uring helps and when it hurts. Any such runs get the charts; the study `io` adds the claims."""

from collections.abc import Iterator
from dataclasses import replace

from wcrt.builtin.claims import claim_sheets, judge_all, tally
from wcrt.builtin.io import claims, echo, images, storage
from wcrt.builtin.io.cases import Evidence, gather
from wcrt.report.section import Block, Section
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis


def sections(analysis: Analysis) -> Iterator[Section]:
    for evidence in gather(analysis):
        found = [_claims(evidence)] if "io" in evidence.studies else []
        found += [section for topic in (storage, images, echo) for section in topic.sections(evidence)]
        for section in found:
            yield replace(
                section, headlines=wording.marked(analysis, evidence.emulated, section.headlines), leads=True
            )


def _claims(evidence: Evidence) -> Section:
    judged = judge_all(claims.CLAIMS, evidence)
    table, rules = claim_sheets("Claim by claim", "Published", judged, emulated=evidence.emulated)
    table = replace(table, note=" ".join(claims.choices(evidence)))
    blocks: list[Block] = [claims.SOURCES, table, rules, claims.SPDK]
    headline = evidence.titled(f"Of the published claims on io_uring, {tally(judged)}")
    return Section(evidence.titled("Published claims on io_uring"), blocks, [f"{headline}."])
