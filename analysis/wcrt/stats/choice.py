"""Which setup of a program to ship: the one whose tasks fare best under every load."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from wcrt.model.group import Group, partition, program_name, unique
from wcrt.model.run import TaskRun
from wcrt.model.table import WAKE_UP
from wcrt.stats import validity
from wcrt.stats.analysis import Analysis, contrast
from wcrt.stats.comparison import Outcome
from wcrt.stats.verdict import Result, overall

_LOAD_WORDS = re.compile(r", load .*|\bload(-duty)?=\S+")
_BEST_FIRST = (Result.MET, Result.INCONCLUSIVE, None, Result.MISSED)


@dataclass(frozen=True, eq=False)
class Setup:
    """A kernel and a variant. Nobody ships a load, so its groups are each task's under each load."""

    kernel: str
    variant: str
    groups: Sequence[Group]
    """The most urgent first."""
    result: Result | None
    """None if no task has a deadline."""
    urgency: float
    """The first group's worst case, as a share of its deadline if it has one."""

    @property
    def tasks(self) -> list[Group]:
        """Each task under the load that hurt it most."""
        return [same[0] for same in partition(self.groups, lambda group: group.runs[0].task).values()]

    @property
    def loads(self) -> set[object]:
        return {run.conditions.load for group in self.groups for run in group.runs}

    @cached_property
    def is_valid(self) -> bool:
        return not any(validity.invalidating(run) for group in self.groups for run in group.runs)


@dataclass(frozen=True, eq=False)
class Choice:
    program: str
    setups: Sequence[Setup]
    """The best first. Where they cannot be ranked, the worst."""
    unranked: str
    """Why they cannot be, if so."""

    @property
    def first(self) -> Setup:
        return self.setups[0]

    @property
    def worst(self) -> Setup:
        return self.setups[0 if self.unranked else -1]

    @property
    def emulated(self) -> bool:
        return self.first.groups[0].emulated

    @cached_property
    def others(self) -> dict[Outcome, list[Setup]]:
        """By how the first setup stands against them."""
        return partition(self.setups[1:], self._against)

    def _against(self, other: Setup) -> Outcome:
        """In the task that is the other's most urgent."""
        theirs = other.groups[0]
        ours = [group for group in self.first.tasks if group.runs[0].task == theirs.runs[0].task]
        if not ours and (theirs.runs[0].has_siblings or len(self.first.tasks) > 1):
            return Outcome.CANNOT_TELL
        return contrast(theirs, (ours or self.first.tasks)[0]).comparison.outcome


@lru_cache(maxsize=1)
def choices(analysis: Analysis) -> list[Choice]:
    """One for each program. Beside those, mere wake-ups and probed runs count only if they missed."""
    ranked = [group for measurement in analysis.ranked_measurements for group in measurement.groups]
    programs = partition(unique([*ranked, *analysis.decisive_groups]), _program).values()
    found = [_choice(analysis, groups) for groups in programs]
    main = [one for one in found if one.first.groups[0] in ranked and one.first.groups[0].measures != WAKE_UP]
    return [one for one in found if one in main or not main or _has_a_miss(one)]


def _has_a_miss(choice: Choice) -> bool:
    return any(setup.result is Result.MISSED for setup in choice.setups)


def _program(group: Group) -> tuple[object, ...]:
    """Builds that have the same tasks are the same program."""
    run = group.runs[0]
    is_wake_up = group.measures == WAKE_UP
    tasks = frozenset(run.tasks) if run.has_siblings else group.measures
    return "" if is_wake_up else run.manifest.workload, tasks, group.emulated, run.function_probes


def _choice(analysis: Analysis, groups: Sequence[Group]) -> Choice:
    named = partition(groups, lambda group: (group.kernel, _LOAD_WORDS.sub("", group.variant).strip()))
    setups = [_setup(analysis, *name, same) for name, same in named.items()]
    setups.sort(key=lambda one: (_BEST_FIRST.index(one.result), not one.is_valid, one.urgency))
    unranked = _why_unranked(setups)
    return Choice(_name(groups[0].runs[0]), setups[::-1] if unranked else setups, unranked)


def _name(run: TaskRun) -> str:
    return program_name(run) and program_name(run) + " with function probes" * run.function_probes


def _setup(analysis: Analysis, kernel: str, variant: str, groups: Sequence[Group]) -> Setup:
    verdicts = analysis.verdicts
    judged = [group for group in groups if group in verdicts]

    def urgency(group: Group) -> float:
        worst_ns = group.distribution.max_at_least_ns
        return math.inf if worst_ns is None else worst_ns / (analysis.deadline_of(group) or 1)

    def gravity(group: Group) -> tuple[bool, bool, float]:
        return (
            group in verdicts,
            group in verdicts and verdicts[group].result is Result.MISSED,
            urgency(group),
        )

    ordered = sorted(groups, key=gravity, reverse=True)
    result = overall(verdicts[group].result for group in judged) if judged else None
    return Setup(kernel, variant or groups[0].runs[0].manifest.workload, ordered, result, urgency(ordered[0]))


def _why_unranked(setups: Sequence[Setup]) -> str:
    runs = [run for setup in setups for group in setup.groups for run in group.runs]
    if len({setup.variant for setup in setups}) > 1 and any(
        run.study and run.study.unlike_variants for run in runs
    ):
        return "The variants do different work, so none can stand in for another."
    if any(other.loads - setups[0].loads for other in setups):
        return "The setups did not all meet the same loads, so they cannot be ranked."
    if len({setup.result is None for setup in setups}) > 1:
        return "Only some of the setups have a deadline: pass --deadline to rank them."
    return ""
