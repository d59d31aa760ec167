"""A worst case's cause, for a reader who does not know the kernel. `story` has the kernel's own names."""

import re
from collections.abc import Sequence

from wcrt.diagnosis.causes import tally
from wcrt.diagnosis.cycle import total_ns
from wcrt.diagnosis.explanation import Explanation
from wcrt.diagnosis.rules import Remedy
from wcrt.diagnosis.scene import Actor
from wcrt.diagnosis.walk import Slice, State
from wcrt.model.units import format_duration

_KERNEL_THREAD = re.compile(r"\S*/|kswapd|kcompactd|rcu")
_CAUSES = {
    "unexplained": "something that the trace does not show",
    "instrument": "the measuring itself",
    "throttled": "a pause that the system imposed, to limit its share of the CPU",
    "preempted": "waiting while more urgent work had the CPU",
    "interrupts": "the system's handling of devices and timers",
    "wake_up": "the system being slow to start it",
    "page_faults": "waiting for memory to be made ready",
    "disk": "waiting for the disk",
    "lock": "waiting for something that other work had locked",
    "own_cpu": "its own computing",
}
"""Where a rule's own label is not plain enough."""
_REMEDIES = {
    Remedy.WRITER_THREAD: "leaving the writing to another thread",
    Remedy.IO_URING: "writing through io_uring",
    Remedy.HIGHER_PRIORITY: "a higher priority",
    Remedy.ISOLATED_CPU: "a CPU of its own",
    Remedy.PRIORITY_INHERITANCE: "a mutex with priority inheritance",
    Remedy.LOCKED_MEMORY: "locking its memory",
    Remedy.OTHER_KERNEL: "another kernel",
}


def sentence(explanation: Explanation, *, had_trials: bool) -> str:
    """Where remedies were measured, their results take the place of the rules' advice."""
    cycle = explanation.cycles[0]
    whole = ("at most " if cycle.span.is_bound else "") + format_duration(cycle.response_ns)
    if (rule := explanation.cause_of(cycle)) is None:
        return f"The slowest cycle, {whole}, was much like any other."
    slices, cause = cycle.by_rule[rule], _CAUSES.get(rule.name, rule.label)
    told = f"In the slowest cycle, {format_duration(total_ns(slices))} of {whole} went to {cause}."
    cures = [
        _REMEDIES[remedy] for one in explanation.causes if one.name == rule.name for remedy in one.remedies
    ]
    advice = f"Worth trying: {', or '.join(cures)}." if cures and not had_trials else ""
    return " ".join(filter(None, (told, _most_of(slices), advice)))


def _most_of(slices: Sequence[Slice]) -> str:
    words, ns = tally(slices, _who)[0]
    return words if 2 * ns > total_ns(slices) else ""


def _who(piece: Slice) -> str:
    first = piece.waits[0] if piece.waits else None
    if first and first.is_for_users_lock and first.waker:
        return f"Meanwhile {piece.task.name} needed a lock that {_named(first.waker)} held."
    if piece.state is State.QUEUED and piece.rival and not piece.rival.is_idle:
        if piece.waits:
            return f"For most of that time, {_named(piece.thread)} that it depended on was kept from the CPU."
        return f"The CPU was taken by {_named(piece.rival)}."
    return ""


def _named(thread: Actor) -> str:
    return "a helper of the kernel" if _KERNEL_THREAD.match(thread.name) else f"the thread {thread.name}"
