"""What every thread, CPU and disk did during one stretch of unbroken trace."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple, TypeVar

Stack = tuple[str, ...]
"""Kernel functions, innermost first."""

_FIRST_NORMAL_PRIO = 100
_INTERRUPT_THREADS = ("ksoftirqd/", "ktimers/", "irq/")
_OWN_PROGRAMS = {"wcrt-run", "wcrt-trace", "wcrt-attach", "wcrt-watch", "wcrt-guard", "wcrt-tool", "perf"}


class Event(NamedTuple):
    time_ns: int
    cpu: int
    tid: int
    comm: str
    event: str
    text: str
    stack: list[str] | None


Handlers = dict[str, Callable[[Event], None]]


@dataclass(frozen=True)
class Actor:
    tid: int
    name: str
    prio: int = 120
    """The kernel's own scale: lower is more urgent, and SCHED_FIFO p is 99 − p."""

    @property
    def is_idle(self) -> bool:
        return self.tid == 0

    @property
    def is_real_time(self) -> bool:
        return self.prio < _FIRST_NORMAL_PRIO

    @property
    def serves_interrupts(self) -> bool:
        return self.name.startswith(_INTERRUPT_THREADS)

    def __str__(self) -> str:
        if self.is_idle:
            return "no thread"
        if self.prio < 0:
            return f"{self.name} (deadline class)"
        return f"{self.name} (priority {99 - self.prio})" if self.is_real_time else self.name

    def outranks(self, other: "Actor") -> bool:
        return self.is_real_time and self.prio < other.prio


@dataclass(frozen=True)
class Waking:
    time_ns: int
    thread: Actor | None
    """None when an interrupt did it: the thread that it landed on had no part in that."""
    interrupt: str = ""
    """The handler or softirq that was running, if any."""
    completes_request: bool = False
    """The same CPU had just finished a disk request."""
    cpu: int = -1

    @property
    def is_by_timer(self) -> bool:
        is_timer_thread = self.thread is not None and self.thread.name.startswith("ktimers/")
        return is_timer_thread or "timer" in self.interrupt.lower()


class Call(StrEnum):
    """What a thread had asked for when it blocked."""

    MUTEX = "a mutex"
    INHERITING_MUTEX = "an inheriting mutex"
    CONDITION = "a condition variable or semaphore"
    FILE_LOCK = "a file lock"


class Doing(Enum):
    RUNNING = auto()
    READY = auto()
    BLOCKED = auto()
    UNKNOWN = auto()


@dataclass
class Stretch:
    """A thread's time between two changes of state."""

    start_ns: int
    end_ns: int
    doing: Doing
    thread: Actor
    cpu: int
    stack: Stack = ()
    """Where it left the CPU."""
    waking: Waking | None = None
    """What ended a blocked stretch, or began a ready one."""
    state: str = ""
    """The kernel's letter as it left the CPU, if that was seen."""
    call: Call | None = None


@dataclass
class Turn:
    """A CPU's time between two context switches."""

    start_ns: int
    end_ns: int
    thread: Actor
    jumped_queue: bool = False
    """It took the CPU from a more urgent thread that still wanted it."""
    is_glimpsed: bool = False
    """It is a stranger's, began at some earlier time, and has no known priority until it ends."""
    leaving: Actor | None = None
    """The thread as it left, when a lent priority may have gone. None if that was not seen."""
    stack: Stack = ()


@dataclass(frozen=True)
class Episode:
    """An interrupt, or a detour such as a page fault."""

    start_ns: int
    end_ns: int
    name: str
    stack: Stack = ()


@dataclass(frozen=True)
class Mark:
    """An event, or a call of a probed function."""

    start_ns: int
    end_ns: int
    tid: int
    name: str
    text: str = ""


@dataclass
class Request:
    """From when the disk was given it until it was done."""

    start_ns: int
    end_ns: int
    device: str
    operation: str
    size: int
    owner: str


T = TypeVar("T")


def _lists() -> defaultdict[Any, list[T]]:
    return defaultdict(list)


@dataclass
class Scene:
    start_ns: int
    end_ns: int
    own_tids: Collection[int] | None
    """The only threads that were traced; None if all were."""
    roles: Mapping[int, str]
    """Of the threads that the run declares."""
    recorded: Collection[str]
    """The events that would be here if they had happened."""
    stretches: dict[int, list[Stretch]] = field(default_factory=_lists)
    """By thread."""
    turns: dict[int, list[Turn]] = field(default_factory=_lists)
    """By CPU."""
    interrupts: dict[tuple[int, int], list[Episode]] = field(default_factory=_lists)
    """By the CPU and the thread that they landed on."""
    contented: dict[int, list[int]] = field(default_factory=_lists)
    """By CPU: when an interrupt ended and the scheduler had no wish to switch."""
    refills: list[int] = field(default_factory=list)
    """When a cgroup was given new CPU time."""
    without_faults: list[Episode] = field(default_factory=list)
    """When page faults went unrecorded."""
    # These five are by thread.
    faults: dict[int, list[Episode]] = field(default_factory=_lists)
    spins: dict[int, list[Episode]] = field(default_factory=_lists)
    mutex_spins: dict[int, list[Episode]] = field(default_factory=_lists)
    handlers: dict[int, list[Episode]] = field(default_factory=_lists)
    probes: dict[int, list[Episode]] = field(default_factory=_lists)
    requests: list[Request] = field(default_factory=list)
    file_accesses: list[Mark] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    @property
    def sees_all(self) -> bool:
        return self.own_tids is None

    def follows(self, thread: Actor) -> bool:
        """Whether each of its switches is in the trace."""
        return not thread.is_idle and (self.own_tids is None or thread.tid in self.own_tids)

    def is_instrument(self, thread: Actor) -> bool:
        role = self.roles.get(thread.tid)
        return role == "recorder" if role else thread.name in _OWN_PROGRAMS
