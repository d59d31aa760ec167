"""The causes. To add one, add a rule: it claims slices, says who is behind them and what might help."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from wcrt.diagnosis.detours import COPY_ON_WRITE
from wcrt.diagnosis.scene import Call
from wcrt.diagnosis.waits import Wait, WaitKind, is_plain_futex, place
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


def _for_preemption(piece: Slice) -> Iterable[Remedy]:
    """No priority gets past the deadline class, or the kernel's own 99."""
    can_be_passed = piece.rival is not None and piece.rival.prio > 0
    return (Remedy.HIGHER_PRIORITY, Remedy.ISOLATED_CPU) if can_be_passed else (Remedy.ISOLATED_CPU,)


def _for_throttling(piece: Slice) -> Iterable[Remedy]:
    """Only the fair server acts for other threads. A budget or a limit follows the thread to any CPU."""
    is_for_others = piece.rival and not piece.rival.is_idle and piece.thread.prio >= 0
    return (Remedy.ISOLATED_CPU,) if is_for_others else ()


def _for_faults(piece: Slice) -> Iterable[Remedy]:
    """A fork takes the right to write from locked pages too."""
    return () if piece.note == COPY_ON_WRITE else (Remedy.LOCKED_MEMORY,)


def _for_disk(piece: Slice) -> Iterable[Remedy]:
    """Behind a lock of the program's, the writing is not the task's to move."""
    return () if any(wait.is_for_users_lock for wait in piece.waits) else _WRITE_ELSEWHERE


def _first_lock(piece: Slice) -> Wait | None:
    return next((wait for wait in piece.waits if wait.kind is WaitKind.LOCK), None)


def _is_for_lock(piece: Slice) -> bool:
    spins = piece.state in (State.SPINNING, State.CONTENDING)
    return piece.waits_for is WaitKind.LOCK or (spins and piece.is_tasks_work)


def _holder(piece: Slice) -> str:
    wait = _first_lock(piece)
    return (wait.waker.name if wait.waker else "") if wait else place(piece.stack) or piece.note


def _for_lock(piece: Slice) -> Iterable[Remedy]:
    if not (wait := _first_lock(piece)):
        return ()  # its holder is on another CPU, under any kernel
    if wait.is_for_users_lock:
        can_inherit = wait.call is Call.MUTEX or (not wait.call and is_plain_futex(wait.stack))
        return (Remedy.PRIORITY_INHERITANCE,) if can_inherit and piece.state is State.QUEUED else ()
    return _WRITE_ELSEWHERE if wait.is_in_file_call else (Remedy.OTHER_KERNEL, Remedy.ISOLATED_CPU)


def _is_signal(piece: Slice) -> bool:
    return piece.waits_for is WaitKind.STOP or (piece.state is State.HANDLING and piece.is_tasks_work)


def _device(piece: Slice) -> str:
    wait = next(wait for wait in piece.waits if wait.kind is WaitKind.DEVICE)
    return wait.waker.name if wait.waker else wait.interrupt


def _for_helper(piece: Slice) -> Iterable[Remedy]:
    return (Remedy.ISOLATED_CPU,) if piece.state is State.QUEUED else ()


UNEXPLAINED = Rule("unexplained", "unexplained", _is_unexplained, lambda piece: piece.note)
INSTRUMENT = Rule(
    "instrument", "wcrt itself", lambda piece: bool(piece.instrument), lambda piece: piece.instrument
)

# The first rule that claims a slice has it.
RULES = (
    INSTRUMENT,
    UNEXPLAINED,
    Rule(
        "throttled",
        "the fair server or throttling",
        lambda piece: piece.state is State.THROTTLED,
        _rival,
        _for_throttling,
    ),
    Rule(
        "preempted",
        "preemption",
        _is_preempted,
        _rival,
        _for_preemption,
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
        _for_faults,
    ),
    Rule(
        "disk",
        "waiting for the disk or journal",
        lambda piece: piece.waits_for is WaitKind.DISK,
        lambda piece: piece.note if piece.state is State.BLOCKED else _waker(piece),
        _for_disk,
    ),
    Rule(
        "network",
        "waiting for the network",
        lambda piece: piece.waits_for is WaitKind.NETWORK,
        _waker,
        _for_helper,
    ),
    Rule("device", "waiting for a device", lambda piece: piece.waits_for is WaitKind.DEVICE, _device),
    Rule("signal", "a signal", _is_signal, lambda piece: piece.note or "a stop"),
    Rule("lock", "waiting for a lock", _is_for_lock, _holder, _for_lock),
    Rule("thread", "waiting for another thread", lambda piece: piece.waits_for is WaitKind.THREAD, _waker),
    Rule("sleep", "its own sleep", lambda piece: piece.waits_for is WaitKind.TIMER, lambda _: ""),
    Rule("own_cpu", "its own CPU time", lambda piece: True, lambda piece: piece.phase),
)

BACKLOG = "backlog"
LABELS = {BACKLOG: "waiting behind the previous cycle"} | {
    rule.name: rule.label for rule in (*reversed(RULES[2:]), INSTRUMENT, UNEXPLAINED)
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
            return run.manifest.host.cpus != 1 and all(
                one.policy != "deadline" for one in run.threads("task")
            )
    return True
