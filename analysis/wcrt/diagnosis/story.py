"""Slices and cycles in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from wcrt.diagnosis.causes import tally
from wcrt.diagnosis.cycle import Cycle, total_ns
from wcrt.diagnosis.explanation import Explanation
from wcrt.diagnosis.rules import UNEXPLAINED, Rule
from wcrt.diagnosis.scene import Request, Stack
from wcrt.diagnosis.waits import Wait, WaitKind, is_plain_futex, place
from wcrt.diagnosis.walk import Slice, State
from wcrt.model.group import partition
from wcrt.model.table import WAKE_UP
from wcrt.model.units import counted, format_duration


@dataclass(frozen=True)
class Detail:
    """All of a cycle's slices that tell the same story."""

    rule: Rule
    is_backlog: bool
    phase: str
    story: str
    duration_ns: int
    call_chain: Stack
    """Where the task blocked, or where the thread that delayed it gave way."""


def details(cycle: Cycle) -> list[Detail]:
    """By cause, and within each the largest first."""
    found = []
    for rule, slices in cycle.by_rule.items():
        alike = partition(slices, lambda piece: (piece.is_backlog, piece.phase, tell(piece)))
        own = [Detail(rule, *key, total_ns(same), call_chain(same)) for key, same in alike.items()]
        found += sorted(own, key=lambda detail: -detail.duration_ns)
    return found


def call_chain(slices: Sequence[Slice]) -> Stack:
    stack = tally(slices, lambda piece: piece.waits[0].stack if piece.waits else piece.stack)[0][0]
    return tuple(frame for frame, _ in groupby(stack))  # on arm64 the innermost comes twice


def sentence(explanation: Explanation, where: str = "") -> str:
    """The worst case and its cause. `where` names the run."""
    if not explanation.cycles:
        return "No cycle ran."
    cycle = explanation.cycles[0]
    worst = f"The worst {explanation.measures}{f' ({where})' if where else ''}"
    if explanation.max_ns > cycle.response_ns:
        worst += f" was {format_duration(explanation.max_ns)}, but the worst that can be explained"
    bound = "at most " if cycle.span.is_bound else ""
    told = f"{worst} was {bound}{format_duration(cycle.response_ns)}. {reason(explanation, cycle)}"
    return f"{told} {standing(explanation)}".rstrip()


def standing(explanation: Explanation) -> str:
    if not (cost := explanation.standing):
        return ""
    time = format_duration(explanation.typical_ns[cost.rule])
    return (
        f"Even a typical cycle gives {time} to {cost.rule.label}: "
        f"{tally(cost.slices, tell)[0][0]}. Worth trying: {', '.join(cost.remedies)}."
    )


def reason(explanation: Explanation, cycle: Cycle) -> str:
    rule = explanation.cause_of(cycle)
    if rule is None:
        typical = format_duration(explanation.typical_response_ns)
        return f"Nothing stands out against a typical {typical}."
    slices = cycle.by_rule[rule]
    amount = f"{format_duration(total_ns(slices))} ({total_ns(slices) / cycle.response_ns:.0%})"
    story = tally(slices, tell)[0][0]
    if rule is UNEXPLAINED:
        return f"Of that, {amount} is unexplained: {story}."
    told = f"Of that, {amount} went to {rule.label}{_when(cycle, slices)}: {story}."
    if cycle.requests and any(piece.waits_for is WaitKind.DISK for piece in slices):
        told += f" Meanwhile the disk served {requests(cycle.requests, most=2)}."
    return told


def _when(cycle: Cycle, slices: Sequence[Slice]) -> str:
    """Where most of that time fell, if it fell in one place."""
    (is_backlog, phase), ns = tally(slices, lambda piece: (piece.is_backlog, piece.phase))[0]
    if 2 * ns <= total_ns(slices):
        return ""
    if is_backlog:
        return " in earlier cycles"
    working = [name for name, _ in cycle.span.phases if not name.endswith(WAKE_UP)]
    return (
        f" in the {phase} {'stage' if cycle.span.stage_tids else 'phase'}"
        if phase in working and len(working) > 1
        else ""
    )


