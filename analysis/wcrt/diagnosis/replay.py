"""From trace events to a scene. The field formats are those of Linux's include/trace/events."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from wcrt.diagnosis.calls import Asked, Calls
from wcrt.diagnosis.detours import Detours
from wcrt.diagnosis.devices import Disks, Interrupts
from wcrt.diagnosis.probes import Probes, Probing
from wcrt.diagnosis.scene import Actor, Call, Doing, Event, Handlers, Scene, Stretch, Turn, Waking
from wcrt.model.units import US

SWITCH = "sched:sched_switch"
WAKING = "sched:sched_waking"
OWN_SWITCH = "PERF_RECORD_SWITCH"
"""In perf's trace of one process, only this says that a thread of it has got a CPU."""

_SWITCH = re.compile(
    r"prev_comm=(.*) prev_pid=(\d+) prev_prio=(-?\d+) prev_state=(\S+) ==> "
    r"next_comm=(.*) next_pid=(\d+) next_prio=(-?\d+)"
)
_WAKING = re.compile(r"comm=(.*) pid=(\d+) prio=(-?\d+)(?: target_cpu=(\d+))?")
_MIGRATION = re.compile(r".* pid=(\d+) prio=-?\d+ orig_cpu=\d+ dest_cpu=(\d+)")
# The first two as libtraceevent's plugin prints them, where perf has it.
_SHORT_SWITCH = re.compile(r"(.*):(\d+) \[(-?\d+)\] (\S+) ==> (.*):(\d+) \[(-?\d+)\]")
_SHORT_WAKING = re.compile(r"(.*):(\d+) \[(-?\d+)\]()")
_SIGCONT = "sig=18 "
_CONTINUING_NS = 500 * US
"""SIGCONT wakes the threads first, and is traced after that."""


def parse_switch(text: str) -> tuple[Actor, str, Actor] | None:
    """The thread that leaves, its state, and the thread that comes."""
    match = _SWITCH.match(text) or _SHORT_SWITCH.match(text)
    if not match:
        return None
    return (
        Actor(int(match[2]), match[1], int(match[3])),
        match[4].replace("W", "I"),  # Debian 12's plugin has the letters of an older kernel
        Actor(int(match[6]), match[5], int(match[7])),
    )


def replay(scene: Scene, events: Iterable[Event], kernel_tids: Mapping[int, int], probing: Probing) -> Scene:
    """Fill in an empty scene. `kernel_tids` translates the ids of a workload in a PID namespace."""
    player, probes = _Player(scene), Probes(scene, probing)
    for event in events:
        if (tid := kernel_tids.get(event.tid, event.tid)) != event.tid:
            event = event._replace(tid=tid)
        player.detours.sample(event)
        for handlers in (player.handlers, probes.handlers):
            if handle := handlers.get(event.event):
                handle(event)
    player.interrupts.finish()
    player.detours.finish()
    return scene


