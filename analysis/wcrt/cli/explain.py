"""wcrt explain"""

from pathlib import Path
from typing import Annotated

import typer

from wcrt.cli.options import AsJson, Overwrite, Task, print_json
from wcrt.model.errors import WcrtError


def explain(
    path: Annotated[Path, typer.Argument(metavar="RUN", help="A run that a probe script made.")],
    as_json: AsJson = False,
    task: Task = None,
    cycle: Annotated[int, typer.Option(metavar="N", min=1, help="Tell the Nth worst cycle in full.")] = 1,
    perfetto_path: Annotated[
        Path | None,
        typer.Option("--perfetto", metavar="FILE.json", help="Also write the trace for ui.perfetto.dev."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Split the worst cycles into parts that add up, and rank their causes."""
    from wcrt.diagnosis import perfetto
    from wcrt.diagnosis.explanation import explain_from, trace_of
    from wcrt.readers import of_task, read_all
    from wcrt.report.files import write_atomically
    from wcrt.report.outputs import PERFETTO, check_replaceable
    from wcrt.report.text.explanation import as_json as explanation_json
    from wcrt.report.text.explanation import print_explanation

    tasks = of_task(read_all([path]), task)
    run, folders = tasks[0], {one.path for one in tasks}
    if len(folders) > 1:
        raise WcrtError(f"{path}: holds {len(folders)} runs: name one of them, such as {run.path}")
    # A task that never ran has nothing to explain, and must not keep the others from it.
    tasks = [one for one in tasks if one.jobs.distribution.samples] or tasks
    if (
        perfetto_path
        and perfetto_path.exists()
        and perfetto_path.resolve().is_relative_to(run.path.resolve())
    ):
        raise WcrtError(f"{perfetto_path}: is a file of the run: choose another name")
    if perfetto_path and not overwrite:
        check_replaceable(perfetto_path, PERFETTO)
    trace = trace_of(tasks[0])
    explanations = {one: explain_from(one, trace) for one in tasks}
    if cycle > (fewest := min(len(one.cycles) for one in explanations.values())):
        raise WcrtError(f"--cycle {cycle}: only the worst {fewest} are explained")
    if perfetto_path:
        write_atomically(perfetto_path, perfetto.export(trace, explanations))
    if as_json:
        each = [explanation_json(*pair) for pair in explanations.items()]
        print_json(each if run.has_siblings and not task else each[0])
    else:
        for one, explanation in explanations.items():
            print_explanation(one, explanation, cycle)
