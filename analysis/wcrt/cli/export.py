"""wcrt export"""

from pathlib import Path
from typing import Annotated

import typer

from wcrt.cli.options import Column, Decimal, Labels, Overwrite, Paths, Task, Unit, read_runs
from wcrt.model.units import counted


def export(
    paths: Paths,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .csv or .parquet.")],
    overwrite: Overwrite = False,
    labels: Labels = None,
    task: Task = None,
    column: Column = None,
    unit: Unit = None,
    decimal: Decimal = None,
) -> None:
    """Write every sample to one file, with its kernel, workload and engine."""
    from wcrt import report
    from wcrt.model.group import unique
    from wcrt.report import samples
    from wcrt.report.text import terminal
    from wcrt.stats import validity
    from wcrt.stats.analysis import Analysis

    runs = read_runs(paths, unit, column, decimal, None, task, labels)
    report.check_output(output, runs, overwrite=overwrite, endings=samples.FORMATS, purpose="samples")
    Analysis(runs)  # which refuses a run that is named twice
    counts = samples.write(runs, output)
    terminal.print_findings(
        (finding, str(run.path)) for run in runs for finding in validity.invalidating(run)
    )
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    terminal.print_line(
        f"Wrote {output}: {counted(len({run.path for run in runs}), 'run')}; samples: {kinds or 0}"
    )
    if others := unique(table.name for run in runs for table in run.other_tables):
        terminal.print_line(f"For the runs' other tables, pass --column: {', '.join(others)}")
