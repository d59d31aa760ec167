"""From trace events to a scene. The field formats are those of Linux's include/trace/events."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

from wcrt.diagnosis.devices import Disks, Interrupts
from wcrt.diagnosis.scene import Actor, Doing, Episode, Event, Scene, Stretch, Turn, Waking

SWITCH = "sched:sched_switch"
WAKING = "sched:sched_waking"
OWN_SWITCH = "PERF_RECORD_SWITCH"
"""When one process is traced, only this says that a thread of it has got a CPU."""
FAULT = "page-faults"

_SWITCH = re.compile(
    r"prev_comm=(.*) prev_pid=(\d+) prev_prio=(-?\d+) prev_state=(\S+) ==> "
    r"next_comm=(.*) next_pid=(\d+) next_prio=(-?\d+)"
)
_WAKING = re.compile(r"comm=(.*) pid=(\d+) prio=(-?\d+)")
# The same two as libtraceevent's plugin prints them, where it is installed.
_SHORT_SWITCH = re.compile(r"(.*):(\d+) \[(-?\d+)\] (\S+) ==> (.*):(\d+) \[(-?\d+)\]")
_SHORT_WAKING = re.compile(r"(.*):(\d+) \[(-?\d+)\]")


def parse_switch(text: str) -> tuple[Actor, str, Actor] | None:
    """The thread that leaves, its state, and the thread that comes."""
    match = _SWITCH.match(text) or _SHORT_SWITCH.match(text)
    if not match:
        return None
    return (
        Actor(int(match[2]), match[1], int(match[3])),
        match[4],
        Actor(int(match[6]), match[5], int(match[7])),
    )


def replay(scene: Scene, events: Iterable[Event], kernel_tids: Mapping[int, int]) -> Scene:
    """Fill in an empty scene. `kernel_tids` translates the ids of a workload in a PID namespace."""
    player = _Player(scene)
    for event in events:
        if handle := player.handlers.get(event.event):
            tid = kernel_tids.get(event.tid, event.tid)
            handle(event if tid == event.tid else event._replace(tid=tid))
    player.finish()
    return scene


class _Player:
    """A thread's last stretch and a CPU's last turn run to the scene's end until an event cuts them."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.interrupts, self.disks = Interrupts(scene), Disks(scene)
        self.early_wakings: dict[int, Waking] = {}
        self.last_exit: Waking | None = None
        self.fault_starts: dict[int, int] = {}
        self.handlers: dict[str, Callable[[Event], None]] = {
            SWITCH: self.switch,
            OWN_SWITCH: self.own_switch,
            WAKING: self.wake,
            "sched:sched_process_exit": self.exit,
            FAULT: self.begin_fault,
            "minor-faults": self.end_fault,
            "major-faults": self.end_fault,
            **self.interrupts.handlers,
            **self.disks.handlers,
        }

    def switch(self, event: Event) -> None:
        if not (parsed := parse_switch(event.text)):
            return
        old, state, new = parsed
        still_ready = state.startswith("R")
        self.interrupts.switch(event.cpu)
        turns = self.scene.turns[event.cpu]
        if not turns and self.scene.sees_all:
            turns.append(Turn(self.scene.start_ns, event.time_ns, old))
        if turns and turns[-1].thread.tid == old.tid:
            turns[-1].leaving, turns[-1].stack = old, tuple(event.stack or ())
        self.give_turn(event, new).jumped_queue = still_ready and old.outranks(new)
        if not old.is_idle:
            self.leave(event, old, Doing.READY if still_ready else Doing.BLOCKED).is_idle_worker = (
                state == "I"
            )
        if self.scene.sees_all and not new.is_idle:
            self.enter(event, new)

    def own_switch(self, event: Event) -> None:
        if event.text.startswith("IN") and not self.scene.sees_all:
            known = self.scene.stretches[event.tid]
            thread = known[-1].thread if known else Actor(event.tid, event.comm)
            turns = self.scene.turns[event.cpu]
            if not turns or turns[-1].thread.tid != event.tid:
                self.give_turn(event, thread)
            self.enter(event, thread)

    def give_turn(self, event: Event, thread: Actor) -> Turn:
        turns = self.scene.turns[event.cpu]
        if turns:
            turns[-1].end_ns = event.time_ns
        turns.append(Turn(event.time_ns, self.scene.end_ns, thread))
        return turns[-1]

    def leave(self, event: Event, thread: Actor, doing: Doing) -> Stretch:
        last = self.last_stretch(thread, Doing.RUNNING, event.cpu)
        last.thread = thread
        if last.doing is not Doing.RUNNING:  # its arrival went unrecorded
            last.doing = Doing.UNKNOWN
        return self.begin(event, thread, doing)

    def enter(self, event: Event, thread: Actor) -> None:
        last = self.last_stretch(thread, Doing.READY, event.cpu)
        early = self.early_wakings.pop(thread.tid, None)
        if last.doing is Doing.BLOCKED and early:
            last.doing, last.waking = Doing.READY, early
        elif last.doing is Doing.BLOCKED and "do_wait" in last.stack:
            last.waking = self.last_exit
        if last.doing is Doing.RUNNING:  # its departure went unrecorded
            last.doing = Doing.UNKNOWN
        elif last.doing is Doing.READY and last.waking:
            last.cpu = event.cpu
        self.begin(event, thread, Doing.RUNNING).stack = ()

    def wake(self, event: Event) -> None:
        if not (match := _WAKING.match(event.text) or _SHORT_WAKING.match(event.text)):
            return
        thread = Actor(int(match[2]), match[1], int(match[3]))
        waking = self.waking(event)
        last = self.last_stretch(thread, Doing.BLOCKED, event.cpu)
        if last.doing is Doing.BLOCKED:
            last.waking = waking
            ready = self.begin(event, thread, Doing.READY)
            ready.waking, ready.cpu = waking, last.cpu
        elif last.doing is Doing.RUNNING:  # it is on its way to sleep, or will not go after all
            self.early_wakings[thread.tid] = waking

    def exit(self, event: Event) -> None:
        """A trace of one process loses sight of a child before that wakes its parent."""
        self.last_exit = Waking(event.time_ns, self.current(event))

    def waking(self, event: Event) -> Waking:
        thread = self.current(event)
        interrupt, is_intruder = self.interrupts.under_way(event, thread)
        by = None if is_intruder or thread.is_idle else thread
        return Waking(event.time_ns, by, interrupt, self.disks.has_just_completed(event))

    def current(self, event: Event) -> Actor:
        turns = self.scene.turns[event.cpu]
        if turns and (self.scene.sees_all or turns[-1].thread.tid == event.tid):
            return turns[-1].thread
        thread = Actor(event.tid, event.comm)
        if self.scene.sees_all and not thread.is_idle:
            self.last_stretch(thread, Doing.RUNNING, event.cpu)
        return thread

    def last_stretch(self, thread: Actor, otherwise: Doing, cpu: int) -> Stretch:
        """A thread's first event also tells what it had been doing since the scene began."""
        stretches = self.scene.stretches[thread.tid]
        if not stretches:
            stretches.append(Stretch(self.scene.start_ns, self.scene.end_ns, otherwise, thread, cpu))
        return stretches[-1]

    def begin(self, event: Event, thread: Actor, doing: Doing) -> Stretch:
        stretches = self.scene.stretches[thread.tid]
        stretches[-1].end_ns = event.time_ns
        stack = tuple(event.stack or ())
        stretches.append(Stretch(event.time_ns, self.scene.end_ns, doing, thread, event.cpu, stack))
        return stretches[-1]

    def begin_fault(self, event: Event) -> None:
        self.fault_starts[event.tid] = event.time_ns

    def end_fault(self, event: Event) -> None:
        if (start_ns := self.fault_starts.pop(event.tid, None)) is not None:
            name = event.event.removesuffix("-faults")
            self.scene.faults[event.tid].append(Episode(start_ns, event.time_ns, name))

    def finish(self) -> None:
        self.interrupts.finish()
        for faults in self.scene.faults.values():
            _add_trap_time(faults)


def _add_trap_time(faults: list[Episode]) -> None:
    """The events lie inside the handler. The shortest gap between two faults is the way out and in again."""
    gap_ns = min((second.start_ns - first.end_ns for first, second in pairwise(faults)), default=0)
    if faults and gap_ns <= 2 * min(fault.end_ns - fault.start_ns for fault in faults):
        faults[:] = (replace(fault, end_ns=fault.end_ns + gap_ns) for fault in faults)
