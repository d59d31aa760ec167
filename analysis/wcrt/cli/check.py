"""wcrt check"""

from fractions import Fraction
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
    Paths,
    Task,
    Unit,
    print_json,
    read_runs,
)
from wcrt.model.errors import WcrtError
from wcrt.model.units import parse_duration


def check(
    paths: Paths,
    deadline: Deadline = None,
    miss_rate: Annotated[
        str, typer.Option(metavar="RATE", help="The miss rate that the evidence must rule out: 1/1000, 1e-6.")
    ] = "1/1000",
    as_json: AsJson = False,
    labels: Labels = None,
    task: Task = None,
    column: Column = None,
    unit: Unit = None,
    decimal: Decimal = None,
    length: Length = None,
) -> None:
    """Say whether a deadline was met (exit 0), missed (1), or the evidence is inconclusive (3)."""
    from wcrt.report import export
    from wcrt.report.text import terminal
    from wcrt.stats.analysis import Analysis
    from wcrt.stats.verdict import overall

    deadline_ns, rate = None if deadline is None else parse_duration(deadline), _parse_rate(miss_rate)
    analysis = Analysis(
        read_runs(paths, unit, column, decimal, length, task, labels), deadline_ns=deadline_ns, miss_rate=rate
    )
    if as_json:
        print_json(export.verdicts_json(analysis))
    else:
        terminal.print_verdicts(analysis)
    raise typer.Exit(Exit.of(overall(analysis.verdicts[group].result for group in analysis.decisive_groups)))


def _parse_rate(text: str) -> float:
    try:
        rate = float(Fraction(text)) if "/" in text else float(text)
    except (ValueError, ArithmeticError):
        rate = 0
    if not 1e-15 <= rate < 1:
        raise WcrtError(f"--miss-rate {text}: give a rate between 0 and 1, such as 1/1000 or 1e-6")
    return rate
