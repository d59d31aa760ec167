"""Following a thread through a scene, and each of its waits to the thread that ended it."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from wcrt.diagnosis.ranges import holding, tiled
from wcrt.diagnosis.scene import Actor, Doing, Scene, Stack, Stretch, Turn
from wcrt.diagnosis.waits import Wait, WaitKind, classify, is_plain_futex
from wcrt.model.units import MS, US

_LONGEST_CHAIN = 12
_LEAST_THROTTLING_NS = 200 * US
"""Under this, a less urgent thread was only picked in a race with the waking."""
_LONGEST_USER_DELAY_NS = 2 * MS
_INTERRUPTED_IN_USER_CODE = {"el0_interrupt", "irqentry_exit_to_user_mode"}


class State(Enum):
    RUNNING = auto()
    INTERRUPTED = auto()
    FAULTING = auto()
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
    """Where a rival that delayed the thread at last gave way."""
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
        reasons = [kind for kind in kinds if kind in (WaitKind.PAGE, WaitKind.DISK, WaitKind.NETWORK)]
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
            yield from _STEPS[stretch.doing](scene, stretch, replace(piece, thread=stretch.thread))


def _bounds(piece: Slice) -> tuple[int, int]:
    return piece.start_ns, piece.end_ns


def _running(scene: Scene, stretch: Stretch, piece: Slice) -> Iterator[Slice]:
    for start_ns, end_ns, fault in tiled(scene.faults.get(stretch.thread.tid, ()), *_bounds(piece)):
        state, note = (State.FAULTING, fault.name) if fault else (State.RUNNING, "")
        running = replace(piece, start_ns=start_ns, end_ns=end_ns, state=state, note=note)
        yield from _with_interrupts(scene, running, stretch.cpu, stretch.thread)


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
    turns = scene.turns.get(stretch.cpu, [])
    is_throttled = _is_throttled(stretch, turns, scene.sees_all)
    woken_ns = stretch.waking.time_ns if stretch.waking else None
    for start_ns, end_ns, turn in tiled(turns, *_bounds(piece)):
        part = replace(piece, start_ns=start_ns, end_ns=end_ns, state=State.DELAYED)
        if turn is None or not _is_known(turn, stretch, scene.sees_all):
            yield part
        elif not _should_yield(turn, stretch):
            yield replace(part, state=State.QUEUED, rival=turn.thread)
        elif is_throttled:
            yield replace(part, state=State.THROTTLED, rival=turn.thread)
        else:
            part = replace(part, rival=turn.leaving or turn.thread, stack=turn.stack)
            yield from _with_interrupts(scene, part, stretch.cpu, turn.thread, woken_ns)


def _is_known(turn: Turn, ready: Stretch, sees_all: bool) -> bool:
    """A trace of one process shows who took a CPU from it, but not who had it later."""
    if turn.thread.tid == ready.thread.tid:
        return False
    return sees_all or turn.leaving is not None or turn.start_ns >= ready.start_ns


def _should_yield(turn: Turn, ready: Stretch) -> bool:
    # A lock's holder gives back the priority that it was lent just before it wakes the lender.
    holder = turn.leaving if turn.leaving and turn.start_ns < ready.start_ns else turn.thread
    return holder.is_idle or ready.thread.outranks(holder)


def _is_throttled(ready: Stretch, turns: list[Turn], sees_all: bool) -> bool:
    """Whether the scheduler chose less urgent threads, as against one that could not be preempted."""
    if not ready.thread.is_real_time:
        return False
    chosen_ns = 0
    for start_ns, end_ns, turn in tiled(turns, ready.start_ns, ready.end_ns):
        if turn and _is_known(turn, ready, sees_all) and _should_yield(turn, ready):
            # User code can always be preempted, so it does not keep a CPU for long without leave.
            ran_on = end_ns - start_ns > _LONGEST_USER_DELAY_NS and _INTERRUPTED_IN_USER_CODE & set(
                turn.stack
            )
            was_picked = turn.start_ns > ready.start_ns and not turn.thread.is_idle
            if turn.jumped_queue or was_picked or ran_on:
                chosen_ns += end_ns - start_ns
    return chosen_ns >= _LEAST_THROTTLING_NS


def _blocked(scene: Scene, stretch: Stretch, piece: Slice) -> Iterator[Slice]:
    waker = stretch.waking.thread if stretch.waking else None
    kind = _kind(scene, stretch, waker, is_ours=piece.is_tasks_work)
    waits = (*piece.waits, Wait(stretch.thread, kind, stretch.stack, waker))
    owner = _owner_of_last_request(scene, piece.end_ns) if kind is WaitKind.DISK else ""
    blocked = replace(piece, state=State.BLOCKED, waits=waits, note=owner)
    if stretch.waking is None or waker is None or len(waits) >= _LONGEST_CHAIN:
        yield blocked
        return
    from_ns = min(max(_on_the_job_from(scene, waker, stretch.waking.time_ns), piece.start_ns), piece.end_ns)
    if from_ns > piece.start_ns:
        waits = (*piece.waits, replace(waits[-1], waker=None if _is_errand_runner(waker) else waker))
        yield replace(blocked, end_ns=from_ns, waits=waits)
    yield from walk(scene, replace(blocked, start_ns=from_ns, thread=waker, note=""))


def _owner_of_last_request(scene: Scene, time_ns: int) -> str:
    issued = bisect_left(scene.requests, time_ns, key=lambda request: request.start_ns)
    return scene.requests[issued - 1].owner if issued else ""


def _kind(scene: Scene, stretch: Stretch, waker: Actor | None, *, is_ours: bool) -> WaitKind:
    if is_ours and holding(scene.faults.get(stretch.thread.tid, ()), stretch.start_ns):
        return WaitKind.PAGE
    # A mutex and a semaphore look alike to the kernel. Threads with different jobs are handing work over.
    roles = {scene.roles.get(stretch.thread.tid), scene.roles.get(waker.tid) if waker else None}
    if len(roles - {None}) == 2 and is_plain_futex(stretch.stack):
        return WaitKind.THREAD
    return classify(stretch.stack, stretch.waking, is_ours=is_ours)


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
        return classify(stretch.stack, None) is not WaitKind.LOCK
    return stretch.is_idle_worker or not stretch.stack


_STEPS = {Doing.RUNNING: _running, Doing.READY: _ready, Doing.BLOCKED: _blocked}
