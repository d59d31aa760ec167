"""How the figures were made, and the commands that make them again."""

from collections.abc import Iterator

from wcrt.model.group import unique
from wcrt.model.run import TaskRun
from wcrt.model.units import format_duration
from wcrt.report.section import Section
from wcrt.report.tables.sheet import Cell, Sheet, worst
from wcrt.report.tables.summaries import samples_cell
from wcrt.report.text import commands
from wcrt.stats.analysis import Analysis

_ON_THE_BOARD = (
    "Paste a command on the board, once it runs that kernel and has any program that the study copied. "
    "It makes a new run."
)


def sections(analysis: Analysis) -> Iterator[Section]:
    studies = unique(commands.of_study(run.study) for run in analysis.runs if run.study and run.study.command)
    is_of_a_study = any(run.study and run.study.command == analysis.command for run in analysis.runs)
    recipes = [
        (
            "To repeat it",
            "In the folder where it was started. It measures afresh, into a new folder.",
            studies,
        ),
        (
            "To make this page again",
            "It measures nothing.",
            [analysis.command] * (bool(analysis.command) and not is_of_a_study),
        ),
    ]
    columns = ("Run", "Worst", "Samples", "Length", "Board", "Kernel", "Made by")
    rows = [_row(analysis, run) for run in analysis.runs]
    note = _ON_THE_BOARD if any(run.manifest.command for run in analysis.runs) else ""
    runs = Sheet("The runs", columns, rows, note, folded=len(rows) > 4)
    yield Section(
        "Method", [runs.without_blank_columns()], template="method.html", context={"recipes": recipes}
    )


def _row(analysis: Analysis, run: TaskRun) -> list[Cell]:
    return [
        analysis.names[run],
        worst(run.jobs.distribution),
        samples_cell(run.jobs.distribution),
        format_duration(run.length_ns) if run.length_ns else "",
        run.manifest.host.board,
        run.manifest.host.release,
        commands.of_run(run) or run.format,
    ]