def requests(served: Sequence[Request], most: int | None = None) -> str:
    counts = Counter((request.operation, request.owner) for request in served).most_common()
    told = [
        counted(count, operation, "flushes" if operation == "flush" else "")
        + (f" by {owner}" if owner else "")
        for (operation, owner), count in counts[:most]
    ]
    if rest := sum(count for _, count in counts[len(told) :]):
        told.append(counted(rest, "other request"))
    return " and ".join(filter(None, (", ".join(told[:-1]), *told[-1:])))


def tell(piece: Slice) -> str:
    """`task waited in f for jbd2, which was ready to run behind hog`"""
    if piece.state is State.UNKNOWN and not piece.waits:
        return piece.note
    return f"{piece.task.name} {', which '.join(_clauses(piece))}"


def _clauses(piece: Slice) -> Iterator[str]:
    yield from map(waiting, piece.waits)
    rival = str(piece.rival or "")
    match piece.state:
        case State.RUNNING:
            yield "was running"
        case State.INTERRUPTED:
            yield f"was held up by the {piece.note}{'' if piece.note.endswith('softirq') else ' interrupt'}"
        case State.FAULTING:
            yield f"was taking {piece.note} page faults"
        case State.SPINNING:
            where = f" in {function}" if (function := place(piece.stack)) else ""
            yield f"was spinning on a kernel lock{where}" + (", as a tick found" if piece.note else "")
        case State.CONTENDING:
            yield f"was spinning on an inheriting mutex held by {piece.note}"
        case State.HANDLING:
            yield f"was running its handler of {piece.note}"
        case State.PROBED:
            yield "was in wcrt's function probes, by their measured price"
        case State.QUEUED:
            other = "another " if rival == piece.thread.name else ""
            yield f"was ready to run while {other}{rival} had the CPU"
        case State.THROTTLED:
            yield f"was ready to run, but {_throttled(piece)}"
        case State.DELAYED if piece.rival and not piece.rival.is_idle:
            until = f" until {function}" if (function := _gave_way_in(piece.stack)) else ""
            yield f"was ready to run, but the kernel did not preempt {piece.rival.name}{until}"
        case State.DELAYED:
            yield "was being woken"
        case State.DUE:
            yield "was due, but its timer had not yet fired"
        case State.UNKNOWN:
            yield "the trace does not show"


def _throttled(piece: Slice) -> str:
    if piece.rival and not piece.rival.is_idle:
        return f"the scheduler gave the CPU to {piece.rival}"
    if piece.rival is None:
        return "its cgroup had used up its CPU limit"
    limit = "a used-up real-time budget" if piece.thread.is_real_time else "a cgroup's CPU limit"
    return f"the scheduler left the CPU idle, as under {limit}"


def waiting(wait: Wait) -> str:
    inside = f" in {wait.place}" if wait.place and not wait.call else ""
    waker = wait.waker.name if wait.waker else ""
    match wait.kind:
        case WaitKind.STOP:
            return "was stopped by a signal" + (f" until {waker} let it go on" if waker else "")
        case WaitKind.PROBE:
            return f"waited inside wcrt's function probe for {waker or 'the memory map'}"
        case WaitKind.TIMER if not waker:
            return f"slept{inside}"
        case WaitKind.DEVICE if not waker:
            return f"waited{inside} for the {wait.interrupt} interrupt"
        case WaitKind.LOCK if not wait.call and is_plain_futex(wait.stack):
            return f"waited on a mutex or condition variable{f' for {waker}' if waker else ''}"
        case WaitKind.LOCK:
            return f"waited{inside} for {wait.call or wait.kind}{f' held by {waker}' if waker else ''}"
    return f"waited{f' on {wait.call}' if wait.call else inside} for {waker or wait.kind}"


def _gave_way_in(stack: Stack) -> str:
    function = place(stack)
    leaving = ("do_notify_resume", "exit_to_user_mode", "syscall_exit_to", "irqentry_exit_to", "el0_")
    return "it left the kernel" if function.startswith(leaving) else function and f"it reached {function}"
