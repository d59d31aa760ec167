"""What a run folder's files show to be missing from it. Missing rows show when the samples are read."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from wcrt.model.records import Ending, Manifest, Probe
from wcrt.model.run import Finding, Severity
from wcrt.readers.chunks import chunk_files

_WINDOW_FILE = re.compile(r"(\d+)\.(json|txt)(?:\.gz)?")


def damage(
    run: Path, manifest: Manifest, ending: Ending | None, probe: Probe | None, system: Mapping[str, str]
) -> Iterator[Finding]:
    lost = [
        name for name, lines in (probe.files if probe else {}).items() if _has_lost(run, name, lines, system)
    ]
    facts = [f"Its {name} is missing or cut off" for name in lost if name.startswith("system/")]
    for what in (*_records(run, manifest, ending), *_tables(run, manifest, ending), *facts[:1]):
        yield Finding("damaged", Severity.INVALID, f"{what}: copy the run again.")
    listed = [Path(name).name.partition(".")[0] for name in lost if name.startswith("trace/")]
    if broken := _broken_windows(run / "trace") or listed:
        message = f"Trace window {broken[0]} has lost its text or its JSON. The samples are whole."
        yield Finding("damaged-trace", Severity.DOUBT, message)


def _has_lost(run: Path, name: str, lines: int, system: Mapping[str, str]) -> bool:
    """A file may since have been packed or unpacked."""
    if (text := system.get(name.removeprefix("system/"))) is not None:
        return text.count("\n") < lines
    return not any((run / f"{name.removesuffix('.gz')}{ending}").is_file() for ending in ("", ".gz"))


def _records(run: Path, manifest: Manifest, ending: Ending | None) -> Iterator[str]:
    if ending and ending.id != manifest.id:
        yield "Its end.json is another run's"
    for name in ("probe.json", "study.json"):
        if (run / name).exists() and not (run / name).stat().st_size:
            yield f"Its {name} is empty"
    if (manifest.supervised or (run / "system/before/mounts").exists()) and not (run / "probe.json").exists():
        yield "A probe script made it, but its probe.json is gone"


def _tables(run: Path, manifest: Manifest, ending: Ending | None) -> Iterator[str]:
    stored = {path.parent.name for path in run.glob("samples/*/[0-9a-z]*.csv*")}
    counted = set(ending.tables) if ending else set()
    for name in sorted((stored | counted) - set(manifest.tables)):
        yield f"It has a table {name} that run.json does not declare"
    for name, table in manifest.tables.items():
        if ending and ending.complete and not table.file and name not in counted | stored:
            yield f"Its table {name} is missing"
        numbers = [int(path.name.partition(".")[0]) for path in chunk_files(run / "samples" / name)]
        if numbers and numbers[-1] > len(numbers):
            yield f"A chunk of the table {name} is missing"


def _broken_windows(folder: Path) -> list[str]:
    parts: dict[str, set[str]] = {}
    for path in folder.glob("*"):
        if name := _WINDOW_FILE.fullmatch(path.name):
            parts.setdefault(name[1], set()).update(
                [name[2]] if path.stat().st_size or name[2] == "txt" else []
            )
    return sorted(number for number, kinds in parts.items() if len(kinds) < 2)
