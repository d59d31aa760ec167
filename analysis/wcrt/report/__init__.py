"""Tables, charts and the page."""

import json
from collections.abc import Sequence
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.model.run import Run
from wcrt.report import export, outputs, sheets
from wcrt.report.files import write_atomically
from wcrt.stats.survey import Survey

PICTURES = (".png", ".svg", ".pdf")
FORMATS = (".html", *PICTURES, ".csv", ".json", ".md")


def write(sources: Survey | Sequence[Run], path: Path, *, overwrite: bool = False) -> None:
    """Write the report in the format that the path's ending names."""
    survey = _survey(sources)
    check_output(path, survey.runs, overwrite=overwrite)
    suffix = path.suffix.lower()
    write_atomically(path, outputs.signed(_rendered(survey, suffix), suffix))


def print_table(sources: Survey | Sequence[Run]) -> None:
    """Print what `wcrt compare` prints."""
    from wcrt.report import terminal

    terminal.print_survey(_survey(sources))


def check_output(path: Path, runs: Sequence[Run] = (), *, overwrite: bool = False) -> None:
    if path.suffix.lower() not in FORMATS:
        raise WcrtError(f"{path}: cannot tell the format: end the name in one of {', '.join(FORMATS)}")
    if path.exists() and any(
        path.resolve().is_relative_to(run.path.resolve()) for run in runs if _is_data(path, run)
    ):
        raise WcrtError(f"{path}: is one of the inputs: choose another name")
    if not overwrite:
        outputs.check_replaceable(path, path.suffix.lower())


def _is_data(path: Path, run: Run) -> bool:
    """An earlier page or picture in a run's folder may be replaced."""
    return run.path.is_file() or path.suffix in (".csv", ".json")


def _survey(sources: Survey | Sequence[Run]) -> Survey:
    return sources if isinstance(sources, Survey) else Survey(sources)


def _rendered(survey: Survey, suffix: str) -> bytes:
    if suffix == ".json":
        return json.dumps(export.survey_json(survey), indent=2).encode()
    if suffix == ".csv":
        return sheets.all_figures(survey).as_csv().encode()
    if suffix == ".md":
        return sheets.markdown(survey).encode()
    from wcrt.report import page, picture  # Altair takes a second to import

    return (
        picture.render(survey, suffix) if suffix in PICTURES else page.render(survey).encode(errors="replace")
    )
