"""One span, split into slices that add up to it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from wcrt.diagnosis.detours import UNENDED
from wcrt.diagnosis.kernel_trace import KernelTrace
from wcrt.diagnosis.ranges import holding, tiled
from wcrt.diagnosis.rules import BACKLOG, INSTRUMENT, LABELS, UNEXPLAINED, Rule, rule_for
from wcrt.diagnosis.scene import Actor, Doing, Episode, Mark, Request, Scene, Stretch
from wcrt.diagnosis.spans import Span
from wcrt.diagnosis.waits import WaitKind, classify
from wcrt.diagnosis.walk import Slice, State, unless_long, walk
from wcrt.model.group import partition
from wcrt.model.run import TaskRun


@dataclass(frozen=True, eq=False)
class Cycle:
    span: Span
    slices: tuple[Slice, ...]
    """In order, from the span's start to its end."""
    requests: tuple[Request, ...]
    """Those that a disk was serving while the task waited for one."""
    marks: tuple[Mark, ...]
    """The user's events and the probed calls, of any thread."""
    file_accesses: tuple[Mark, ...]
    """The task's own."""

    @property
    def task(self) -> Actor:
        return self.slices[-1].task

    @property
    def response_ns(self) -> int:
        return self.span.duration_ns

    @property
    def stages_ns(self) -> dict[str, int]:
        """Empty unless it is a chain's."""
        stages = partition(self.slices, lambda piece: piece.phase) if self.span.stage_tids else {}
        return {name: total_ns(slices) for name, slices in stages.items()}

    @cached_property
    def by_rule(self) -> dict[Rule, list[Slice]]:
        """The backlog is put down to whatever held up the earlier cycles. The largest comes first."""
        claimed = partition(self.slices, rule_for)
        return dict(sorted(claimed.items(), key=lambda item: -total_ns(item[1])))

    @cached_property
    def parts_ns(self) -> dict[str, int]:
        """Every part, used or not. They add up to the response time."""
        parts: Counter[str] = Counter()
        for piece in self.slices:
            parts[part_of(piece)] += piece.duration_ns
        return {name: parts[name] for name in LABELS}


def total_ns(slices: Iterable[Slice]) -> int:
    return sum(piece.duration_ns for piece in slices)


def part_of(piece: Slice) -> str:
    return part_for(rule_for(piece), is_backlog=piece.is_backlog)


def part_for(rule: Rule, *, is_backlog: bool) -> str:
    """A backlog does not hide what is unexplained, or wcrt's own doing."""
    return BACKLOG if is_backlog and rule not in (UNEXPLAINED, INSTRUMENT) else rule.name


def split(run: TaskRun, trace: KernelTrace, scenes: Sequence[Scene], span: Span) -> Cycle:
    """A chain is split stage by stage, each by what its own thread did."""
    if not span.stage_tids:
        return _split_thread(run, trace, scenes, span)
    starts = (span.start_ns, *(end_ns for _, end_ns in span.phases))
    stages = [
        _split_thread(run, trace, scenes, replace(span, start_ns=start_ns, end_ns=end_ns, tid=tid))
        for tid, (start_ns, end_ns) in zip(span.stage_tids, pairwise(starts), strict=True)
    ]
    return Cycle(
        span,
        tuple(piece for stage in stages for piece in stage.slices),
        tuple({id(one): one for stage in stages for one in stage.requests}.values()),
        tuple({id(one): one for stage in stages for one in stage.marks}.values()),
        tuple(access for stage in stages for access in stage.file_accesses),
    )


def _split_thread(run: TaskRun, trace: KernelTrace, scenes: Sequence[Scene], span: Span) -> Cycle:
    task = _task(run, trace, scenes, span)
    slices: list[Slice] = []
    requests: list[Request] = []
    marks: list[Mark] = []
    accesses: list[Mark] = []
    for start_ns, end_ns, scene in tiled(scenes, span.start_ns, span.end_ns):
        whole = Slice(start_ns, end_ns, State.UNKNOWN, task or Actor(0, "the task"))
        if scene is None:
            is_lost = any(start_ns < until and since < end_ns for since, until in trace.gaps)
            slices.append(replace(whole, note="events were lost" if is_lost else "no trace was kept"))
        elif task is None:
            slices.append(replace(whole, note="the task's thread is not in the trace"))
        else:
            scene = _for_span(run, trace, scene, task, span)
            found = list(
                _walk_task(
                    scene,
                    whole,
                    span,
                    has_releases=bool(run.jobs.period_ns or run.jobs.column_of_kind("floor")),
                )
            )
            slices += found
            requests += _requests(scene, found)
            marks += _during(scene.marks, span)
            accesses += (one for one in _during(scene.file_accesses, span) if one.tid == task.tid)
    return Cycle(span, tuple(_in_phases(slices, span)), tuple(requests), tuple(marks), tuple(accesses))


