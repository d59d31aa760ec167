"""How the figures were made, and the commands that make them again."""

import shlex
from collections.abc import Iterator, Sequence

from wcrt.model.group import unique
from wcrt.model.run import TaskRun
from wcrt.model.units import format_duration
from wcrt.report.section import Section
from wcrt.report.tables.sheet import Cell, Sheet, worst
from wcrt.report.tables.summaries import samples_cell
from wcrt.stats.analysis import Analysis


def sections(analysis: Analysis) -> Iterator[Section]:
    studies = unique(_typed(run.study.command) for run in analysis.runs if run.study)
    commands = [command for command in (*studies, analysis.command) if command]
    columns = ("Run", "Worst", "Samples", "Length", "Board", "Kernel", "Made by")
    runs = Sheet(
        "The runs", columns, [_row(analysis, run) for run in analysis.runs], folded=len(analysis.runs) > 4
    )
    yield Section(
        "Method",
        [runs.without_blank_columns()],
        template="method.html",
        context={"commands": unique(commands)},
    )


def _row(analysis: Analysis, run: TaskRun) -> list[Cell]:
    command = _typed(run.probe.command if run.probe and run.probe.command else run.manifest.command)
    return [
        analysis.names[run],
        worst(run.jobs.distribution),
        samples_cell(run.jobs.distribution),
        format_duration(run.length_ns) if run.length_ns else "",
        run.manifest.host.board,
        run.manifest.host.release,
        command or run.format,
    ]


def _typed(command: Sequence[str] | str) -> str:
    return command if isinstance(command, str) else shlex.join(command)
