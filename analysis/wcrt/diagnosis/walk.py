"""Following a thread through a scene, and each of its waits to the thread that ended it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from wcrt.diagnosis import throttling
from wcrt.diagnosis.detours import UNENDED
from wcrt.diagnosis.ranges import holding, tiled
from wcrt.diagnosis.scene import Actor, Doing, Episode, Scene, Stack, Stretch
from wcrt.diagnosis.waits import Wait, WaitKind, classify, is_plain_futex
from wcrt.model.units import MS

_LONGEST_CHAIN = 12
_LONGEST_SILENT_WAKING_NS = MS // 2
"""Past this, a thread's way to an idle or unseen CPU is not put down to waking up."""
_REASONS = (WaitKind.PAGE, WaitKind.DISK, WaitKind.NETWORK, WaitKind.DEVICE, WaitKind.STOP)


class State(Enum):
    RUNNING = auto()
    INTERRUPTED = auto()
    FAULTING = auto()
    SPINNING = auto()
    """On a kernel lock."""
    CONTENDING = auto()
    """Spinning on an inheriting mutex, whose holder is the note."""
    HANDLING = auto()
    """A signal."""
    PROBED = auto()
    """In the trap of a function probe."""
    QUEUED = auto()
    """Ready, behind a thread that had every right to the CPU."""
    DELAYED = auto()
    """Ready and the most urgent, but the kernel had not yet switched."""
    THROTTLED = auto()
    """Ready and the most urgent, and the scheduler chose another."""
    BLOCKED = auto()
    DUE = auto()
    """Released, but its timer had not yet fired."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Slice:
    """A time during which one thing held the task up: what `thread`, at the end of `waits`, was doing."""

    start_ns: int
    end_ns: int
    state: State
    thread: Actor
    waits: tuple[Wait, ...] = ()
    """The task's own first. When the state is BLOCKED, the last is that of `thread`."""
    rival: Actor | None = None
    """Who had the CPU instead."""
    note: str = ""
    """The interrupt's name, the kind of fault, whose request the disk had, or why nothing is known."""
    stack: Stack = ()
    """Where the thread spun, or where a rival that delayed it at last gave way."""
    instrument: str = ""
    """What of wcrt's own the task was held up by, if anything."""
    phase: str = ""
    is_backlog: bool = False
    """The task was still at work on an earlier cycle."""

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns

    @property
    def task(self) -> Actor:
        return self.waits[0].thread if self.waits else self.thread

    @property
    def waits_for(self) -> WaitKind | None:
        """The first real reason along the chain; failing that a lock; failing that the task's own wait."""
        kinds = [wait.kind for wait in self.waits]
        reasons = [kind for kind in kinds if kind in _REASONS]
        return (
            reasons[0]
            if reasons
            else WaitKind.LOCK
            if WaitKind.LOCK in kinds
            else kinds[0]
            if kinds
            else None
        )

    @property
    def is_tasks_work(self) -> bool:
        """The thread is the task, or one that it has handed work to."""
        return all(wait.kind is WaitKind.THREAD for wait in self.waits)

    def during(self, start_ns: int, end_ns: int) -> "Slice":
        return replace(self, start_ns=start_ns, end_ns=end_ns)


def walk(scene: Scene, within: Slice) -> Iterator[Slice]:
    """Split a slice, with nothing left over, by what its thread was doing."""
    for start_ns, end_ns, stretch in tiled(scene.stretches.get(within.thread.tid, ()), *_bounds(within)):
        piece = within.during(start_ns, end_ns)
        if stretch is None or stretch.doing is Doing.UNKNOWN:
            yield replace(piece, state=State.UNKNOWN, note="a context switch is missing from the trace")
        else:
            for step in _STEPS[stretch.doing](scene, stretch, replace(piece, thread=stretch.thread)):
                is_behind_ours = step.rival and not step.instrument and scene.is_instrument(step.rival)
                yield replace(step, instrument=step.rival.name) if step.rival and is_behind_ours else step


