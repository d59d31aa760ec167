"""The interrupts and disk requests of a scene."""

import re
from dataclasses import dataclass

from wcrt.diagnosis.scene import Actor, Episode, Event, Handlers, Mark, Request, Scene
from wcrt.model.units import US

UNNAMED = "unseen"
"""An interrupt that woke a thread, and whose start is not in the trace."""
LOOPBACK = "NET_ softirq"
"""Under PREEMPT_RT a thread runs only the softirqs that it raises, and it raises them by sending."""

_TAIL_NS = 15 * US
"""A softirq that starts this soon after a handler is that interrupt's tail."""
_COMPLETION_NS = 100 * US
"""A waking this soon after a request's completion, on its CPU, is part of it."""
_SECTOR = 512

_HANDLER = re.compile(r"irq=\d+ name=(.*)")
_SOFTIRQ = re.compile(r"action=(\w+)")
_REQUEST = re.compile(r"(\d+,\d+) (\w+) (?:\d+ )?(?:\(.*?\) )?(\d+) \+ (\d+) [^\[]*\[(.*)\]")


@dataclass(frozen=True)
class _Open:
    start_ns: int
    name: str
    is_intruder: bool
    """False for work that the thread brought on itself, such as delivering what it sent over loopback."""


class Interrupts:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        # By CPU and thread: under PREEMPT_RT a thread can lose its CPU in the middle of a softirq.
        self.hard: dict[tuple[int, int], _Open] = {}
        self.soft: dict[tuple[int, int], _Open] = {}
        self.tail_from_ns: dict[int, int] = {}
        self.handlers: Handlers = {
            "irq:irq_handler_entry": self.begin_hard,
            "irq:irq_handler_exit": self.end_hard,
            "irq_vectors:local_timer_entry": self.begin_hard,
            "irq_vectors:local_timer_exit": self.end_hard,
            "irq:softirq_entry": self.begin_soft,
            "irq:softirq_exit": self.end_soft,
            "timer:hrtimer_expire_entry": self.expire,
        }

    def begin_hard(self, event: Event) -> None:
        match = _HANDLER.match(event.text)
        self.hard[event.cpu, event.tid] = _Open(event.time_ns, match[1] if match else "local timer", True)

    def end_hard(self, event: Event) -> None:
        self.close(self.hard, event)
        self.tail_from_ns[event.cpu] = event.time_ns
        if event.text.endswith("resched=0"):
            self.scene.contented[event.cpu].append(event.time_ns)

    def expire(self, event: Event) -> None:
        if "function=sched_cfs_period_timer" in event.text:
            self.scene.refills.append(event.time_ns)

    def begin_soft(self, event: Event) -> None:
        action = match[1] if (match := _SOFTIRQ.search(event.text)) else "unknown"
        is_intruder = self.is_tail(event) or not action.startswith("NET_")
        self.soft[event.cpu, event.tid] = _Open(event.time_ns, f"{action} softirq", is_intruder)

    def end_soft(self, event: Event) -> None:
        if self.close(self.soft, event):
            self.tail_from_ns[event.cpu] = event.time_ns

    def is_tail(self, event: Event) -> bool:
        return event.cpu in self.tail_from_ns and event.time_ns - self.tail_from_ns[event.cpu] < _TAIL_NS

    def switch(self, cpu: int) -> None:
        self.tail_from_ns.pop(cpu, None)

    def close(self, opened: dict[tuple[int, int], _Open], event: Event) -> bool:
        begun = opened.pop((event.cpu, event.tid), None)
        if begun is None or not begun.is_intruder:
            return False
        self.scene.interrupts[event.cpu, event.tid].append(Episode(begun.start_ns, event.time_ns, begun.name))
        return True

    def under_way(self, event: Event, thread: Actor) -> tuple[str, bool]:
        """The interrupt that the event happened in, and whether that is no work of the thread's own."""
        context = event.text.rpartition(" in=")[2]  # perf's traces lack it
        hard, soft = (opened.get((event.cpu, event.tid)) for opened in (self.hard, self.soft))
        if context == "thread":
            return "", False
        if context == "hardirq" or (hard and context != "softirq"):
            return hard.name if hard else UNNAMED, True
        if context == "softirq" and "irq:softirq_entry" not in self.scene.recorded:
            return UNNAMED if thread.serves_interrupts else LOOPBACK, False
        if soft or context == "softirq":
            is_intruder = soft.is_intruder if soft else True
            return soft.name if soft else UNNAMED, is_intruder and not thread.serves_interrupts
        return "", False

    def finish(self) -> None:
        """A handler that interrupted a softirq counts as part of it."""
        for episodes in self.scene.interrupts.values():
            outer: list[Episode] = []
            for episode in sorted(episodes, key=lambda episode: episode.start_ns):
                if not outer or episode.start_ns >= outer[-1].end_ns:
                    outer.append(episode)
            episodes[:] = outer


class Disks:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.owners: dict[tuple[str, str], str] = {}
        self.in_flight: dict[tuple[str, str], Request] = {}
        self.busy_devices: set[str] = set()
        self.completions: dict[int, Event] = {}
        self.handlers: Handlers = dict.fromkeys(
            ("block:block_getrq", "block:block_rq_issue", "block:block_rq_complete"), self.follow
        )

    def follow(self, event: Event) -> None:
        if not (match := _REQUEST.match(event.text)):
            return
        device, flags, sector, sectors, comm = match.groups()
        size = int(sectors) * _SECTOR
        key = (device, sector if size else "flush")
        request = Request(event.time_ns, self.scene.end_ns, device, _operation(flags, size), size, "")
        if event.event.endswith("getrq"):
            # Whoever issues it may be a kernel worker that only empties the queue.
            self.owners[key] = comm
            self.scene.file_accesses.append(
                Mark(event.time_ns, event.time_ns, event.tid, "made a disk request")
            )
        elif event.event.endswith("issue"):
            request.owner = self.owners.pop(key, "" if comm.startswith("kworker") else comm)
            self.in_flight[key] = request
            self.scene.requests.append(request)
            self.busy_devices.add(device)
        else:
            self.completions[event.cpu] = event
            if issued := self.in_flight.pop(key, None):
                issued.end_ns = event.time_ns
            elif device not in self.busy_devices:  # issued before the scene
                request.start_ns, request.end_ns = self.scene.start_ns, event.time_ns
                self.scene.requests.insert(0, request)
                self.busy_devices.add(device)

    def has_just_completed(self, event: Event) -> bool:
        last = self.completions.get(event.cpu)
        return last is not None and last.tid == event.tid and event.time_ns - last.time_ns < _COMPLETION_NS


def _operation(flags: str, size: int) -> str:
    if not size:
        return "flush"
    return {"R": "read", "W": "write", "D": "discard"}.get(flags.lstrip("F")[:1], "request")
