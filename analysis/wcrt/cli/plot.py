"""wcrt plot"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wcrt.cli.options import Deadline, Decimal, Labels, Overwrite, Paths, Task, Unit, read_runs
from wcrt.model.units import parse_duration, printable


class Kind(StrEnum):
    HISTOGRAM = "histogram"
    TAIL = "tail"
    WORST = "worst"
    TIME = "time"


def plot(
    paths: Paths,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .pdf, .svg or .png.")],
    kind: Annotated[Kind, typer.Option(help="What to draw.")] = Kind.HISTOGRAM,
    width: Annotated[str, typer.Option(metavar="LENGTH", help="As printed, in mm, cm, in or pt.")] = "85mm",
    title: Annotated[str, typer.Option(metavar="TEXT", help="Above the figure.")] = "",
    x_label: Annotated[str, typer.Option(metavar="TEXT", help="Replaces the horizontal axis's title.")] = "",
    y_label: Annotated[str, typer.Option(metavar="TEXT", help="Replaces the vertical axis's title.")] = "",
    labels: Labels = None,
    workload: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this workload or program.")
    ] = None,
    variant: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this variant. May be repeated.")
    ] = None,
    task: Task = None,
    column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A probed function, a run's table or phase, or a CSV column."),
    ] = None,
    by_thread: Annotated[bool, typer.Option("--by-thread", help="Draw each thread apart.")] = False,
    deadline: Deadline = None,
    overwrite: Overwrite = False,
    unit: Unit = None,
    decimal: Decimal = None,
) -> None:
    """Draw one figure for a paper: by default, the histograms across the kernels."""
    from wcrt import report
    from wcrt.report import figure, outputs, subjects
    from wcrt.report.files import write_atomically

    # A file's reader needs the column to read it at all.
    are_files = all(path.is_file() and path.name != "run.json" for path in paths)
    runs = read_runs(paths, unit, column if are_files else None, decimal, None, task, labels)
    report.check_output(output, runs, overwrite=overwrite, endings=report.PICTURES)
    deadline_ns = None if deadline is None else parse_duration(deadline)
    wish = subjects.Wish(workload, variant or (), None if are_files else column, by_thread, deadline_ns)
    chosen, others = subjects.choose(runs, wish)
    looks = figure.Looks(kind, width, title, x_label, y_label, list(subjects.remarks(chosen)))
    suffix = output.suffix.lower()
    write_atomically(output, outputs.signed(figure.render(chosen, looks, suffix), suffix))
    print(printable(f"Wrote {output}, of {chosen[0][2].title}"))
    if others:
        print(printable(f"Not drawn: {'; '.join(others)}. Choose with --workload or --task."))