def _bounds(piece: Slice) -> tuple[int, int]:
    return piece.start_ns, piece.end_ns


def _running(scene: Scene, stretch: Stretch, piece: Slice) -> Iterator[Slice]:
    detours = (
        (State.PROBED, scene.probes),
        (State.FAULTING, scene.faults),
        (State.SPINNING, scene.spins),
        (State.CONTENDING, scene.mutex_spins),
        (State.HANDLING, scene.handlers),
    )
    layers = [(state, found) for state, by_thread in detours if (found := by_thread.get(stretch.thread.tid))]
    layers.append((State.UNKNOWN, scene.without_faults))
    for part in _with_detours(replace(piece, state=State.RUNNING, note=""), layers):
        yield from _with_interrupts(scene, part, stretch.cpu, stretch.thread)


def _with_detours(piece: Slice, layers: Sequence[tuple[State, list[Episode]]]) -> Iterator[Slice]:
    """Where several hold at once, the first counts."""
    if not layers:
        yield piece
        return
    (state, episodes), *rest = layers
    for start_ns, end_ns, episode in tiled(episodes, *_bounds(piece)):
        part = piece.during(start_ns, end_ns)
        if episode is None:
            yield from _with_detours(part, rest)
        elif episode.name == UNENDED:
            yield replace(part, state=State.UNKNOWN, note=UNENDED)
        else:
            instrument = "its function probes" if state is State.PROBED else part.instrument
            yield replace(part, state=state, note=episode.name, stack=episode.stack, instrument=instrument)


def _with_interrupts(
    scene: Scene, piece: Slice, cpu: int, host: Actor, woken_ns: int | None = None
) -> Iterator[Slice]:
    """The interrupt that wakes a thread is part of its waking, and an interrupt thread's are its work."""
    episodes = () if host.serves_interrupts else scene.interrupts.get((cpu, host.tid), ())
    own = holding(episodes, woken_ns) if woken_ns else None
    for start_ns, end_ns, episode in tiled(episodes, *_bounds(piece)):
        part = piece.during(start_ns, end_ns)
        if episode is None or episode is own:
            yield part
        else:
            yield replace(part, state=State.INTERRUPTED, note=episode.name, rival=None, stack=())


def _ready(scene: Scene, stretch: Stretch, piece: Slice) -> Iterator[Slice]:
    is_passed_over = throttling.is_passed_over(scene, stretch)
    woken_ns = stretch.waking.time_ns if stretch.waking else None
    if (refill_ns := min(throttling.out_of_quota_until(scene, stretch), piece.end_ns)) > piece.start_ns:
        yield replace(piece, end_ns=refill_ns, state=State.THROTTLED)
        piece = replace(piece, start_ns=refill_ns)
    for start_ns, end_ns, turn in tiled(scene.turns.get(stretch.cpu, []), *_bounds(piece)):
        part = replace(piece, start_ns=start_ns, end_ns=end_ns, state=State.DELAYED)
        if turn is None or not throttling.is_known(scene, turn, stretch):
            yield unless_long(part, "it was ready to run, and who had its CPU is not in the trace")
        elif not throttling.should_yield(turn, stretch):
            yield replace(part, state=State.QUEUED, rival=turn.thread)
        elif is_passed_over:
            yield replace(part, state=State.THROTTLED, rival=turn.thread)
        else:
            part = replace(part, rival=turn.leaving or turn.thread, stack=turn.stack)
            for step in _with_interrupts(scene, part, stretch.cpu, turn.thread, woken_ns):
                is_silent = turn.thread.is_idle and step.state is State.DELAYED
                yield unless_long(step, "it was ready to run, but its CPU stayed idle") if is_silent else step


