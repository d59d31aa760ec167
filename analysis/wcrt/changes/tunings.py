"""The changes to the system that a run's causes call for."""

import re
from collections.abc import Iterator

from wcrt.changes.change import Change
from wcrt.changes.offer import Offer
from wcrt.diagnosis import explain
from wcrt.diagnosis.cycle import total_ns
from wcrt.diagnosis.rules import INSTRUMENT, rule_for
from wcrt.diagnosis.scene import Actor
from wcrt.diagnosis.waits import WaitKind
from wcrt.diagnosis.walk import Slice, State
from wcrt.model.run import TaskRun

_LEAST_SHARE = 0.1
"""Of the blamed time, that a change must bear on."""
_HIGHEST, _USUAL = 98, 60
_EARLY_WRITEBACK = Change(
    "early writeback in small pieces",
    "writeback",
    flags=tuple(
        f"--sysctl=vm.{setting}"
        for setting in (
            "dirty_background_bytes=1048576",
            "dirty_expire_centisecs=100",
            "dirty_writeback_centisecs=50",
        )
    ),
)
"""Later writeback is not tried: in a short run it would pass for a cure, and only put the stall off."""
_SHALLOW_IDLE = Change("no deep idle states", "idle", {"idle-latency": "0us"})


def tunings_for(run: TaskRun, offer: Offer) -> list[Change]:
    """Those that bear on the most time come first."""
    found = explain(run)
    blamed = {cause.name for cause in found.causes} - {INSTRUMENT.name}
    slices = [piece for cycle in found.cycles for piece in cycle.slices if rule_for(piece).name in blamed]
    slices += found.standing.slices if found.standing else ()
    changes = [(change, piece) for piece in slices for change in _Tuner(run, offer).against(piece)]
    by_title = {change.title: change for change, _ in changes}
    times = {title: total_ns([piece for one, piece in changes if one.title == title]) for title in by_title}
    ranked = sorted(times, key=lambda title: -times[title])
    return [by_title[title] for title in ranked if times[title] >= _LEAST_SHARE * total_ns(slices)]


def _priority(actor: Actor) -> int:
    return 99 - actor.prio if actor.is_real_time else 0


class _Tuner:
    def __init__(self, run: TaskRun, offer: Offer) -> None:
        self._run = run
        self._can_place = "place" in offer.workload.options
        self._last_cpu = (run.manifest.host.cpus or 1) - 1
        self._other_cpus = f"0-{self._last_cpu - 1}"

    def against(self, piece: Slice) -> Iterator[Change]:
        rule = rule_for(piece).name
        if rule == "disk" or any(wait.is_in_file_call for wait in piece.waits):
            yield _EARLY_WRITEBACK
        if rule == "wake_up":
            yield _SHALLOW_IDLE
        if piece.state is State.INTERRUPTED:
            yield from self._moved(self._interrupt(rf"\d+:.*\b{re.escape(piece.note)}"))
        if piece.state in (State.QUEUED, State.DELAYED) and piece.rival and not piece.rival.is_idle:
            yield from self._for_the_waiter(piece, piece.rival)
            yield from self._against_the_rival(piece, piece.rival)

    def _for_the_waiter(self, piece: Slice, rival: Actor) -> Iterator[Change]:
        thread, name = piece.thread, piece.thread.name
        wanted = max(_priority(rival) + 1, _priority(piece.task) or _USUAL)
        can_rise = piece.state is State.QUEUED and _priority(thread) < wanted <= _HIGHEST
        if (irq := self._served_by(thread)) and can_rise:
            yield _irq_priority(irq, wanted)
        elif self._is_the_programs(piece):
            if can_rise:
                yield Change(
                    f"{name} at priority {wanted}", f"thread {name}", flags=(f"--place={name}={wanted}",)
                )
            if self._last_cpu:
                cpu = self._last_cpu
                yield Change(f"{name} on CPU {cpu}", f"thread {name}", flags=(f"--place={name}=@{cpu}",))

    def _against_the_rival(self, piece: Slice, rival: Actor) -> Iterator[Change]:
        if irq := self._served_by(rival):
            if _priority(rival) >= _priority(piece.thread) > 1:
                yield _irq_priority(irq, _priority(piece.thread) - 1)
            yield from self._moved(irq)
        elif rival.name.startswith("kworker/u") and self._last_cpu:
            yield Change(
                f"workqueues on CPU {self._other_cpus}", "workqueues", {"workqueues": self._other_cpus}
            )

    def _moved(self, irq: str) -> Iterator[Change]:
        if irq and self._last_cpu:
            yield Change(f"the interrupt {irq} on CPU 0", f"place of {irq}", flags=(f"--irq={irq}:0",))

    def _is_the_programs(self, piece: Slice) -> bool:
        """A thread with no jobs is not listed, but shows itself by holding a lock of the program's."""
        is_listed = any(
            one.tid == piece.thread.tid for one in self._run.manifest.threads if one.role == "task"
        )
        shares = bool(piece.waits) and all(
            wait.is_for_users_lock or wait.kind is WaitKind.THREAD for wait in piece.waits
        )
        return self._can_place and (piece.is_tasks_work or is_listed or shares)

    def _served_by(self, thread: Actor) -> str:
        number = re.match(r"irq/(\d+)-", thread.name)
        return self._interrupt(f"{number[1]}:") if number else ""

    def _interrupt(self, start: str) -> str:
        """Its name in /proc/interrupts, as far as --irq can take it. A thread's own name is cut short."""
        line = re.search(rf"^ *{start}.*$", self._run.system.get("before/interrupts", ""), re.MULTILINE)
        return (
            max(re.findall(r"[\w.+-]+", line[0].split("  ")[-1], re.ASCII), key=len, default="")
            if line
            else ""
        )


def _irq_priority(irq: str, priority: int) -> Change:
    return Change(
        f"the interrupt {irq} at priority {priority}",
        f"priority of {irq}",
        flags=(f"--irq={irq}::{priority}",),
    )
