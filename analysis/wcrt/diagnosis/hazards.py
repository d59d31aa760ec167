"""What a real-time thread did in its cycles that can stall it one day, whether or not it did this time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wcrt.diagnosis.cycle import Cycle
from wcrt.diagnosis.waits import Wait, WaitKind
from wcrt.diagnosis.walk import State
from wcrt.model.group import partition

LABELS = {
    "page_faults": "page faults",
    "file_io": "file I/O",
    "lock": "a lock that does not inherit priority",
    "less_urgent": "waiting for a less urgent thread",
}
_MOST_EXAMPLES = 3


@dataclass(frozen=True)
class Hazard:
    name: str
    cycles: int
    """In how many of the explained cycles it was seen."""
    examples: tuple[str, ...]
    """The commonest first."""

    @property
    def label(self) -> str:
        return LABELS[self.name]


def find(cycles: Sequence[Cycle]) -> list[Hazard]:
    distinct = {cycle.span: cycle for cycle in cycles if cycle.task.is_real_time}.values()
    seen = [dict.fromkeys(_in_cycle(cycle)) for cycle in distinct]
    by_name = partition((pair for pairs in seen for pair in pairs), lambda pair: pair[0])
    return [
        Hazard(
            name,
            sum(any(kind == name for kind, _ in pairs) for pairs in seen),
            tuple(example for (_, example), _ in Counter(by_name[name]).most_common(_MOST_EXAMPLES)),
        )
        for name in LABELS
        if name in by_name
    ]


def _in_cycle(cycle: Cycle) -> Iterator[tuple[str, str]]:
    for access in cycle.file_accesses:
        yield "file_io", access.name
    for piece in cycle.slices:
        if piece.waits and not piece.instrument:
            yield from _in_wait(piece.waits[0])
        elif piece.state is State.FAULTING:
            yield "page_faults", f"{piece.note} faults"


def _in_wait(wait: Wait) -> Iterator[tuple[str, str]]:
    where = f" in {wait.place}" if wait.place else ""
    if wait.kind is WaitKind.PAGE:
        yield "page_faults", "faults that blocked"
    elif wait.kind is WaitKind.DISK or wait.is_in_file_call:
        yield "file_io", f"waited{where}"
    if wait.inherits or wait.kind is WaitKind.STOP:
        return
    if wait.kind is WaitKind.LOCK:
        yield (
            "lock",
            f"{wait.call or 'a lock'}{where}" + (f", held by {wait.waker.name}" if wait.waker else ""),
        )
    elif wait.waker and wait.kind is not WaitKind.TIMER and wait.thread.outranks(wait.waker):
        yield "less_urgent", str(wait.waker)
