"""A run's explanation: its worst cycles in parts, and the causes ranked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

from wcrt.diagnosis import causes, hazards, spans
from wcrt.diagnosis.calls import FUTEX
from wcrt.diagnosis.causes import Cause, Standing
from wcrt.diagnosis.cycle import Cycle, split
from wcrt.diagnosis.detours import FAULT, SPIN
from wcrt.diagnosis.hazards import Hazard
from wcrt.diagnosis.kernel_trace import KernelTrace, windows_with
from wcrt.diagnosis.ranges import Range
from wcrt.diagnosis.replay import SWITCH, WAKING
from wcrt.diagnosis.rules import UNEXPLAINED, Remedy, Rule
from wcrt.diagnosis.spans import Span
from wcrt.model.errors import WcrtError
from wcrt.model.group import unique
from wcrt.model.run import RUN_FOLDER, TaskRun
from wcrt.model.units import MS, counted, format_duration

WORST_CYCLES = 20
_TYPICAL_CYCLES = 25
_LEAD_NS = 10 * MS
"""Of trace before a stall, to learn where the threads that matter had blocked."""
_LONGEST_LEAD_NS = 200 * MS
_TAIL_NS = MS


@dataclass(frozen=True, eq=False)
class Explanation:
    measures: str
    cycles: Sequence[Cycle]
    """The worst cycle of each of the worst stalls, worst first."""
    typical: Sequence[Cycle]
    typical_ns: dict[Rule, int]
    typical_response_ns: float
    """The run's median."""
    causes: Sequence[Cause]
    """Ranked. Empty if the worst cycles are much like the others."""
    standing: Standing | None
    hazards: Sequence[Hazard]
    notes: Sequence[str]
    """What the trace cannot tell."""
    max_ns: int
    """The run's worst case, whose row may not have been kept."""

    @property
    def remedies(self) -> list[Remedy]:
        """Worth trying; those for the first cause come first."""
        ranked = [remedy for cause in self.causes for remedy in cause.remedies]
        return unique([*ranked, *(self.standing.remedies if self.standing else ())])

    @property
    def unexplained_share(self) -> float:
        whole_ns = sum(cycle.response_ns for cycle in self.cycles)
        return sum(cycle.parts_ns[UNEXPLAINED.name] for cycle in self.cycles) / max(whole_ns, 1)

    def cause_of(self, cycle: Cycle) -> Rule | None:
        """What added most to a cycle, if anything added much."""
        rule, added_ns = next(iter(causes.added_times(cycle, self.typical_ns).items()))
        return rule if added_ns >= causes.least_blamed_ns(self.typical_response_ns, self.typical) else None


_explained: WeakKeyDictionary[TaskRun, Explanation] = WeakKeyDictionary()


def can_explain(run: TaskRun) -> bool:
    return not _obstacle(run)


def explain(run: TaskRun) -> Explanation:
    """Worked out once for each run."""
    if run not in _explained:
        _explained[run] = explain_from(run, trace_of(run))
    return _explained[run]


def trace_of(run: TaskRun) -> KernelTrace:
    if obstacle := _obstacle(run):
        raise WcrtError(f"{run.path}: {obstacle}")
    return KernelTrace(run)


def explain_from(run: TaskRun, trace: KernelTrace) -> Explanation:
    chosen = spans.choose(run.jobs, trace.covered, WORST_CYCLES, _TYPICAL_CYCLES)
    scenes = list(trace.scenes(_surroundings(span) for kind in chosen for span in kind))
    worst, typical = ([split(run, trace, scenes, span) for span in kind] for kind in chosen)
    typical_ns = causes.typical_times(typical)
    median_ns = run.jobs.distribution.percentile_ns(50) or 0
    ranked = causes.rank(run, worst, typical_ns, causes.least_blamed_ns(median_ns, typical))
    standing = causes.standing(run, typical, typical_ns)
    notes = list(_notes(run, trace, worst, typical))
    risks = hazards.find([*worst, *typical])
    return Explanation(
        run.jobs.measures,
        worst,
        typical,
        typical_ns,
        median_ns,
        ranked,
        standing,
        risks,
        notes,
        worst_ns(run),
    )


@lru_cache(maxsize=1024)
def worst_cycle(run: TaskRun) -> Cycle | None:
    """For a tenth of the work of a whole explanation."""
    trace = trace_of(run)
    worst, _ = spans.choose(run.jobs, [], 1, 0)
    return split(run, trace, list(trace.scenes(map(_surroundings, worst))), worst[0]) if worst else None


def worst_ns(run: TaskRun) -> int:
    """What the worst case is known to reach, whether or not its row was kept."""
    return run.jobs.distribution.max_at_least_ns or 0


def _obstacle(run: TaskRun) -> str:
    table = run.jobs
    if run.format != RUN_FOLDER:
        return "holds times but no trace: only a run that a probe script made can be explained"
    if not windows_with(run, SWITCH):
        return "has no trace of the scheduler: run it again through its probe script, with --probes events"
    if table.read_rows is None or not table.timed:
        return "does not say when each sample was taken, so the trace cannot be matched to them"
    return "" if table.distribution.samples else "has no samples to explain"


def _surroundings(span: Span) -> Range:
    return max(span.stall_start_ns, span.start_ns - _LONGEST_LEAD_NS) - _LEAD_NS, span.end_ns + _TAIL_NS


def _notes(
    run: TaskRun, trace: KernelTrace, worst: Sequence[Cycle], typical: Sequence[Cycle]
) -> Iterator[str]:
    if (max_ns := worst_ns(run)) > max((cycle.response_ns for cycle in worst), default=0):
        yield f"The very worst sample, {format_duration(max_ns)}, was lost or skipped, so is not here."
    if trace.gaps:
        yield "The tracer lost events. The time that they fell in counts as unexplained."
    if trace.overwritten:
        windows = counted(trace.overwritten, "window of the trace was", "windows of the trace were")
        yield (
            f"{windows} overwritten first, wholly or in part. "
            "That time is unexplained: raise WCRT_TRACE_BUFFER_KB."
        )
    if not trace.sees_all:
        yield ("Only the workload was traced, so waits end at its edge. --scope system sees the rest.")
    if not typical:
        yield "The trace holds no typical cycle, so each cause includes what it takes of every cycle."
    for event, effect in {
        WAKING: "waits cannot be followed",
        "irq:irq_handler_entry": "interrupts count as the time of the thread that they landed on",
        FAULT: "" if run.manifest.memory_locked else "page faults count as the task's own CPU time",
        FUTEX: "a condition variable may count as a lock",
        SPIN: "" if run.manifest.host.cpus == 1 else "spinning on a kernel lock counts as CPU time",
    }.items():
        if effect and event not in trace.recorded:
            yield f"{event} was not recorded, so {effect}."
