"""A run: a folder that the recorder wrote, or another tool's file in the same shape."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from wcrt.model.conditions import Conditions, stated
from wcrt.model.records import Ending, Manifest, Probe, StudyRecord, Thread
from wcrt.model.table import RowReader, Table
from wcrt.model.trace import Window

RUN_FOLDER = "wcrt run"
EMULATED = "Emulated time: it shows what the kernel does, not how fast a board is."


class Severity(StrEnum):
    INVALID = "invalid"
    """The run cannot show that a deadline is met."""
    DOUBT = "doubt"
    """The figures are true, but may not mean what they seem to."""
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    message: str


@dataclass(frozen=True, eq=False)
class Run:
    path: Path
    format: str
    """`RUN_FOLDER`, or the name of another tool's format."""
    tables: Mapping[str, Table]
    headline: Table
    manifest: Manifest = field(default_factory=Manifest)
    ending: Ending | None = None
    probe: Probe | None = None
    study: StudyRecord | None = None
    system: Mapping[str, str] = field(default_factory=dict)
    """The text of each file under system/, by names such as `before/cmdline`."""
    trace: tuple[Window, ...] = ()
    length_ns: int | None = None
    """How long it measured, where the source says."""
    read_saves: RowReader | None = None
    """When the recorder saved against a restart, as spans."""
    findings: tuple[Finding, ...] = ()
    """What the reader had to assume or leave out."""
    found_in: Path | None = None
    """The folder of runs that the user named, if this run came from one."""
    replaced: bool = False
    """An attempt that the user or a full disk cut short, and that a whole run has replaced."""
    label: str | None = None
    """The user's name for it. Runs that share one are repeats."""

    @cached_property
    def conditions(self) -> Conditions:
        return stated(self.manifest, self.probe, self.study, self.system)

    @property
    def emulated(self) -> bool:
        return self.manifest.host.time not in ("real", "virtual")

    @property
    def cut_short(self) -> bool:
        return self.format == RUN_FOLDER and not (self.ending and self.ending.complete)

    @property
    def function_probes(self) -> bool:
        return self.probe is not None and self.probe.probes == "functions"

    @property
    def kernel(self) -> str:
        named = (self.study and self.study.kernel) or self.system.get("before/kernel", "").strip()
        return named or self.manifest.host.release

    @property
    def deadline_ns(self) -> int | None:
        return self.deadline_of(self.headline)

    def deadline_of(self, table: Table) -> int | None:
        """The study's if it has one, else the workload's own."""
        is_own_headline = table.name == self.manifest.headline
        return (self.study.deadline_ns if self.study and is_own_headline else None) or table.deadline_ns

    @property
    def other_tables(self) -> list[Table]:
        return [table for table in self.tables.values() if table is not self.headline]

    def threads(self, *roles: str) -> list[Thread]:
        return [thread for thread in self.manifest.threads if thread.role in roles]
