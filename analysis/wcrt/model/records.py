"""The JSON files of a run folder, as docs/run-format.md defines them. Unknown keys are ignored."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from wcrt.model.boot import Boot

FORMAT = 2

Count = Annotated[int, Field(ge=0, lt=2**62)]
Nanoseconds = Annotated[int, Field(gt=-(2**62), lt=2**62)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)


class Host(Record):
    board: str = ""
    time: str = "real"
    machine: str = ""
    cpus: int | None = None
    page_size: Count | None = None
    release: str = ""
    version: str = ""
    boot_id: str = ""


class Spool(Record):
    kind: str = "directory"
    path: str = ""
    on_device_under_test: bool = False


class Thread(Record):
    role: str
    task: str | None = None
    """None if it serves them all."""
    name: str = ""
    tid: Count = 0
    policy: str = ""
    priority: int = 0
    cpus: str = ""


class Column(Record):
    name: str
    kind: str = "counter"
    measures: str = ""

    @property
    def is_time(self) -> bool:
        return self.kind in ("phase", "stage")


class Declaration(Record):
    measures: str
    period_ns: Count | None = None
    deadline_ns: Count | None = None
    waited: bool = True
    columns: tuple[Column, ...] = ()
    file: str | None = None


class TaskDeclaration(Record):
    table: str
    function: str | None = None


class Manifest(Record):
    """run.json. Readers of other tools' files fill in what their file says."""

    format: int = FORMAT
    id: str = ""
    supervised: bool = False
    version: str = ""
    workload: str = ""
    command: tuple[str, ...] = ()
    pid: int = 0
    options: dict[str, Any] = {}
    facts: dict[str, Any] = {}
    host: Host = Field(default_factory=Host)
    memory_locked: bool | None = None
    spool: Spool = Field(default_factory=Spool)
    threads: tuple[Thread, ...] = ()
    tasks: dict[str, TaskDeclaration] = {}
    tables: dict[str, Declaration] = {}


class Totals(Record):
    rows: Count
    lost: Count = 0
    max_ns: Nanoseconds | None = None
    sum_ns: Count | None = None
    misses: Count | None = None
    failed: Count = 0
    skipped: Count = 0


class Account(Record):
    """What watch.sh found of one task."""

    found: str = ""
    gaps: str = ""
    """What it could not measure."""
    bounds: Count = 0
    before_ns: Count = 0
    unended_ns: Count = 0


class Watch(Record):
    tasks: dict[str, Account] = {}
    chains: tuple[str, ...] = ()
    polling: str = ""
    unwatched: str = ""
    lost_events: Count = 0


class Ending(Record):
    """end.json"""

    id: str = ""
    complete: bool
    reason: str = ""
    start_ns: Count | None = None
    end_ns: Count | None = None
    facts: dict[str, Any] = {}
    tables: dict[str, Totals] = {}
    watch: Watch | None = None


class Load(Record):
    kind: str = "none"
    seed: int | None = None
    duty: int | None = None
    survived: bool | None = None
    worked: bool | None = None
    commands: dict[str, str] = {}


class ProbedFunction(Record):
    name: str
    entry: str
    return_: str | None = Field(default=None, alias="return")
    added: bool = False
    """By the user, with --probe."""
    inlined: bool = False


class Probe(Record):
    """probe.json"""

    script: str = ""
    command: tuple[str, ...] = ()
    launch: tuple[str, ...] = ()
    """What stands for the command's first word in a shell on the board."""
    outcome: str = "done"
    probes: str = "none"
    scope: str = ""
    load: Load = Field(default_factory=Load)
    governor: str | None = None
    idle_latency_ns: Count | None = None
    """The strictest request to /dev/cpu_dma_latency, if there was any."""
    events: tuple[str, ...] = ()
    missing_events: tuple[str, ...] = ()
    functions: tuple[ProbedFunction, ...] = ()
    written_bytes: Count = 0
    probe_cost_ns: Nanoseconds | None = None
    event_cost_ns: Nanoseconds | None = None
    files: dict[str, Count] = {}
    """What it wrote under system/ and trace/, with the lines of each."""


class Coverage(Record):
    """trace/NNNNNN.json"""

    kind: str
    scope: str = ""
    events: tuple[str, ...] = ()
    covered_ns: tuple[tuple[Count, Count], ...] = ()
    faults_covered_ns: tuple[tuple[Count, Count], ...] | None = None
    """Where that differs."""
    lines: Count | None = None
    lost: Count = 0
    overwritten: Count = 0


class Order(Record):
    """What a study asked of the board for one run."""

    script: str
    boot: Boot
    flags: tuple[str, ...] = ()
    """Sorted, since their order means nothing."""
    program: tuple[str, ...] = ()
    """Its name, and the digest of its arguments."""
    copied: tuple[str, ...] = ()
    """A digest of each copy's content: a rebuilt program is another run."""

    @property
    def flags_but_seed(self) -> tuple[str, ...]:
        return tuple(flag for flag in self.flags if not flag.startswith("--load-seed="))


class StudyRecord(Record):
    """study.json"""

    study: str = ""
    command: tuple[str, ...] | str = ()
    target: str = ""
    kernel: str | None = None
    tuning: str | None = None
    variant: str | None = None
    settings: str | None = None
    order: Order | None = None
    repeat: int = 1
    subject: str | None = None
    stage: str | None = None
    remedy: str | None = None
    deadline_ns: Count | None = None
    unlike_variants: bool = False
    sequential: bool = False
    """Whether repeats were added until the result was clear, which widens the intervals."""
    retired: bool = False
    lost_attempts: Count = 0
