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
    column: Column = None,
    unit: Unit = None,
    decimal: Decimal = None,
    length: Length = None,
) -> None:
    """Say whether a deadline was met (exit 0), missed (1), or the evidence is inconclusive (3)."""
    from wcrt.report import export, terminal
    from wcrt.stats.survey import Survey

    deadline_ns, rate = None if deadline is None else parse_duration(deadline), _parse_rate(miss_rate)
    survey = Survey(
        read_runs(paths, unit, column, decimal, length, labels), deadline_ns=deadline_ns, miss_rate=rate
    )
    groups = survey.decisive_groups
    unjudged = [group for group in survey.groups if group not in groups]
    for group in unjudged:
        # A study's side runs may be passed over; what the user named may not.
        if group not in survey.verdicts and not (groups and group.runs[0].found_in):
            raise WcrtError(f"{group.runs[0].path}: has no deadline of its own: pass --deadline, such as 1ms")
    if as_json:
        print_json([export.verdict_json(survey, group, survey.verdicts[group]) for group in groups])
    else:
        terminal.print_verdicts(survey, groups)
        for group in unjudged:
            why = "function probes slow it" if group in survey.verdicts else "it has no deadline"
            terminal.print_line(f"Not judged, as {why}: {group.label}", "dim")
    raise typer.Exit(Exit.of(*(survey.verdicts[group].result for group in groups)))


def _parse_rate(text: str) -> float:
    try:
        rate = float(Fraction(text)) if "/" in text else float(text)
    except (ValueError, ArithmeticError):
        rate = 0
    if not 1e-15 <= rate < 1:
        raise WcrtError(f"--miss-rate {text}: give a rate between 0 and 1, such as 1/1000 or 1e-6")
    return rate
