"""wcrt compare"""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from wcrt.cli.options import (
    AsJson,
    Column,
    Deadline,
    Decimal,
    Exit,
    Labels,
    Length,
    Overwrite,
    Paths,
    Unit,
    print_json,
    read_runs,
)
from wcrt.model.errors import WcrtError
from wcrt.model.units import parse_duration, printable

_GATE = "Regression gate"


def compare(
    paths: Paths,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write a .html page, a .png, .svg or .pdf, or .csv, .json or .md tables.",
        ),
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    labels: Labels = None,
    deadline: Deadline = None,
    baseline: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Compare against these runs, and exit 1 if worse.", rich_help_panel=_GATE
        ),
    ] = None,
    tolerance: Annotated[
        float,
        typer.Option(
            metavar="PERCENT",
            min=0,
            help="Pass what is not shown to be worse by more than this.",
            rich_help_panel=_GATE,
        ),
    ] = 0,
    column: Column = None,
    unit: Unit = None,
    decimal: Decimal = None,
    length: Length = None,
) -> None:
    """Set worst cases side by side, and say which is better, worse or cannot be told."""
    from wcrt import report
    from wcrt.stats.gate import gate
    from wcrt.stats.survey import Survey

    if tolerance and not baseline:
        raise WcrtError("--tolerance needs --baseline")
    deadline_ns = None if deadline is None else parse_duration(deadline)
    old = read_runs(baseline or [], unit, column, decimal, length)
    old = [run if run.study or run.found_in else replace(run, label="baseline") for run in old]
    runs = read_runs(paths, unit, column, decimal, length, labels)
    survey = Survey(runs, baseline=old, deadline_ns=deadline_ns, command=shlex.join(["wcrt", *sys.argv[1:]]))
    for output in outputs or []:
        report.check_output(output, survey.runs, overwrite=overwrite)
    for output in outputs or []:  # first, in case nobody reads what is printed
        report.write(survey, output, overwrite=overwrite)
    if as_json:
        print_json(report.export.survey_json(survey))
    else:
        report.print_table(survey)
    for output in outputs or []:
        print(f"Wrote {output}", file=sys.stderr if as_json else sys.stdout)
    if not outputs and not as_json:
        print("For the plots, add -o report.html")
    if baseline:
        result, message = gate(survey, 1 + tolerance / 100)
        print(printable(message), file=sys.stderr if as_json else sys.stdout)
        raise typer.Exit(Exit.of(result))
