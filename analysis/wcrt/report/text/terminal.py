"""Tables and sentences for the terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wcrt.model.group import Group, Measurement
from wcrt.model.run import EMULATED, Finding, Severity, TaskRun
from wcrt.model.units import counted, format_duration, printable
from wcrt.report import selection
from wcrt.report.tables import remedy_trials, summaries
from wcrt.report.tables.sheet import Cell, Sheet, shown
from wcrt.report.text import answer, wording
from wcrt.stats import figures, validity
from wcrt.stats.analysis import Analysis, Contrast
from wcrt.stats.differences import config_differences, differences
from wcrt.stats.functions import function_timings

_STYLES = {
    "met": "bold green",
    "better": "green",
    "missed": "bold red",
    "worse": "red",
    "inconclusive": "bold yellow",
    Severity.INVALID: "bold red",
    Severity.DOUBT: "yellow",
    Severity.NOTE: "dim",
}
_FITTED_WIDTH, _WIDTH_IN_A_PIPE = 80, 160
_LONGEST_WORD = 30
_GAP = 2


_is_fitted = ContextVar("fitted", default=False)


@contextmanager
def _fitted() -> Iterator[None]:
    """Within this, text keeps to 80 columns even in a pipe. Elsewhere a sentence stays one line, for grep."""
    token = _is_fitted.set(True)
    try:
        yield
    finally:
        _is_fitted.reset(token)


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _FITTED_WIDTH if _is_fitted.get() else _WIDTH_IN_A_PIPE
    return console


def print_line(text: str, style: str = "", indent: int = 0) -> None:
    console = _console()
    lines = [printable(text)]
    if console.is_terminal or _is_fitted.get():
        lines = textwrap.wrap(
            lines[0], console.width - indent, break_long_words=False, break_on_hyphens=False
        )
    console.print(Text("\n".join(" " * indent + line for line in lines), style), soft_wrap=True)


def print_sheet(sheet: Sheet) -> None:
    """Words wrap to fit the terminal. Figures are never shortened: the table grows instead."""
    if not sheet.rows:
        return
    console = _console()
    cells = [[shown(cell) for cell in row] for row in sheet.rows]
    widths = _widths(sheet.headings, cells, console.width)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    for heading, is_numeric, width in zip(sheet.headings, sheet.is_numeric, widths, strict=True):
        table.add_column(
            Text(heading), justify="right" if is_numeric else "left", width=width, overflow="fold"
        )
    for row in cells:
        table.add_row(*(Text(text, _STYLES.get(text, "")) for text in row))
    print_line(sheet.title + (" (emulated time)" if sheet.emulated else ""), "bold")
    console.width = max(console.width, sum(widths) + _GAP * (len(widths) - 1))
    console.print(table)
    if sheet.note:
        print_line(sheet.note, "dim")
    print_line("")


def _widths(headings: Sequence[str], rows: Sequence[Sequence[str]], room: int) -> list[int]:
    """Start from the longest word. Spare room goes to the cells, left to right, and then to the headings."""
    columns = list(zip(headings, *rows, strict=True))
    widths = [
        min(_LONGEST_WORD, max(map(cell_len, " ".join(column).split()), default=1)) for column in columns
    ]
    for first_row in (1, 0):
        for at, column in enumerate(columns):
            spare = room - sum(widths) - _GAP * (len(widths) - 1)
            widths[at] += max(0, min(spare, max(map(cell_len, column[first_row:])) - widths[at]))
    return widths


def print_findings(findings: Iterable[tuple[Finding, str]]) -> None:
    """Each with the words that say which runs it holds for, if any."""
    for finding, runs in findings:
        print_line(
            f"{finding.severity}: {finding.message}{f' [{runs}]' if runs else ''}", _STYLES[finding.severity]
        )


def print_run(run: TaskRun) -> None:
    about = [run.manifest.workload or run.format, run.kernel, run.manifest.host.board]
    about.append(f"task {run.task}" if run.has_siblings else "")
    about.append(format_duration(run.length_ns) if run.length_ns else "")
    print_line(f"{run.path}: {', '.join(filter(None, about))}", "bold")
    if run.emulated:
        print_line(EMULATED, "yellow")
    print_findings((finding, "") for finding in validity.findings(run))
    print_line("")
    rows: list[list[Cell]] = []
    for table in (run.jobs, *(other for other in run.tables.values() if other is not run.jobs)):
        missed = summaries.misses_cell(figures.total_misses([run])) if table is run.jobs else ""
        distribution = table.distribution
        rows.append(
            [
                table.name,
                table.measures,
                *summaries.figure_cells(distribution),
                missed,
                summaries.samples_cell(distribution),
            ]
        )
    notes = [f"A miss is over the deadline of {format_duration(run.deadline_ns)}."] if run.deadline_ns else []
    notes += [
        f"Its {work.table} were not waited for; the backlog peaked at {counted(work.peak_backlog, 'record')}."
        for work in figures.deferred([run])
        if work.peak_backlog is not None
    ]
    notes += [f"{rate:,.0f} IOPS."] if (rate := figures.iops(run)) is not None else []
    title = f"Worst {run.jobs.measures}: {wording.worst_case(run.jobs.distribution)}"
    columns = ("Table", "Measures", *summaries.FIGURES, "Misses", "Samples")
    print_sheet(Sheet(title, columns, rows, " ".join(notes), run.emulated).without_blank_columns())
    group = Group((run,), "", "")
    timings = [(group, timing) for timing in function_timings([run])]
    print_sheet(summaries.functions(Measurement((group,)), timings))


@_fitted()
def print_analysis(analysis: Analysis) -> None:
    _print_doubts(analysis)
    for measurement in analysis.measurements:
        print_sheet(summaries.figures(analysis, measurement))
        if measurement in analysis.contrasts:
            print_sheet(summaries.deferred_work(measurement))
            _print_contrasts(selection.contrasts(analysis, measurement))
            differed = [one.what for one in differences(measurement)]
            differed += (
                [counted(len(config), "kernel option")] if (config := config_differences(measurement)) else []
            )
            if differed:
                print_line(f"These runs differed in: {', '.join(differed)}.", "dim")
                print_line("")
    for proof in analysis.proofs:
        for sheet in remedy_trials.sheets(proof):
            print_sheet(sheet)
        print_line(remedy_trials.sentence(proof))
        print_line("")
    _print_answers(analysis)


def _print_contrasts(contrasts: Sequence[Contrast]) -> None:
    for contrast in contrasts:
        result = contrast.comparison
        pair = f"{contrast.candidate.label} against {contrast.baseline.label}"
        print_line(f"{result.outcome.capitalize()}: {pair}. {result.reason}", _STYLES.get(result.outcome, ""))
        if ratios := [f"{name} {wording.interval(ratio)}" for name, ratio in result.ratios.items()]:
            print_line(", ".join(ratios), "dim", indent=2)
    if contrasts:
        print_line("")


def print_verdicts(analysis: Analysis) -> None:
    groups, others = analysis.judged()
    _print_doubts(analysis)
    for group in groups:
        title, *sentences = wording.verdict_lines(group, analysis.verdicts[group])
        print_line(title, _STYLES[analysis.verdicts[group].result])
        for sentence in sentences:
            print_line(sentence, indent=2)
    for group in others:
        print_line(wording.not_judged(analysis, group), "dim")


@_fitted()
def print_summary(analysis: Analysis) -> None:
    """The end of a study: its worst cases, what casts doubt on them, and the page's first screen."""
    print_line("")
    for measurement in analysis.ranked_measurements:
        print_sheet(summaries.brief(analysis, measurement))
        if measurement in selection.leading(analysis):
            _print_contrasts(selection.contrasts(analysis, measurement))
    for proof in analysis.proofs:
        print_line(remedy_trials.sentence(proof))
    _print_doubts(analysis, notes=False)
    _print_answers(analysis)


def _print_answers(analysis: Analysis) -> None:
    for one in answer.answers(analysis):
        if one.title:
            print_line(one.title, "bold underline")
        for part in one.parts:
            print_line(f"{part.question} {part.headline}.", _STYLES.get(part.result or "", "bold"))
            if part.sentences:
                print_line(" ".join(part.sentences), indent=2)
        for number, cause in enumerate(answer.causes(one.choice)):
            if not number:
                print_line("Why?", "bold")
            print_line(cause, indent=2)
        print_line("")


def _print_doubts(analysis: Analysis, *, notes: bool = True) -> None:
    if analysis.emulated:
        print_line(EMULATED, "yellow")
    is_alone = len(analysis.runs) == 1
    print_findings(
        (finding, "" if is_alone else wording.which_runs(analysis, runs))
        for finding, runs in analysis.findings.items()
        if notes or finding.severity is not Severity.NOTE
    )
    if analysis.emulated or analysis.findings:
        print_line("")
