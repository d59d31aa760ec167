"""Turn run folders and other tools' files into the model."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.model.group import unique
from wcrt.model.run import RUN_FOLDER, Finding, Severity, TaskRun
from wcrt.model.table import Table
from wcrt.model.units import counted, format_duration
from wcrt.readers.folder import is_run, is_what_remains_of_a_run, read_folder, read_host
from wcrt.readers.formats import read_file
from wcrt.readers.hints import Hints

__all__ = ["Hints", "as_baseline", "of_task", "read", "read_all", "read_tasks", "run_folders", "showing"]


def read_tasks(path: Path, hints: Hints | None = None) -> list[TaskRun]:
    """One run folder, or one file of another tool."""
    hints = hints or Hints()
    if path.name == "run.json" and (path.parent / "samples").is_dir():
        path = path.parent
    if not path.exists():
        raise WcrtError(f"{path}: no such file or folder")
    if path.is_dir() and not is_run(path):
        raise WcrtError(f"{path}: not a run folder: it has no run.json")
    tasks = read_folder(path) if path.is_dir() else [_with_its_host(read_file(path, hints))]
    return [_as_hinted(run, hints) for run in tasks]


def read(path: Path | str, hints: Hints | None = None) -> TaskRun:
    """For a run that has one task."""
    run, *others = read_tasks(Path(path), hints)
    if others:
        raise WcrtError(f"{path}: has several tasks: {', '.join(run.tasks)}")
    return run


def of_task(runs: list[TaskRun], task: str | None) -> list[TaskRun]:
    """Only that task of each, if one is named."""
    chosen = [run for run in runs if task in (None, run.task)]
    if runs and not chosen:
        raise WcrtError(
            f"there is no task {task!r}; --task takes one of: {', '.join(unique(run.task for run in runs))}"
        )
    return chosen


def as_baseline(runs: list[TaskRun]) -> list[TaskRun]:
    """Runs that were named one by one are then repeats."""
    return [run if run.study or run.found_in else replace(run, label="baseline") for run in runs]


def _as_hinted(run: TaskRun, hints: Hints) -> TaskRun:
    if hints.unit and not any(finding.kind == "unit" for finding in run.findings):
        unused = Finding("unit", Severity.NOTE, "It states its own unit, so --unit was not applied.")
        run = replace(run, findings=(*run.findings, unused))
    if hints.length_ns:
        run = _lasting(run, hints.length_ns)
    return showing(run, hints.column) if hints.column else run


def read_all(paths: Iterable[Path | str], hints: Hints | None = None) -> list[TaskRun]:
    """As `read_tasks`, and a folder of runs stands for all the runs in it."""
    runs = []
    for path in map(Path, paths):
        if not path.is_dir() or is_run(path):
            runs += read_tasks(path, hints)
        elif found := run_folders(path):
            runs += _current([replace(run, found_in=path) for one in found for run in read_tasks(one, hints)])
        else:
            raise WcrtError(f"{path}: holds no run (no run.json in it); name other tools' files one by one")
    return runs


def run_folders(folder: Path) -> list[Path]:
    return list(_runs_under(folder, {folder.resolve()}))


def _current(runs: list[TaskRun]) -> list[TaskRun]:
    """Without those that their study no longer has. They can still be named one by one."""
    kept = [run for run in runs if not (run.study and run.study.retired)]
    if len(kept) == len(runs):
        return runs
    left_out = counted(len({run.path for run in runs} - {run.path for run in kept}), "run")
    if not kept:
        raise WcrtError(
            f"{runs[0].found_in}: its study no longer has its {left_out}: resume it, or name a run"
        )
    note = Finding("retired", Severity.NOTE, f"Left out {left_out} that the study no longer has.")
    return [replace(run, findings=(*run.findings, note)) for run in kept]


def _lasting(run: TaskRun, length_ns: int) -> TaskRun:
    if run.length_ns or run.format == RUN_FOLDER:
        unused = Finding("length", Severity.NOTE, "It tells its own length, so --length was not applied.")
        return replace(run, findings=(*run.findings, unused))
    told = Finding("length", Severity.NOTE, f"It lasted {format_duration(length_ns)}, as --length says.")
    return replace(run, length_ns=length_ns, findings=(*run.findings, told))


def _with_its_host(run: TaskRun) -> TaskRun:
    """One file of a run folder is in that run's time, which may be emulated, and is not the whole run."""
    for folder in filter(is_run, run.path.resolve().parents[:3]):
        with suppress(WcrtError):  # another tool's run.json
            host = read_host(folder)
            part = Finding("part", Severity.INVALID, f"It is one file of a run: name the whole, {folder}.")
            manifest = run.manifest.model_copy(update={"host": host})
            return replace(run, manifest=manifest, findings=(*run.findings, part))
    return run


def _runs_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Each once, and not by a link such as `latest` where it has a name of its own."""
    for child in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), _natural_order(path))):
        # Transfers in progress are hidden.
        if child.name.startswith((".", "__MACOSX")) or not child.is_dir() or child.resolve() in seen:
            continue
        seen.add(child.resolve())
        if is_run(child):
            yield child
        elif is_what_remains_of_a_run(child):
            raise WcrtError(f"{child}: is a run that has lost its run.json: copy it again, or move it away")
        elif not (child.is_symlink() and folder.resolve().is_relative_to(child.resolve())):
            yield from _runs_under(child, seen)


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)


def showing(run: TaskRun, column: str) -> TaskRun:
    """The run with another table, or one phase or stage, as its headline."""
    if run.jobs.name == column:
        return run
    choices: dict[str, Table] = dict(run.tables)
    for table in run.tables.values():
        for part in table.columns:
            if part.is_time and table.has_every_row:
                choices[part.name if table is run.jobs else f"{table.name}.{part.name}"] = table.part(part)
    if column not in choices:
        raise WcrtError(f"{run.path}: has no {column!r}; --column takes one of: {', '.join(choices)}")
    return replace(run, jobs=choices[column])
