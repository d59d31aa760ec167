"""What makes the runs doubtful, and all that differed between them."""

from collections.abc import Iterator

from wcrt.model.group import Measurement, partition
from wcrt.model.run import Severity
from wcrt.report import selection
from wcrt.report.section import Block, Section
from wcrt.report.tables import summaries
from wcrt.report.tables.sheet import Sheet
from wcrt.stats.analysis import Analysis
from wcrt.stats.differences import config_differences, differences

_CONFIG_LINES = 400


def sections(analysis: Analysis) -> Iterator[Section]:
    blocks: list[Block] = []
    if all(finding.severity is Severity.NOTE for finding in analysis.findings):
        blocks.append("Nothing that was recorded casts doubt on these runs.")
    blocks.append(summaries.findings(analysis))
    for measurement in selection.leading(analysis):
        blocks.append(
            summaries.differences(
                f"{measurement.title}, what differed", differences(measurement), measurement
            )
        )
    # Of the measurements that ran on the same kernels, as those of a study do, the first stands for all.
    firsts = [measurement for measurement, *_ in partition(analysis.measurements, _kernels).values()]
    blocks += [_config_sheet(measurement, named=len(firsts) > 1) for measurement in firsts]
    yield Section("Validity", blocks)


def _kernels(measurement: Measurement) -> frozenset[tuple[str, str]]:
    return frozenset((run.kernel, run.system.get("before/config", "")) for run in measurement.runs)


def _config_sheet(measurement: Measurement, *, named: bool) -> Sheet:
    config = config_differences(measurement)
    subject = f"{measurement.title}, kernel options" if named else "Kernel options"
    shown = f", the first {_CONFIG_LINES} shown" if len(config) > _CONFIG_LINES else ""
    title = f"{subject} that differed: {len(config):,}{shown}"
    return summaries.differences(title, config[:_CONFIG_LINES], measurement, folded=True)
