"""One task of one run: what gets judged, explained and drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from wcrt.model.conditions import Conditions, stated
from wcrt.model.records import Account, Ending, Manifest, Probe, StudyRecord, Thread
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
class TaskRun:
    """Of a folder that the recorder wrote, or of another tool's file in the same shape."""

    path: Path
    format: str
    """`RUN_FOLDER`, or the name of another tool's format."""
    tables: Mapping[str, Table]
    """The task's own first, and then those that belong to no task."""
    jobs: Table
    """The task's, or the one that --column chose."""
    task: str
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
        return stated(self.task, self.manifest, self.probe, self.study, self.system)

    @property
    def tasks(self) -> list[str]:
        """The names of all that the run has."""
        return list(self.manifest.tasks) or [self.task]

    @property
    def has_siblings(self) -> bool:
        return len(self.tasks) > 1

    @property
    def emulated(self) -> bool:
        return self.manifest.host.time not in ("real", "virtual")

    @property
    def cut_short(self) -> bool:
        return self.format == RUN_FOLDER and not (self.ending and self.ending.complete)

    @property
    def began_ns(self) -> int | None:
        """What every moment in it is counted from, if it says."""
        return self.ending.start_ns if self.ending and self.jobs.timed else None

    @property
    def engine(self) -> str:
        options = self.manifest.options
        return next((str(options[flag]) for flag in ("io", "engine", "backend") if options.get(flag)), "")

    @property
    def function_probes(self) -> bool:
        return self.probe is not None and (self.probe.probes == "functions" or bool(self.probe.functions))

    @property
    def timed_function(self) -> str | None:
        """The one whose calls are its jobs."""
        declared = self.manifest.tasks.get(self.task)
        return declared.function if declared else None

    @property
    def account(self) -> Account | None:
        return self.ending.watch.tasks.get(self.task) if self.ending and self.ending.watch else None

    @property
    def kernel(self) -> str:
        named = (self.study and self.study.kernel) or self.system.get("before/kernel", "").strip()
        return named or self.manifest.host.release

    @property
    def deadline_ns(self) -> int | None:
        return self.deadline_of(self.jobs)

    def deadline_of(self, table: Table) -> int | None:
        """The study's if it has one, else the workload's own. But of several tasks, each keeps its own."""
        is_the_tasks = table.name == next(iter(self.tables))
        studys = self.study.deadline_ns if self.study and is_the_tasks else None
        return (table.deadline_ns or studys) if self.has_siblings else (studys or table.deadline_ns)

    @property
    def other_tables(self) -> list[Table]:
        return [table for table in self.tables.values() if table is not self.jobs]

    def threads(self, *roles: str) -> list[Thread]:
        return [
            thread
            for thread in self.manifest.threads
            if thread.role in roles and thread.task in (None, self.task)
        ]
