"""A run folder, as docs/run-format.md defines it."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from wcrt.model.distribution import Distribution
from wcrt.model.errors import WcrtError
from wcrt.model.records import FORMAT, Coverage, Declaration, Ending, Host, Manifest, Probe, StudyRecord
from wcrt.model.run import RUN_FOLDER, Finding, TaskRun
from wcrt.model.table import Table
from wcrt.model.trace import Window
from wcrt.readers import perf_script
from wcrt.readers.chunks import Chunks, chunk_files, read_integers
from wcrt.readers.damage import damage
from wcrt.readers.files import MIB, WHOLE_FILE_LIMIT, R, read_json, read_text, validated
from wcrt.readers.format_1 import lift
from wcrt.readers.formats import read_file
from wcrt.readers.hints import Hints

_SYSTEM_FILE_LIMIT = 4 * MIB
_SYSTEM_FILES = (
    "kernel",
    "cmdline",
    "config.gz",
    "cpuinfo",
    "preempt",
    "sensors",
    "voltage-log",
    "tasks",
    "mounts",
    "interrupts",
    "netdev",
)


def is_run(path: Path) -> bool:
    return (path / "run.json").exists()


def is_what_remains_of_a_run(path: Path) -> bool:
    return (path / "end.json").exists() or any(path.glob("samples/*/*.csv*"))


def read_folder(path: Path) -> list[TaskRun]:
    """One for each of its tasks."""
    content = read_json(path / "run.json")
    manifest, system = _manifest(path / "run.json", content), _system(path / "system")
    probe, study = _optional(path / "probe.json", Probe), _optional(path / "study.json", StudyRecord)
    if manifest.format == 1:
        cmdline = system.get("before/cmdline", "")
        manifest, probe, study = lift(content.get("headline"), manifest, probe, study, cmdline)
    if not manifest.tables and manifest.workload == "watch":
        raise WcrtError(f"{path}: no thread showed any jobs (watch for longer, or time it with wcrt.h)")
    if not manifest.tasks or any(task.table not in manifest.tables for task in manifest.tasks.values()):
        raise WcrtError(f"{path / 'run.json'}: its headline or one of its tasks is not among its tables")
    ending = _optional(path / "end.json", Ending)
    saved = None if ending else _optional(path / "saved.json", Ending)
    tables: dict[str, Table] = {}
    findings = list(damage(path, manifest, ending, probe, system))
    for name, declared in manifest.tables.items():
        table, noticed = _table(path, name, declared, ending)
        tables[name] = replace(table, saved=saved.tables.get(name) if saved else None)
        findings += noticed
    # Each task's table has a folder of its own, such as cycles-2, but is called as any other's.
    own = {
        name: replace(tables[task.table], name=re.sub(r"-\d+$", "", task.table))
        for name, task in manifest.tasks.items()
    }
    taken = {task.table for task in manifest.tasks.values()}
    shared = {name: table for name, table in tables.items() if name not in taken}
    windows, saves = _windows(path / "trace"), Chunks(list(path.glob("samples/saves.csv")), cut_short=True)
    return [
        TaskRun(
            path=path,
            format=RUN_FOLDER,
            tables={table.name: table, **shared},
            jobs=table,
            task=name,
            manifest=manifest,
            ending=ending,
            probe=probe,
            study=study,
            system=system,
            trace=windows,
            length_ns=_length_ns(ending),
            read_saves=saves,
            findings=tuple(findings),
        )
        for name, table in own.items()
    ]


def _length_ns(ending: Ending | None) -> int | None:
    if ending is None or ending.start_ns is None or ending.end_ns is None:
        return None
    return ending.end_ns - ending.start_ns if ending.end_ns > ending.start_ns else None


def read_host(run: Path) -> Host:
    return _manifest(run / "run.json", read_json(run / "run.json")).host


def _manifest(path: Path, content: Any) -> Manifest:
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int) or version < 1:
        raise WcrtError(f"{path}: has no format number, so wcrt did not write it")
    if version > FORMAT:
        raise WcrtError(f"{path}: is in format {version} and this wcrt reads up to {FORMAT}: upgrade wcrt")
    manifest = validated(path, Manifest, content)
    for name, table in manifest.tables.items():
        names = ["start_ns", "duration_ns", *(column.name for column in table.columns)]
        if len(set(names)) < len(names):
            raise WcrtError(f"{path}: tables.{name}.columns: a name is used twice")
    return manifest


def _optional(path: Path, kind: type[R]) -> R | None:
    # A power cut can leave a renamed file with no content. `damage` reports that.
    return validated(path, kind, read_json(path)) if path.exists() and path.stat().st_size else None


def _inside(run: Path, *names: str) -> Path:
    if any(Path(name).is_absolute() or ".." in Path(name).parts or not name.isprintable() for name in names):
        raise WcrtError(f"{run / 'run.json'}: {names[-1]!r} does not name a file inside the run folder")
    return run.joinpath(*names)


def _table(
    run: Path, name: str, declared: Declaration, ending: Ending | None
) -> tuple[Table, tuple[Finding, ...]]:
    cut_short = not (ending and ending.complete)
    table = Table(
        name=name,
        measures=declared.measures,
        period_ns=declared.period_ns or None,
        deadline_ns=declared.deadline_ns or None,
        waited=declared.waited,
        off_grid=_is_off_grid(ending),
    )
    if declared.file:
        return _from_other_tool(table, _inside(run, declared.file), cut_short)
    folder = _inside(run, "samples", name)
    table = replace(
        table,
        source=str(folder),
        columns=declared.columns,
        totals=ending.tables.get(name) if ending else None,
    )
    if (folder / "histogram.csv").exists():
        return _from_summary(table, folder), ()
    return replace(table, read_rows=Chunks(chunk_files(folder), cut_short)), ()


def _is_off_grid(ending: Ending | None) -> bool:
    """As attach says it."""
    return ending is not None and (
        "do not keep to a period" in ending.reason or str(ending.facts.get("calls_off_grid", 0)) != "0"
    )


def _from_other_tool(table: Table, path: Path, cut_short: bool) -> tuple[Table, tuple[Finding, ...]]:
    try:
        other = read_file(path, Hints(unit="us"))
    except WcrtError:
        if not cut_short:
            raise
        return replace(table, summary=Distribution.of([])), ()  # stopped before it printed its results
    content = other.jobs
    table = replace(table, columns=content.columns, read_rows=content.read_rows, timed=content.timed)
    findings = tuple(finding for finding in other.findings if finding.kind != "unit")
    return replace(table, summary=content.summary), findings


def _from_summary(table: Table, folder: Path) -> Table:
    low, high, count = read_integers(folder / "histogram.csv", ("low_ns", "high_ns", "count"))
    if (low > high).any() or not count.is_between(0, 2**48).all():
        raise WcrtError(f"{folder / 'histogram.csv'}: has a bin that cannot be: the file is damaged")
    summary = Distribution.of_bins(low.to_numpy(), high.to_numpy(), count.to_numpy())
    worst, peaks = (Chunks(list(folder.glob(name))) for name in ("worst.csv", "peaks.csv"))
    maxima = [int(rows.to_numpy().max()) for rows in worst(["duration_ns"]) if rows.height]
    # The three files are replaced one after another, so after a kill worst.csv may be the older.
    if maxima and maxima[0] >= (summary.max_at_least_ns or 0):
        summary = replace(summary, max_ns=maxima[0])
    return replace(table, summary=summary, read_rows=worst, read_peaks=peaks)


def _system(folder: Path) -> dict[str, str]:
    limits = {f"{when}/{name}": _SYSTEM_FILE_LIMIT for when in ("before", "after") for name in _SYSTEM_FILES}
    limits["watch.csv"] = WHOLE_FILE_LIMIT  # which grows with the run
    return {
        name.removesuffix(".gz"): read_text(folder / name, limit, salvage=True)
        for name, limit in limits.items()
        if (folder / name).is_file()
    }


def _windows(folder: Path) -> tuple[Window, ...]:
    windows = []
    for record in sorted(folder.glob("[0-9]*.json")):
        texts = [text for suffix in (".txt", ".txt.gz") if (text := record.with_suffix(suffix)).exists()]
        if texts and (coverage := _optional(record, Coverage)):
            windows.append(Window(coverage, partial(perf_script.read_events, texts[0], coverage.lines)))
    return tuple(windows)
