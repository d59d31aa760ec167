"""How the figures were made, and the commands that make them again."""

import shlex
from collections.abc import Iterator, Sequence

from wcrt.model.group import unique
from wcrt.model.run import Run
from wcrt.model.units import format_duration
from wcrt.report.section import Section
from wcrt.report.sheet import Cell, Sheet, worst
from wcrt.report.sheets import samples_cell
from wcrt.stats.survey import Survey


def sections(survey: Survey) -> Iterator[Section]:
    studies = unique(_typed(run.study.command) for run in survey.runs if run.study)
    commands = [command for command in (*studies, survey.command) if command]
    columns = ("Run", "Worst", "Samples", "Length", "Board", "Kernel", "Made by")
    runs = Sheet("The runs", columns, [_row(survey, run) for run in survey.runs], folded=len(survey.runs) > 4)
    yield Section(
        "Method",
        [runs.without_blank_columns()],
        template="method.html",
        context={"commands": unique(commands)},
    )


def _row(survey: Survey, run: Run) -> list[Cell]:
    command = _typed(run.probe.command if run.probe and run.probe.command else run.manifest.command)
    return [
        survey.names[run],
        worst(run.headline.distribution),
        samples_cell(run.headline.distribution),
        format_duration(run.length_ns) if run.length_ns else "",
        run.manifest.host.board,
        run.manifest.host.release,
        command or run.format,
    ]


def _typed(command: Sequence[str] | str) -> str:
    return command if isinstance(command, str) else shlex.join(command)
