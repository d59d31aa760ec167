"""The causes. To add one, add a rule: it claims slices, says who is behind them and what might help."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from wcrt.diagnosis.waits import Wait, WaitKind
from wcrt.diagnosis.walk import Slice, State
from wcrt.model.run import TaskRun
from wcrt.model.table import WAKE_UP


class Remedy(StrEnum):
    WRITER_THREAD = "writer-thread"
    IO_URING = "io-uring"
    HIGHER_PRIORITY = "higher-priority"
    ISOLATED_CPU = "isolated-cpu"
    PRIORITY_INHERITANCE = "priority-inheritance"
    LOCKED_MEMORY = "locked-memory"
    OTHER_KERNEL = "other-kernel"


@dataclass(frozen=True)
class Rule:
    name: str
    label: str
    """It completes "the time went to …"."""
    claims: Callable[[Slice], bool]
    culprit: Callable[[Slice], str]
    remedies: Callable[[Slice], Iterable[Remedy]] = lambda _: ()


_WRITE_ELSEWHERE = (Remedy.WRITER_THREAD, Remedy.IO_URING)


def _rival(piece: Slice) -> str:
    return piece.rival.name if piece.rival and not piece.rival.is_idle else ""


def _waker(piece: Slice) -> str:
    waker = piece.waits[0].waker if piece.waits else None
    return waker.name if waker and not waker.serves_interrupts else ""


def _is_unexplained(piece: Slice) -> bool:
    return piece.waits_for is WaitKind.UNKNOWN or (piece.state is State.UNKNOWN and not piece.waits)


def _is_preempted(piece: Slice) -> bool:
    """A thread that the task waits for counts too, if its rival would have beaten the task as well."""
    if piece.state is not State.QUEUED or piece.rival is None:
        return False
    return piece.is_tasks_work or piece.rival.outranks(piece.task)


def _is_waking_up(piece: Slice) -> bool:
    if piece.state is State.DELAYED:
        return piece.is_tasks_work or (piece.thread.is_real_time and piece.waits_for is not WaitKind.DISK)
    # Before the cycle's first instruction, all that the task does or sleeps for is the kernel's.
    # But where that moment is only estimated, what runs before it may be the program's own code.
    if piece.waits:
        return piece.waits_for is WaitKind.TIMER and piece.phase.endswith(WAKE_UP)
    return piece.state is State.DUE or (piece.state is State.RUNNING and piece.phase == WAKE_UP)


def _first_lock(piece: Slice) -> Wait:
    return next(wait for wait in piece.waits if wait.kind is WaitKind.LOCK)


def _holder(piece: Slice) -> str:
    waker = _first_lock(piece).waker
    return waker.name if waker else ""


def _for_lock(piece: Slice) -> Iterable[Remedy]:
    wait = _first_lock(piece)
    if wait.is_in_file_call:
        return _WRITE_ELSEWHERE
    if any("futex" in frame for frame in wait.stack):
        return (Remedy.PRIORITY_INHERITANCE,) if piece.state is State.QUEUED else ()
    return Remedy.OTHER_KERNEL, Remedy.ISOLATED_CPU


def _for_helper(piece: Slice) -> Iterable[Remedy]:
    return (Remedy.ISOLATED_CPU,) if piece.state is State.QUEUED else ()


UNEXPLAINED = Rule("unexplained", "unexplained", _is_unexplained, lambda piece: piece.note)

# The first rule that claims a slice has it.
RULES = (
    UNEXPLAINED,
    Rule(
        "throttled",
        "the fair server or throttling",
        lambda piece: piece.state is State.THROTTLED,
        _rival,
        lambda _: (Remedy.ISOLATED_CPU,),
    ),
    Rule(
        "preempted",
        "preemption",
        _is_preempted,
        _rival,
        lambda _: (Remedy.HIGHER_PRIORITY, Remedy.ISOLATED_CPU),
    ),
    Rule(
        "interrupts",
        "interrupts",
        lambda piece: piece.state is State.INTERRUPTED,
        lambda piece: piece.note,
        lambda _: (Remedy.ISOLATED_CPU, Remedy.OTHER_KERNEL),
    ),
    Rule(
        "wake_up",
        "timer and wake-up delay",
        _is_waking_up,
        _rival,
        lambda _: (Remedy.OTHER_KERNEL, Remedy.ISOLATED_CPU),
    ),
    Rule(
        "page_faults",
        "page faults",
        lambda piece: (
            piece.waits_for is WaitKind.PAGE or (piece.state is State.FAULTING and piece.is_tasks_work)
        ),
        lambda piece: f"{piece.note} faults" if piece.state is State.FAULTING else "faults that blocked",
        lambda _: (Remedy.LOCKED_MEMORY,),
    ),
    Rule(
        "disk",
        "waiting for the disk or journal",
        lambda piece: piece.waits_for is WaitKind.DISK,
        lambda piece: piece.note if piece.state is State.BLOCKED else _waker(piece),
        lambda _: _WRITE_ELSEWHERE,
    ),
    Rule(
        "network",
        "waiting for the network",
        lambda piece: piece.waits_for is WaitKind.NETWORK,
        _waker,
        _for_helper,
    ),
    Rule("lock", "waiting for a lock", lambda piece: piece.waits_for is WaitKind.LOCK, _holder, _for_lock),
    Rule("thread", "waiting for another thread", lambda piece: piece.waits_for is WaitKind.THREAD, _waker),
    Rule("sleep", "its own sleep", lambda piece: piece.waits_for is WaitKind.TIMER, lambda _: ""),
    Rule("own_cpu", "its own CPU time", lambda piece: True, lambda piece: piece.phase),
)

BACKLOG = "backlog"
LABELS = {BACKLOG: "waiting behind the previous cycle"} | {
    rule.name: rule.label for rule in (*reversed(RULES[1:]), UNEXPLAINED)
}
"""Every part of a cycle, in the order that they are shown."""


def rule_for(piece: Slice) -> Rule:
    return next(rule for rule in RULES if rule.claims(piece))


def is_open_to(run: TaskRun, remedy: Remedy) -> bool:
    """False for what the run already had, or its machine cannot give."""
    match remedy:
        case Remedy.WRITER_THREAD:
            return not run.threads("writer")
        case Remedy.IO_URING:
            return not run.threads("io-worker", "reaper")
        case Remedy.LOCKED_MEMORY:
            return not run.manifest.memory_locked
        case Remedy.ISOLATED_CPU:
            return run.manifest.host.cpus != 1
    return True
