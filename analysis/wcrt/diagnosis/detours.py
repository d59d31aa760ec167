"""What took a running thread away from its own code: page faults, spins on kernel locks, signal handlers."""

import re
from dataclasses import replace
from itertools import dropwhile, pairwise

from wcrt.diagnosis.scene import Episode, Event, Handlers, Scene
from wcrt.model.units import MS, US

FAULT = "page-faults"
SIGNAL_RETURN = "syscalls:sys_enter_rt_sigreturn"
SPIN = "lock:contention_begin"
COPY_ON_WRITE = "copy-on-write"
UNENDED = "a signal's handler began, and its end is not seen"
FAULTS_LOST = "it was running, but its page faults were overwritten"
SAMPLED = "sampled"
"""A spin that only a tick has shown."""

_LEAST_MAP_SPIN_NS = 50 * US
"""The memory map's events come whether or not it is free."""
_LEAST_SAMPLED_NS, _LONGEST_TICK_NS = 500 * US, 10 * MS
_SPINNING = re.compile(r"rwsem_(optimistic_spin|spin_on_owner)|osq_lock")
_OF_INTERRUPTS = ("irq:", "irq_vectors:", "timer:")
_DELIVERY = re.compile(r"sig=(\d+) .*sa_handler=(\w+)")
_SIGNALS = {2: "SIGINT", 10: "SIGUSR1", 12: "SIGUSR2", 14: "SIGALRM", 17: "SIGCHLD", 27: "SIGPROF"}
"""As Linux numbers them on Arm and x86, whatever this computer does."""


class Detours:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.faults: dict[int, Event] = {}
        self.spins: dict[int, Event] = {}
        self.sampled: dict[int, Episode] = {}
        self.seen_ns: dict[int, int] = {}
        """When each thread was last known not to spin."""
        self.deliveries: dict[int, list[Episode]] = {}
        self.handlers: Handlers = {
            FAULT: self.begin_fault,
            "minor-faults": self.end_fault,
            "major-faults": self.end_fault,
            SPIN: self.begin_spin,
            "lock:contention_end": self.end_spin,
            "mmap_lock:mmap_lock_start_locking": self.begin_spin,
            "mmap_lock:mmap_lock_acquire_returned": self.end_spin,
            "signal:signal_deliver": self.begin_handler,
            SIGNAL_RETURN: self.end_handler,
        }

    def begin_fault(self, event: Event) -> None:
        self.faults[event.tid] = event

    def end_fault(self, event: Event) -> None:
        if begun := self.faults.pop(event.tid, None):
            name = COPY_ON_WRITE if begun.text == "present" else event.event.removesuffix("-faults")
            self.scene.faults[event.tid].append(Episode(begun.time_ns, event.time_ns, name))

    def begin_spin(self, event: Event) -> None:
        """A lock that is met on the way to another is part of that wait."""
        begun = self.spins.get(event.tid)
        if not begun or begun.event == event.event != SPIN:  # a killed or a failed try has no end
            self.spins[event.tid] = event

    def end_spin(self, event: Event) -> None:
        begun = self.spins.get(event.tid)
        if begun and begun.text.partition(" ")[0] == event.text.partition(" ")[0]:
            del self.spins[event.tid]
            stack = tuple(begun.stack or ()) if begun.event == SPIN else ("mmap_lock",)
            if begun.event == SPIN or event.time_ns - begun.time_ns > _LEAST_MAP_SPIN_NS:
                self.scene.spins[event.tid].append(Episode(begun.time_ns, event.time_ns, "", stack))

    def sample(self, event: Event) -> None:
        """A tick that finds a thread spinning stands for the time between its other events."""
        is_tick = event.event.startswith(_OF_INTERRUPTS) or event.text.endswith(("in=hardirq", "in=softirq"))
        if is_tick and event.stack and any(map(_SPINNING.match, event.stack)):
            since_ns = max(self.seen_ns.get(event.tid, 0), event.time_ns - _LONGEST_TICK_NS)
            where = tuple(dropwhile(lambda frame: not _SPINNING.match(frame), event.stack))
            self.sampled.setdefault(event.tid, Episode(since_ns, 0, SAMPLED, where))
        elif not is_tick or event.stack:
            self.seen_ns[event.tid] = event.time_ns
            begun = self.sampled.pop(event.tid, None)
            if begun and event.time_ns - begun.start_ns > _LEAST_SAMPLED_NS and event.tid not in self.spins:
                self.scene.spins[event.tid].append(replace(begun, end_ns=event.time_ns))

    def begin_handler(self, event: Event) -> None:
        # 0 and 1 are the default action and none.
        if (match := _DELIVERY.match(event.text)) and int(match[2], 16) > 1:
            name = _SIGNALS.get(int(match[1]), f"signal {match[1]}")
            self.deliveries.setdefault(event.tid, []).append(Episode(event.time_ns, self.scene.end_ns, name))

    def end_handler(self, event: Event) -> None:
        if nested := self.deliveries.get(event.tid):
            begun = nested.pop()
            if not nested:
                self.scene.handlers[event.tid].append(replace(begun, end_ns=event.time_ns))

    def fall_asleep(self, event: Event, tid: int) -> None:
        if (nested := self.deliveries.get(tid)) and SIGNAL_RETURN not in self.scene.recorded:
            self.scene.handlers[tid].append(Episode(nested[0].start_ns, event.time_ns, UNENDED))
            nested.clear()

    def finish(self) -> None:
        for tid, nested in self.deliveries.items():
            self.scene.handlers[tid] += [replace(one, name=UNENDED) for one in nested[:1]]
        for faults in self.scene.faults.values():
            _add_trap_time(faults)


def _add_trap_time(faults: list[Episode]) -> None:
    """The events lie inside the handler. The shortest gap between two faults is the way out and in again."""
    gap_ns = min((second.start_ns - first.end_ns for first, second in pairwise(faults)), default=0)
    if faults and gap_ns <= 2 * min(fault.end_ns - fault.start_ns for fault in faults):
        faults[:] = (replace(fault, end_ns=fault.end_ns + gap_ns) for fault in faults)
