"""What every thread, CPU and disk did during one stretch of unbroken trace."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

Stack = tuple[str, ...]
"""Kernel functions, innermost first."""

_FIRST_NORMAL_PRIO = 100
_INTERRUPT_THREADS = ("ksoftirqd/", "ktimers/", "irq/")


class Event(NamedTuple):
    time_ns: int
    cpu: int
    tid: int
    comm: str
    event: str
    text: str
    stack: list[str] | None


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
    is_idle_worker: bool = False


@dataclass
class Turn:
    """A CPU's time between two context switches."""

    start_ns: int
    end_ns: int
    thread: Actor
    jumped_queue: bool = False
    """It took the CPU from a more urgent thread that still wanted it."""
    leaving: Actor | None = None
    """The thread as it left, when a lent priority may have gone. None if that was not seen."""
    stack: Stack = ()


@dataclass(frozen=True)
class Episode:
    """An interrupt or a page fault."""

    start_ns: int
    end_ns: int
    name: str


@dataclass
class Request:
    """From when the disk was given it until it was done."""

    start_ns: int
    end_ns: int
    device: str
    operation: str
    size: int
    owner: str


@dataclass
class Scene:
    start_ns: int
    end_ns: int
    sees_all: bool
    """False when only the workload's own threads were traced."""
    roles: Mapping[int, str]
    """Of the threads that the run declares."""
    stretches: dict[int, list[Stretch]] = field(default_factory=lambda: defaultdict(list))
    """By thread."""
    turns: dict[int, list[Turn]] = field(default_factory=lambda: defaultdict(list))
    """By CPU."""
    interrupts: dict[tuple[int, int], list[Episode]] = field(default_factory=lambda: defaultdict(list))
    """By the CPU and the thread that they landed on."""
    faults: dict[int, list[Episode]] = field(default_factory=lambda: defaultdict(list))
    """By thread."""
    requests: list[Request] = field(default_factory=list)
