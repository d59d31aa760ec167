"""What makes the runs doubtful, and all that differed between them."""

from collections.abc import Iterator

from wcrt.model.run import Severity
from wcrt.report import sheets
from wcrt.report.section import Block, Section
from wcrt.stats.differences import config_differences, differences
from wcrt.stats.survey import Survey

_CONFIG_LINES = 400


def sections(survey: Survey) -> Iterator[Section]:
    blocks: list[Block] = []
    if all(finding.severity is Severity.NOTE for finding in survey.findings):
        blocks.append("Nothing that was recorded casts doubt on these runs.")
    blocks.append(sheets.findings(survey))
    for league in survey.ranked_leagues:
        blocks.append(sheets.differences(f"{league.title}, what differed", differences(league), league))
    # Every league of a study ran on the same kernels, so the first stands for all.
    config = config_differences(survey.leagues[0])
    shown = f", the first {_CONFIG_LINES} shown" if len(config) > _CONFIG_LINES else ""
    title = f"Kernel options that differed: {len(config):,}{shown}"
    blocks.append(sheets.differences(title, config[:_CONFIG_LINES], survey.leagues[0], folded=True))
    yield Section("Validity", blocks)
