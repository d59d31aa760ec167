"""Which setup of a program to ship: the one whose tasks fare best under every load."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from wcrt.model.group import Group, partition, program_name, unique
from wcrt.model.run import TaskRun
from wcrt.model.table import WAKE_UP
from wcrt.stats import validity
from wcrt.stats.analysis import Analysis, contrast
from wcrt.stats.comparison import Outcome
from wcrt.stats.verdict import Result, Verdict, overall

_LOAD_WORDS = re.compile(r", load \S+( at \d+%)?|\bload(-duty)?=\S+")
_OF_THE_MEASURING = re.compile(r"(--)?(load[\w-]*|probes?|event|trace|spool|cycles|runs|duration)(=|$)")
_ASIDE = "These runs time wake-ups or carry function probes, so they choose nothing."
_BEST_FIRST = (Result.MET, Result.INCONCLUSIVE, None, Result.MISSED)


@dataclass(frozen=True, eq=False)
class Setup:
    """A kernel and a variant. Nobody ships a load, so its groups are each task's under each load."""

    kernel: str
    variant: str
    groups: Sequence[Group]
    """The gravest first."""
    verdicts: Sequence[Verdict]
    urgency: float
    """The first group's worst case, as a share of its deadline if it has one."""

    @property
    def result(self) -> Result | None:
        return overall(verdict.result for verdict in self.verdicts) if self.verdicts else None

    @property
    def tasks(self) -> list[Group]:
        """Each task under the load that hurt it most."""
        return [same[0] for same in partition(self.groups, lambda group: _task(group.runs[0])).values()]

    @cached_property
    def trials(self) -> set[tuple[str, str]]:
        """Each task with each load that it met, wherever that was placed."""
        firsts = (group.runs[0] for group in self.groups)
        return {(_task(run), re.sub(r"@\d+", "", str(run.conditions.load))) for run in firsts}

    @cached_property
    def doubts(self) -> list[str]:
        """Why its worst case may be higher than it looks, beyond the runs' length and an emulator."""
        found = [
            flaw.message for group in self.groups for run in group.runs for flaw in validity.invalidating(run)
        ]
        found += [flaw for verdict in self.verdicts for flaw in verdict.flaws]
        if any(group.distribution.max_ns is None for group in self.groups):
            found.append("Its worst case is not known.")
        return unique(found)


@dataclass(frozen=True, eq=False)
class Choice:
    program: str
    setups: Sequence[Setup]
    """The best first. Where they cannot be ranked, the worst."""
    partial: Sequence[Setup]
    """Those that lack a load or a task that the others have."""
    unranked: str
    """Why they cannot be, if so."""
    left_out: Sequence[str]
    """The runs' tasks that the user did not ask about."""

    @property
    def first(self) -> Setup:
        return self.setups[0]

    @property
    def worst(self) -> Setup:
        return max((*self.setups, *self.partial), key=lambda one: (one.result is Result.MISSED, one.urgency))

    @property
    def emulated(self) -> bool:
        return self.first.groups[0].emulated

    @cached_property
    def others(self) -> dict[Outcome, list[Setup]]:
        """By how the first setup stands against them, in the task that is their gravest."""
        ours = {_task(group.runs[0]): group for group in self.first.tasks}
        return partition(
            self.setups[1:],
            lambda one: contrast(one.groups[0], ours[_task(one.groups[0].runs[0])]).comparison.outcome,
        )


@lru_cache(maxsize=1)
def choices(analysis: Analysis) -> list[Choice]:
    """One for each program. Beside those, mere wake-ups and probed runs count only if they missed."""
    ranked = [group for measurement in analysis.ranked_measurements for group in measurement.groups]
    candidates = [group for group in unique([*ranked, *analysis.decisive_groups]) if not group.is_baseline]
    found = [_choice(analysis, groups) for groups in _programs(candidates)]
    main = [one for one in found if one.first.groups[0] in ranked and one.first.groups[0].measures != WAKE_UP]
    aside = [one for one in found if main and one not in main and one.worst.result is Result.MISSED]
    return [*(main or found), *(replace(one, setups=one.setups[::-1], unranked=_ASIDE) for one in aside)]


def _task(run: TaskRun) -> str:
    """Other tools name theirs as they please."""
    return run.task if run.manifest.workload and run.jobs.measures != WAKE_UP else run.jobs.measures


