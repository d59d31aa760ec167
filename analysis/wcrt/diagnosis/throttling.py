"""Whether the scheduler chose to keep a ready thread waiting, as against being unable to switch."""

from bisect import bisect_right

from wcrt.diagnosis.ranges import tiled
from wcrt.diagnosis.scene import Scene, Stretch, Turn
from wcrt.model.units import MS, US

_LEAST_NS = 200 * US
"""Under this, another thread was only picked in a race with the waking."""
_CROSSING_NS = 100 * US
"""For a waking to reach another CPU."""
_LONGEST_USER_DELAY_NS = 2 * MS
_INTERRUPTED_IN_USER_CODE = {"el0_interrupt", "irqentry_exit_to_user_mode"}
_LEAST_WITHOUT_QUOTA_NS = 5 * MS
"""Longer than one other normal thread keeps the CPU."""


def is_known(scene: Scene, turn: Turn, ready: Stretch) -> bool:
    """A trace of one process shows who took a CPU from it, but not who had it later."""
    if turn.thread.tid == ready.thread.tid:
        return False
    if turn.is_glimpsed and turn.leaving is None and ready.thread.is_real_time:
        return False
    return scene.sees_all or turn.leaving is not None or turn.start_ns >= ready.start_ns


def should_yield(turn: Turn, ready: Stretch) -> bool:
    # A lock's holder gives back the priority that it was lent just before it wakes the lender.
    holder = turn.leaving if turn.leaving and turn.start_ns < ready.start_ns else turn.thread
    return holder.is_idle or ready.thread.outranks(holder)


def is_passed_over(scene: Scene, ready: Stretch) -> bool:
    """For less urgent threads, or for none at all."""
    passed_over_ns = sum(
        end_ns - start_ns
        for start_ns, end_ns, turn in tiled(scene.turns.get(ready.cpu, []), ready.start_ns, ready.end_ns)
        if turn and is_known(scene, turn, ready) and should_yield(turn, ready)
        if _was_chosen(turn, ready) or _was_left_to_run(scene, turn, ready, start_ns, end_ns)
    )
    return passed_over_ns >= _LEAST_NS


def _was_chosen(turn: Turn, ready: Stretch) -> bool:
    is_from_afar = ready.waking is not None and ready.waking.cpu != ready.cpu
    is_later = turn.start_ns >= ready.start_ns + _CROSSING_NS * (is_from_afar and turn.thread.is_idle)
    return turn.jumped_queue or (is_later and not turn.is_glimpsed)


def _was_left_to_run(scene: Scene, turn: Turn, ready: Stretch, start_ns: int, end_ns: int) -> bool:
    times = scene.contented.get(ready.cpu, [])
    is_from_afar = ready.waking is None or ready.waking.cpu != ready.cpu
    at = bisect_right(times, max(start_ns, ready.start_ns + _CROSSING_NS * is_from_afar))
    if at < len(times) and times[at] < end_ns - _LEAST_NS:
        return True
    # User code can always be preempted, so it does not keep a CPU for long without leave.
    return end_ns - start_ns > _LONGEST_USER_DELAY_NS and bool(_INTERRUPTED_IN_USER_CODE & set(turn.stack))


def out_of_quota_until(scene: Scene, ready: Stretch) -> int:
    """A normal thread that waited long, and ran soon after a cgroup's refill, was waiting for that."""
    refills = (time_ns for time_ns in scene.refills if ready.start_ns < time_ns <= ready.end_ns)
    refill_ns = max(refills, default=0)
    is_plausible = refill_ns - ready.start_ns > max(_LEAST_WITHOUT_QUOTA_NS, ready.end_ns - refill_ns)
    return refill_ns if is_plausible and not ready.thread.is_real_time else 0
