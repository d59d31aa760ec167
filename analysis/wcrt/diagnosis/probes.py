"""The user's events and the probed calls as marks, and the time that the probes took."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wcrt.diagnosis.scene import Episode, Event, Handlers, Mark, Scene


@dataclass(frozen=True)
class Probing:
    """What a run was asked to record besides."""

    events: tuple[str, ...] = ()
    entries: Mapping[str, str] = field(default_factory=dict)
    """Each function's name, by the event."""
    returns: Mapping[str, str] = field(default_factory=dict)
    cost_ns: int = 0
    """Of an entry and a return."""


class Probes:
    def __init__(self, scene: Scene, probing: Probing) -> None:
        self.scene, self.half_ns = scene, probing.cost_ns // 2
        self.entries, self.returns = probing.entries, probing.returns
        self.open: dict[tuple[int, str], list[int]] = {}
        self.handlers: Handlers = {
            **dict.fromkeys(probing.events, self.mark),
            **dict.fromkeys(self.entries, self.enter),
            **dict.fromkeys(self.returns, self.leave),
        }

    def mark(self, event: Event) -> None:
        self.scene.marks.append(Mark(event.time_ns, event.time_ns, event.tid, event.event, event.text))

    def enter(self, event: Event) -> None:
        self.open.setdefault((event.tid, self.entries[event.event]), []).append(event.time_ns)
        self.charge(event.tid, event.time_ns, event.time_ns + self.half_ns)

    def leave(self, event: Event) -> None:
        name = self.returns[event.event]
        if starts := self.open.get((event.tid, name)):
            self.scene.marks.append(Mark(starts.pop(), event.time_ns, event.tid, name))
        self.charge(event.tid, event.time_ns - self.half_ns, event.time_ns)

    def charge(self, tid: int, start_ns: int, end_ns: int) -> None:
        charged = self.scene.probes[tid]
        start_ns = max(start_ns, charged[-1].end_ns) if charged else start_ns
        if start_ns < end_ns:
            charged.append(Episode(start_ns, end_ns, ""))
