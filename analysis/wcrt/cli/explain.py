"""wcrt explain"""

from pathlib import Path
from typing import Annotated

import typer

from wcrt.cli.options import AsJson, Overwrite, print_json
from wcrt.model.errors import WcrtError


def explain(
    path: Annotated[Path, typer.Argument(metavar="RUN", help="A run that a probe script made.")],
    as_json: AsJson = False,
    cycle: Annotated[int, typer.Option(metavar="N", min=1, help="Tell the Nth worst cycle in full.")] = 1,
    perfetto_path: Annotated[
        Path | None,
        typer.Option("--perfetto", metavar="FILE.json", help="Also write the trace for ui.perfetto.dev."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Split the worst cycles into parts that add up, and rank their causes."""
    from wcrt.explain import perfetto
    from wcrt.explain.explanation import evidence_of, explain_from
    from wcrt.readers import read_all
    from wcrt.report.explanation import as_json as explanation_json
    from wcrt.report.explanation import print_explanation
    from wcrt.report.files import write_atomically
    from wcrt.report.outputs import PERFETTO, check_replaceable

    run, *others = read_all([path])
    if others:
        raise WcrtError(f"{path}: holds {len(others) + 1} runs: name one of them, such as {run.path}")
    if (
        perfetto_path
        and perfetto_path.exists()
        and perfetto_path.resolve().is_relative_to(run.path.resolve())
    ):
        raise WcrtError(f"{perfetto_path}: is a file of the run: choose another name")
    if perfetto_path and not overwrite:
        check_replaceable(perfetto_path, PERFETTO)
    evidence = evidence_of(run)
    explanation = explain_from(run, evidence)
    if cycle > len(explanation.cycles):
        raise WcrtError(f"--cycle {cycle}: only the worst {len(explanation.cycles)} are explained")
    if perfetto_path:
        write_atomically(perfetto_path, perfetto.export(run, evidence, explanation))
    if as_json:
        print_json(explanation_json(run, explanation))
    else:
        print_explanation(run, explanation, cycle)
