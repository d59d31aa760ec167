"""wcrt compare"""

import shlex
import sys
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
    Task,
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
    task: Task = None,
    column: Column = None,
    unit: Unit = None,
    decimal: Decimal = None,
    length: Length = None,
) -> None:
    """Set worst cases side by side, and say which is better, worse or cannot be told."""
    from wcrt import builtin, report
    from wcrt.readers import as_baseline
    from wcrt.stats.analysis import Analysis
    from wcrt.stats.gate import gate

    if tolerance and not baseline:
        raise WcrtError("--tolerance needs --baseline")
    deadline_ns = None if deadline is None else parse_duration(deadline)
    old = as_baseline(read_runs(baseline or [], unit, column, decimal, length, task))
    runs = read_runs(paths, unit, column, decimal, length, task, labels)
    analysis = Analysis(
        runs, baseline=old, deadline_ns=deadline_ns, command=shlex.join(["wcrt", *sys.argv[1:]])
    )
    for output in outputs or []:
        report.check_output(output, analysis.runs, overwrite=overwrite)
    for output in outputs or []:  # first, in case nobody reads what is printed
        report.write(analysis, output, builtin.sections, overwrite=overwrite)
    if as_json:
        print_json(report.export.analysis_json(analysis))
    else:
        report.print_table(analysis)
    for output in outputs or []:
        print(f"Wrote {output}", file=sys.stderr if as_json else sys.stdout)
    if not outputs and not as_json:
        print("For the plots, add -o report.html")
    if baseline:
        result, message = gate(analysis, 1 + tolerance / 100)
        print(printable(message), file=sys.stderr if as_json else sys.stdout)
        raise typer.Exit(Exit.of(result))