class _Player:
    """A thread's last stretch and a CPU's last turn run to the scene's end until an event cuts them."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.interrupts, self.disks = Interrupts(scene), Disks(scene)
        self.calls, self.detours = Calls(scene), Detours(scene)
        self.early_wakings: dict[int, Waking] = {}
        self.sleeps: dict[int, Asked | None] = {}
        self.last_exit: Waking | None = None
        self.handlers: Handlers = {
            SWITCH: self.switch,
            OWN_SWITCH: self.own_switch,
            WAKING: self.wake,
            "sched:sched_migrate_task": self.migrate,
            "sched:sched_process_exit": self.exit,
            "signal:signal_generate": self.signal,
            **self.interrupts.handlers,
            **self.disks.handlers,
            **self.calls.handlers,
            **self.detours.handlers,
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
            turns[-1].thread = old if turns[-1].is_glimpsed else turns[-1].thread
        self.give_turn(event, new).jumped_queue = still_ready and old.outranks(new)
        if self.scene.follows(old):
            self.leave(event, old, Doing.READY if still_ready else Doing.BLOCKED).state = state
        if self.scene.follows(new):
            self.enter(event, new)

    def own_switch(self, event: Event) -> None:
        known = self.scene.stretches[event.tid]
        turns = self.scene.turns[event.cpu]
        has_cpu = known and known[-1].doing is Doing.RUNNING and turns and turns[-1].thread.tid == event.tid
        if event.text.startswith("IN") and not self.scene.sees_all and not has_cpu:
            thread = known[-1].thread if known else Actor(event.tid, event.comm)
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
        stretch = self.begin(event, thread, doing)
        if doing is Doing.BLOCKED:
            asked = self.sleeps[thread.tid] = self.calls.recent(event, thread.tid)
            stretch.call = asked.call if asked and " prev_state=S" in event.text else None
            self.detours.fall_asleep(event, thread.tid)
            if stretch.call:
                del self.calls.latest[thread.tid]
        return stretch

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
        elif last.doing is Doing.READY:
            self.calls.resume(event, thread.tid, last.start_ns)
        self.detours.seen_ns[thread.tid] = event.time_ns
        self.begin(event, thread, Doing.RUNNING).stack = ()

    def wake(self, event: Event) -> None:
        if not (match := _WAKING.match(event.text) or _SHORT_WAKING.match(event.text)):
            return
        thread = Actor(int(match[2]), match[1], int(match[3]))
        waking = self.waking(event)
        if not self.scene.follows(thread):
            return
        last = self.last_stretch(thread, Doing.BLOCKED, event.cpu)
        if last.doing is Doing.BLOCKED:
            last.waking = waking
            self.calls.lockers.pop(thread.tid, None)
            last.call = self.confirmed_call(event, last, waking)
            ready = self.begin(event, thread, Doing.READY)
            ready.waking, ready.cpu = waking, int(match[4]) if match[4] else last.cpu
        elif last.doing is Doing.RUNNING:  # it is on its way to sleep, or will not go after all
            self.early_wakings[thread.tid] = waking

    def confirmed_call(self, event: Event, blocked: Stretch, waking: Waking) -> Call | None:
        """A futex call may have returned at once, and the thread have blocked in the next thing."""
        asked = self.sleeps.get(blocked.thread.tid)
        if blocked.stack or not waking.thread or waking.thread.serves_interrupts:
            is_timeout = waking.is_by_timer or not waking.interrupt
            return blocked.call if blocked.stack or is_timeout else None
        answer = self.calls.recent(event, waking.thread.tid)
        if asked is None:  # it blocked before the scene
            return answer.call if answer and answer.call is Call.INHERITING_MUTEX else None
        return blocked.call if not asked.futex or (answer and answer.futex == asked.futex) else None

    def migrate(self, event: Event) -> None:
        match = _MIGRATION.match(event.text)
        stretches = self.scene.stretches.get(int(match[1])) if match else None
        if match and stretches and (last := stretches[-1]).doing is Doing.READY:
            stretches.append(replace(last, start_ns=event.time_ns, cpu=int(match[2])))
            last.end_ns = event.time_ns

    def exit(self, event: Event) -> None:
        """perf's trace of one process loses sight of a child before that wakes its parent."""
        self.last_exit = Waking(event.time_ns, self.current(event))

    def signal(self, event: Event) -> None:
        """It shows a stop that began before the scene."""
        for stretches in self.scene.stretches.values() if event.text.startswith(_SIGCONT) else ():
            first = stretches[0] if stretches else None
            if first and first.waking and first.waking.thread and first.waking.thread.tid == event.tid:
                is_prompt = event.time_ns - first.waking.time_ns < _CONTINUING_NS
                first.state = "T" if is_prompt and not first.state else first.state

    def waking(self, event: Event) -> Waking:
        thread = self.current(event)
        interrupt, is_intruder = self.interrupts.under_way(event, thread)
        by = None if is_intruder or thread.is_idle else thread
        return Waking(event.time_ns, by, interrupt, self.disks.has_just_completed(event), event.cpu)

    def current(self, event: Event) -> Actor:
        turns = self.scene.turns[event.cpu]
        if turns and (self.scene.sees_all or turns[-1].thread.tid == event.tid):
            return turns[-1].thread
        thread = Actor(event.tid, event.comm)
        if self.scene.sees_all and not thread.is_idle:
            self.last_stretch(thread, Doing.RUNNING, event.cpu)
        elif not self.scene.sees_all and not self.scene.follows(thread):
            self.give_turn(event, thread).is_glimpsed = True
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