def _during(marks: Iterable[Mark], span: Span) -> Iterator[Mark]:
    return (mark for mark in marks if mark.start_ns <= span.end_ns and span.start_ns <= mark.end_ns)


def _for_span(run: TaskRun, trace: KernelTrace, scene: Scene, task: Actor, span: Span) -> Scene:
    """A handler in which the span ends is its own work, and attach's probes are at its edges."""
    handlers = [
        one
        for one in scene.handlers.get(task.tid, ())
        if one.name == UNENDED or not one.start_ns < span.end_ns <= one.end_ns
    ]
    probes = scene.probes.get(task.tid, [])
    if run.timed_function and not probes and not span.has_failed:
        entry_ns = span.phases[0][1] if len(span.phases) > 1 else span.start_ns
        half_ns = min(trace.probing.cost_ns, span.end_ns - entry_ns) // 2
        probes = [Episode(entry_ns, entry_ns + half_ns, ""), Episode(span.end_ns - half_ns, span.end_ns, "")]
    return replace(
        scene, handlers=scene.handlers | {task.tid: handlers}, probes=scene.probes | {task.tid: probes}
    )


def _task(run: TaskRun, trace: KernelTrace, scenes: Sequence[Scene], span: Span) -> Actor | None:
    """The row's own thread, or else the task that was running to read the clock at its end."""
    names = {thread.tid: thread.name for thread in run.manifest.threads}
    tids = [span.tid] if span.tid else [thread.tid for thread in run.threads("task")]
    tasks = [
        Actor(trace.kernel_tids.get(tid, tid), names.get(tid) or f"thread {tid}")
        for tid in tids
        if tid and tid in trace.seen_tids
    ]
    if len(tids) > 1 and (scene := holding(scenes, span.end_ns - 1)):
        last = {task: holding(scene.stretches.get(task.tid, ()), span.end_ns - 1) for task in tasks}
        tasks = [task for task, stretch in last.items() if stretch and stretch.doing is Doing.RUNNING]
    return tasks[0] if tasks else None


def _walk_task(scene: Scene, whole: Slice, span: Span, *, has_releases: bool) -> Iterator[Slice]:
    task = whole.thread
    if not scene.stretches.get(task.tid):
        # It was never switched. If the span began or ended here, it was on a CPU to say so.
        if not (scene.start_ns <= span.start_ns or span.end_ns <= scene.end_ns):
            yield replace(whole, note="no trace was kept")
            return
        cpu = next((cpu for cpu, tid in scene.interrupts if tid == task.tid), -1)
        scene.stretches[task.tid] = [Stretch(scene.start_ns, scene.end_ns, Doing.RUNNING, task, cpu)]
    first = holding(scene.stretches[task.tid], span.start_ns)
    if has_releases and first and span.busy_until_ns <= span.start_ns and _awaits_release(first):
        woken_ns = min(first.end_ns, whole.end_ns)
        due = replace(whole, end_ns=woken_ns, state=State.DUE, thread=first.thread)
        yield (
            due
            if first.waking
            else unless_long(replace(due, state=State.DELAYED), "its waking is not in the trace")
        )
        whole = replace(whole, start_ns=woken_ns)
    for piece in walk(scene, whole):
        if span.has_failed and piece.end_ns == span.end_ns and piece.waits and _is_asleep(piece):
            yield Slice(
                piece.start_ns, piece.end_ns, State.UNKNOWN, task, note="it failed, so counts as late"
            )
        else:
            yield piece


def _is_asleep(piece: Slice) -> bool:
    return piece.waits_for is WaitKind.TIMER


def _awaits_release(stretch: Stretch) -> bool:
    """A timer's interrupt may also have finished a disk request, which is no sign of a wait for that."""
    is_by_timer = (
        stretch.state == "S" and not stretch.stack and bool(stretch.waking and stretch.waking.is_by_timer)
    )
    return stretch.doing is Doing.BLOCKED and (
        is_by_timer or classify(stretch) in (WaitKind.TIMER, WaitKind.UNKNOWN)
    )


def _requests(scene: Scene, slices: Sequence[Slice]) -> list[Request]:
    waits = [piece for piece in slices if piece.waits_for in (WaitKind.DISK, WaitKind.PAGE)]
    return [
        request
        for request in scene.requests
        if any(piece for *_, piece in tiled(waits, request.start_ns, request.end_ns))
    ]


def _in_phases(slices: Iterable[Slice], span: Span) -> Iterator[Slice]:
    cuts = sorted({span.busy_until_ns, *(end_ns for _, end_ns in span.phases)})
    for piece in slices:
        inner = [cut for cut in cuts if piece.start_ns < cut < piece.end_ns]
        for start_ns, end_ns in pairwise([piece.start_ns, *inner, piece.end_ns]):
            is_backlog = start_ns < span.busy_until_ns
            phase = "" if is_backlog else next((name for name, until in span.phases if start_ns < until), "")
            yield replace(piece, start_ns=start_ns, end_ns=end_ns, phase=phase, is_backlog=is_backlog)