def unless_long(delay: Slice, note: str) -> Slice:
    is_long = delay.duration_ns > _LONGEST_SILENT_WAKING_NS
    return replace(delay, state=State.UNKNOWN, note=note, rival=None) if is_long else delay


def _blocked(scene: Scene, stretch: Stretch, piece: Slice) -> Iterator[Slice]:
    waking = stretch.waking
    waker = waking.thread if waking else None
    kind = _kind(scene, stretch, waker, is_ours=piece.is_tasks_work)
    wait = Wait(stretch.thread, kind, stretch.stack, waker, stretch.call, waking.interrupt if waking else "")
    owner = _owner_of_last_request(scene, piece.end_ns) if kind is WaitKind.DISK else ""
    instrument = piece.instrument or ("its function probes" if kind is WaitKind.PROBE else "")
    # A thread of ours that waits for a spinlock may hold none, and only be ahead in the same queue.
    if instrument == stretch.thread.name and wait.is_for_spinlock and piece.waits[-1].is_for_spinlock:
        instrument = ""
    blocked = replace(
        piece, state=State.BLOCKED, waits=(*piece.waits, wait), note=owner, instrument=instrument
    )
    if waking is None or waker is None or kind is WaitKind.STOP or len(blocked.waits) >= _LONGEST_CHAIN:
        yield blocked
        return
    if not instrument and scene.is_instrument(waker):
        blocked = replace(blocked, instrument=waker.name)
    from_ns = min(max(_on_the_job_from(scene, waker, waking.time_ns), piece.start_ns), piece.end_ns)
    if from_ns > piece.start_ns:
        served = waker.name.partition("-")[2].rstrip("-") if waker.name.startswith("irq/") else wait.interrupt
        waits = (
            *piece.waits,
            replace(wait, waker=None, interrupt=served) if _is_errand_runner(waker) else wait,
        )
        yield replace(blocked, end_ns=from_ns, waits=waits)
    yield from walk(scene, replace(blocked, start_ns=from_ns, thread=waker, note=""))


def _owner_of_last_request(scene: Scene, time_ns: int) -> str:
    issued = bisect_left(scene.requests, time_ns, key=lambda request: request.start_ns)
    return scene.requests[issued - 1].owner if issued else ""


def _kind(scene: Scene, stretch: Stretch, waker: Actor | None, *, is_ours: bool) -> WaitKind:
    kind = classify(stretch, is_ours=is_ours)
    is_faulting = is_ours and holding(scene.faults.get(stretch.thread.tid, ()), stretch.start_ns)
    if is_faulting and kind is not WaitKind.PROBE:
        return WaitKind.PAGE
    # Unless the call was seen, a mutex and a semaphore look alike. Different roles hand work over.
    roles = {scene.roles.get(stretch.thread.tid), scene.roles.get(waker.tid) if waker else None}
    if len(roles - {None}) == 2 and not stretch.call and is_plain_futex(stretch.stack):
        return WaitKind.THREAD
    return kind


def _is_errand_runner(thread: Actor) -> bool:
    return thread.serves_interrupts or thread.name.startswith("kworker/")


def _on_the_job_from(scene: Scene, waker: Actor, woke_ns: int) -> int:
    """From when the waker's doings bear on the wait. A kernel worker's earlier errands were for others."""
    stretches = scene.stretches.get(waker.tid)
    if not stretches:
        return woke_ns
    if not _is_errand_runner(waker):
        return scene.start_ns
    rests = (one.end_ns for one in reversed(stretches) if one.end_ns <= woke_ns and _is_resting(one))
    return next(rests, scene.start_ns)


def _is_resting(stretch: Stretch) -> bool:
    if stretch.doing is not Doing.BLOCKED:
        return False
    if stretch.thread.serves_interrupts:
        return classify(replace(stretch, waking=None)) is not WaitKind.LOCK
    return stretch.state in ("I", "")


_STEPS = {Doing.RUNNING: _running, Doing.READY: _ready, Doing.BLOCKED: _blocked}