def _programs(groups: Sequence[Group]) -> Iterator[list[Group]]:
    """Runs that have a task in common are of one program, as a build and its mended form are."""

    def kind(group: Group) -> Hashable:
        run = group.runs[0]
        return group.measures != WAKE_UP and run.manifest.workload, group.emulated, run.function_probes

    for alike in partition(groups, kind).values():
        families: list[set[str]] = []
        for run in (run for group in alike for run in group.runs):
            own = {_task(run), *run.tasks * run.has_siblings}
            families = [
                *(one for one in families if not one & own),
                own.union(*(one for one in families if one & own)),
            ]
        programs = ([group for group in alike if _task(group.runs[0]) in family] for family in families)
        yield from sorted(programs, key=lambda own: groups.index(own[0]))


def _what_is_shipped(group: Group) -> Hashable:
    """Whatever the folder, the load, the tracer and the length of the run."""
    run = group.runs[0]
    if run.label is not None or not run.manifest.workload:
        return group.label
    own, order = run.conditions, run.conditions.order
    options = tuple(option for option in own.options if not _OF_THE_MEASURING.match(option[0]))
    asked = order and (tuple(flag for flag in order.flags if not _OF_THE_MEASURING.match(flag)), order.copied)
    named = run.study and _LOAD_WORDS.sub("", group.variant).strip()
    return own.kernel, own.tuning, own.host, options, asked or named


def _choice(analysis: Analysis, groups: Sequence[Group]) -> Choice:
    setups = [_setup(analysis, same) for same in partition(groups, _what_is_shipped).values()]
    setups.sort(key=lambda one: (_BEST_FIRST.index(one.result), bool(one.doubts), one.urgency))
    every_trial = set().union(*(one.trials for one in setups))
    whole = [one for one in setups if one.trials == every_trial]
    run, present = groups[0].runs[0], {group.runs[0].task for group in groups}
    left_out = unique(task for group in groups for task in group.runs[0].tasks if task not in present)
    name = program_name(run) and program_name(run) + " with function probes" * run.function_probes
    choice = Choice(name, whole, [one for one in setups if one not in whole], "", left_out)
    if why := _why_unranked(setups, whole):
        return replace(choice, setups=setups[::-1], partial=[], unranked=why)
    return choice


def _setup(analysis: Analysis, groups: Sequence[Group]) -> Setup:
    verdicts = analysis.verdicts

    def urgency(group: Group) -> float:
        elsewhere = verdicts[group].elsewhere if group in verdicts else ()
        own = (group.distribution.max_at_least_ns or 0) / (analysis.deadline_of(group) or 1)
        return max([own, *(table.worst_ns / table.deadline_ns for table in elsewhere)])

    def gravity(group: Group) -> tuple[int, float]:
        result = verdicts[group].result if group in verdicts else None
        return (None, Result.MET, Result.INCONCLUSIVE, Result.MISSED).index(result), urgency(group)

    ordered = sorted(groups, key=gravity, reverse=True)
    kernels = unique(group.kernel for group in groups)
    variants = unique(_LOAD_WORDS.sub("", group.variant).strip() for group in groups)
    return Setup(
        kernels[0] if len(kernels) == 1 else kernels[0].rpartition(" (")[0] or kernels[0],
        " and ".join(filter(None, variants[:2])) + " and more" * (len(variants) > 2)
        or program_name(groups[0].runs[0]),
        ordered,
        [verdicts[group] for group in ordered if group in verdicts],
        urgency(ordered[0]),
    )


def _why_unranked(setups: Sequence[Setup], whole: Sequence[Setup]) -> str:
    runs = [group.runs[0] for setup in setups for group in setup.groups]
    differ_in_work = len({one.variant for one in setups}) > 1 and any(
        run.study and run.study.unlike_variants for run in runs
    )
    reasons = {
        "The variants do different work, so none can stand in for another.": differ_in_work,
        "The setups did not all meet the same loads, with the same tasks.": not whole,
        "The setups ran on different boards.": len(
            {run.conditions.host for run in runs if run.manifest.workload}
        )
        > 1,
        "Nothing says which of these files are repeats: give each a --label.": any(
            run.label is None and not run.manifest.workload for run in runs
        ),
        "Only some of the setups have a deadline: pass --deadline.": len(
            {one.result is None for one in setups}
        )
        > 1,
        "Some runs are invalid, or their worst case is not known.": any(
            one.doubts and not one.result for one in setups
        ),
    }
    return next((why for why, holds in reasons.items() if holds and len(setups) > 1), "")
