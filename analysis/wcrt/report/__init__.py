"""Tables, charts and the page."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wcrt.model.errors import WcrtError
from wcrt.model.run import TaskRun
from wcrt.report import export, outputs
from wcrt.report.files import write_atomically
from wcrt.report.tables import formats, summaries
from wcrt.stats.analysis import Analysis

if TYPE_CHECKING:
    from wcrt.report.section import SectionBuilder

PICTURES = (".png", ".svg", ".pdf")
FORMATS = (".html", *PICTURES, ".csv", ".json", ".md", ".tex")


def write(
    sources: Analysis | Sequence[TaskRun],
    path: Path,
    extra: "SectionBuilder | None" = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write the report in the format that the path's ending names. `extra` adds sections to a page."""
    analysis = _analysis(sources)
    check_output(path, analysis.runs, overwrite=overwrite)
    suffix = path.suffix.lower()
    write_atomically(path, outputs.signed(_rendered(analysis, suffix, extra), suffix))


def print_table(sources: Analysis | Sequence[TaskRun]) -> None:
    """Print what `wcrt compare` prints."""
    from wcrt.report.text import terminal

    terminal.print_analysis(_analysis(sources))


def check_output(
    path: Path,
    runs: Sequence[TaskRun] = (),
    *,
    overwrite: bool = False,
    endings: Sequence[str] = FORMATS,
    purpose: str = "",
) -> None:
    if path.suffix.lower() not in endings:
        raise WcrtError(f"{path}: cannot tell the format: end the name in one of {', '.join(endings)}")
    if path.exists() and any(
        path.resolve().is_relative_to(run.path.resolve()) for run in runs if _is_data(path, run)
    ):
        raise WcrtError(f"{path}: is one of the inputs: choose another name")
    if not overwrite:
        outputs.check_replaceable(path, purpose + path.suffix.lower())


def _is_data(path: Path, run: TaskRun) -> bool:
    """An earlier page or picture in a run's folder may be replaced."""
    return run.path.is_file() or path.suffix in (".csv", ".json")


def _analysis(sources: Analysis | Sequence[TaskRun]) -> Analysis:
    return sources if isinstance(sources, Analysis) else Analysis(sources)


def _rendered(analysis: Analysis, suffix: str, extra: "SectionBuilder | None") -> bytes:
    if suffix == ".json":
        return json.dumps(export.analysis_json(analysis), indent=2).encode()
    if suffix == ".csv":
        return str(formats.csv(summaries.all_figures(analysis))).encode()
    if suffix == ".md":
        return summaries.markdown(analysis).encode()
    if suffix == ".tex":
        return summaries.latex(analysis).encode()
    from wcrt.report import (
        page,
        picture,  # Altair takes a second to import
    )

    return (
        picture.render(analysis, suffix)
        if suffix in PICTURES
        else page.render(analysis, extra).encode(errors="replace")
    )
