"""What makes the runs doubtful, and all that differed between them."""

from collections.abc import Iterator

from wcrt.model.group import League, partition
from wcrt.model.run import Severity
from wcrt.report import sheets
from wcrt.report.section import Block, Section
from wcrt.report.sheet import Sheet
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
    # Of the leagues that ran on the same kernels, as those of a study do, the first stands for all.
    firsts = [league for league, *_ in partition(survey.leagues, _kernels).values()]
    blocks += [_config_sheet(league, named=len(firsts) > 1) for league in firsts]
    yield Section("Validity", blocks)


def _kernels(league: League) -> frozenset[tuple[str, str]]:
    return frozenset((run.kernel, run.system.get("before/config", "")) for run in league.runs)


def _config_sheet(league: League, *, named: bool) -> Sheet:
    config = config_differences(league)
    subject = f"{league.title}, kernel options" if named else "Kernel options"
    shown = f", the first {_CONFIG_LINES} shown" if len(config) > _CONFIG_LINES else ""
    title = f"{subject} that differed: {len(config):,}{shown}"
    return sheets.differences(title, config[:_CONFIG_LINES], league, folded=True)
