"""All that is known about a set of runs, worked out once for the terminal, the page and the exports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from wcrt.diagnosis.explanation import worst_ns
from wcrt.model.errors import WcrtError
from wcrt.model.group import Group, Measurement, arrange, short_names, unique
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import WAKE_UP
from wcrt.stats import validity
from wcrt.stats.attempts import settled
from wcrt.stats.comparison import Comparison, Outcome, compare_groups, is_sequential
from wcrt.stats.trials import prove
from wcrt.stats.verdict import DEFAULT_MISS_RATE, Verdict, judge

_MOST_TRACES_READ = 40
_UNREAD = Finding(
    "unread-trace",
    Severity.NOTE,
    f"wcrt's own share of the worst case was looked for in only the {_MOST_TRACES_READ} gravest runs. "
    "wcrt stats looks in any.",
)


@dataclass(frozen=True)
class Contrast:
    baseline: Group
    candidate: Group
    comparison: Comparison


class Analysis:
    def __init__(
        self,
        runs: Sequence[TaskRun],
        *,
        baseline: Sequence[TaskRun] = (),
        deadline_ns: int | None = None,
        miss_rate: float = DEFAULT_MISS_RATE,
        command: str = "",
    ) -> None:
        runs, baseline = settled(runs), settled(baseline)
        self.runs = [*baseline, *runs]
        if not runs:
            raise WcrtError("there are no runs to report on")
        _refuse_duplicates(runs)
        _refuse_duplicates(baseline)
        self.proofs = prove(runs)
        shown, old = (_setups(side, with_cures=not baseline) for side in (runs, baseline))
        self.measurements = arrange(shown, old)
        self.deadline_ns = deadline_ns
        """The user's, which overrides each run's own."""
        self.miss_rate = miss_rate
        self.command = command
        self.has_baseline = bool(baseline)

    @property
    def groups(self) -> list[Group]:
        return [group for measurement in self.measurements for group in measurement.groups]

    @property
    def ranked_measurements(self) -> list[Measurement]:
        """Runs with function probes stand for their workload only when it has no others."""
        unprobed = {
            _workload(measurement) for measurement in self.measurements if not measurement.function_probes
        }
        ranked = [
            one for one in self.measurements if not (one.function_probes and _workload(one) in unprobed)
        ]
        return sorted(ranked, key=lambda measurement: measurement.measures == WAKE_UP)

    @property
    def emulated(self) -> bool:
        return any(run.emulated for run in self.runs)

    @cached_property
    def names(self) -> dict[TaskRun, str]:
        paths = zip(self.runs, short_names([run.path for run in self.runs]), strict=True)
        return {run: f"{name} ({run.task})" if run.has_siblings else name for run, name in paths}

    @cached_property
    def findings(self) -> dict[Finding, list[TaskRun]]:
        """Each finding with the runs that it holds for, gravest first."""
        found: dict[Finding, list[TaskRun]] = {}
        traced = sorted((run for run in self.runs if run.trace), key=self._weight, reverse=True)
        unread = set(traced[_MOST_TRACES_READ:])
        for run in self.runs:
            for finding in (
                *validity.findings(run, from_the_trace=run not in unread),
                *[_UNREAD] * (run in unread),
            ):
                found.setdefault(finding, []).append(run)
        return dict(sorted(found.items(), key=lambda item: list(Severity).index(item[0].severity)))

    def _weight(self, run: TaskRun) -> tuple[bool, int]:
        return run in self._worst_of_each, worst_ns(run)

    @cached_property
    def _worst_of_each(self) -> set[TaskRun]:
        return {max(group.runs, key=worst_ns) for group in self.groups}

    def deadline_of(self, group: Group) -> int | None:
        return self.deadline_ns or min(
            (run.deadline_ns for run in group.runs if run.deadline_ns), default=None
        )

    @cached_property
    def verdicts(self) -> dict[Group, Verdict]:
        """For the groups that have a deadline."""
        return {
            group: judge(group.runs, deadline_ns, self.miss_rate)
            for group in self.groups
            if (deadline_ns := self.deadline_of(group))
        }

    @property
    def decisive_groups(self) -> list[Group]:
        """Those that decide whether the deadline holds. A study's pass with function probes does not."""
        return [group for group in self.verdicts if not self.is_side_pass(group)]

    def judged(self) -> tuple[list[Group], list[Group]]:
        """The decisive groups, and the others. What the user named by itself must have a deadline."""
        groups = self.decisive_groups
        others = [group for group in self.groups if group not in groups]
        for group in others:
            run = group.runs[0]
            has_company = run.found_in or any(one.runs[0].path == run.path for one in groups)
            if group not in self.verdicts and not (groups and has_company):
                raise WcrtError(f"{run.path}: has no deadline of its own: pass --deadline, such as 1ms")
        return groups, others

    def is_side_pass(self, group: Group) -> bool:
        """Whether a study made these runs to time functions, and also ran that setting without probes."""
        run = group.runs[0]
        unprobed = (_subject(other) for other in self.groups if not other.runs[0].function_probes)
        return bool(run.function_probes and run.study and run.found_in and _subject(group) in unprobed)

    @cached_property
    def contrasts(self) -> dict[Measurement, list[Contrast]]:
        pairs = _against_baseline if self.has_baseline else _one_change_apart
        return {
            measurement: [contrast(*pair) for pair in pairs(measurement)]
            for measurement in self.ranked_measurements
        }

    @property
    def unclear(self) -> list[Contrast]:
        """Those that are to be repeated until they are clear, and are not yet."""
        return [
            one
            for contrasts in self.contrasts.values()
            for one in contrasts
            if is_sequential(one.baseline) and is_sequential(one.candidate) and not one.comparison.is_clear
        ]


def _setups(runs: Sequence[TaskRun], *, with_cures: bool) -> list[TaskRun]:
    """Without the remedies that fresh runs did not confirm, unless they repeat one of the study's setups."""
    proofs = prove(runs)
    cures = {(proof.runs[0].path.parent, proof.cure) for proof in proofs if proof.cure and with_cures}
    planned = {(run.path.parent, run.conditions) for run in runs if not (run.study and run.study.stage)}
    tried = {
        run
        for proof in proofs
        for run in proof.runs
        if run.study and run.study.remedy and (run.path.parent, run.conditions) not in planned
    }
    return [
        run for run in runs if run not in tried or (run.path.parent, run.study and run.study.remedy) in cures
    ]


def _refuse_duplicates(runs: Sequence[TaskRun]) -> None:
    seen: dict[object, TaskRun] = {}
    for run in runs:
        boot_id, ending = run.manifest.host.boot_id, run.ending
        source = (boot_id, run.manifest.pid, ending.start_ns) if boot_id and ending else run.path.resolve()
        if first := seen.get((source, run.task, run.jobs.name)):
            why = "was named twice" if first.path.samefile(run.path) else f"is a copy of {first.path}"
            raise WcrtError(f"{run.path}: {why}, and would count as its own repeat")
        seen[source, run.task, run.jobs.name] = run


def _workload(measurement: Measurement) -> tuple[str, bool]:
    return measurement.runs[0].manifest.workload, measurement.emulated


def _subject(group: Group) -> tuple[object, ...]:
    run = group.runs[0]
    return run.path.parent, run.conditions.work, _role(group), run.kernel


def _one_change_apart(measurement: Measurement) -> Iterator[tuple[Group, Group]]:
    """Each kernel against the first and each variant against the first, all else being equal."""
    first = measurement.groups[0]
    kernel_pairs, variant_pairs = [], []
    for group in measurement.groups[1:]:
        other_kernel = measurement.find(first.kernel, group.variant) if group.kernel != first.kernel else None
        other_variant = (
            measurement.find(group.kernel, first.variant) if group.variant != first.variant else None
        )
        if other_kernel:
            kernel_pairs.append((other_kernel, group))
        if other_variant or not other_kernel:
            variant_pairs.append((other_variant or first, group))
    yield from kernel_pairs + variant_pairs


def _against_baseline(measurement: Measurement) -> Iterator[tuple[Group, Group]]:
    """Each group against its counterpart in the baseline, or against the only one there is."""
    for group in (one for one in measurement.groups if not one.is_baseline):
        run = group.runs[0]
        fitting = [old for old in measurement.groups if old.is_baseline and _does_the_same(old.runs[0], run)]
        alike = [old for old in fitting if _role(old) == _role(group)]
        same = [old for old in alike if old.runs[0].kernel == run.kernel]
        equal = [old for old in same if old.runs[0].conditions == run.conditions]
        if match := next((found for found in (equal, same, alike, fitting) if len(found) == 1), None):
            yield match[0], group


def _does_the_same(old: TaskRun, new: TaskRun) -> bool:
    """Another tool's file does not say what it timed."""
    return old.conditions.work == new.conditions.work or not (old.manifest.workload and new.manifest.workload)


def _role(group: Group) -> object:
    """Its place among the variants, whatever the kernel, the build or the tracer."""
    run = group.runs[0]
    return (run.study.tuning, run.study.variant) if run.study else run.conditions.settings


def contrast(baseline: Group, candidate: Group) -> Contrast:
    if baseline.measures != candidate.measures:
        result = Comparison(Outcome.CANNOT_TELL, "The files may not measure the same thing.")
        return Contrast(baseline, candidate, result)
    result = compare_groups(baseline, candidate)
    winner = {Outcome.BETTER: candidate, Outcome.WORSE: baseline}.get(result.outcome)
    if winner and (
        flaws := unique(flaw.message for run in winner.runs for flaw in validity.invalidating(run))
    ):
        result = replace(
            result, outcome=Outcome.CANNOT_TELL, reason=f"The side that looks better is invalid. {flaws[0]}"
        )
    return Contrast(baseline, candidate, result)
