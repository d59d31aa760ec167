"""Which runs are repeats of one another, and which may be set side by side."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from wcrt.model.distribution import Distribution, pool
from wcrt.model.records import StudyRecord
from wcrt.model.run import TaskRun
from wcrt.model.table import UNSTATED, WAKE_UP, Table

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Group:
    """Repeats: the same workload and settings on the same hardware and kernel."""

    runs: tuple[TaskRun, ...]
    kernel: str
    """With its tuning. Empty for a run or file that was named by itself."""
    variant: str
    is_baseline: bool = False

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.kernel, self.variant)))

    @property
    def marked_label(self) -> str:
        """For a table that has groups of several measurements."""
        return self.label_with_task + (" (with function probes)" if self.runs[0].function_probes else "")

    @property
    def label_with_task(self) -> str:
        return f"{self.label}, task {self.runs[0].task}" if self.runs[0].has_siblings else self.label

    @property
    def tables(self) -> list[Table]:
        return [run.jobs for run in self.runs]

    @property
    def repeats(self) -> list[Table]:
        """An attempt that was made again, or that ended before its first sample, is no repeat."""
        return [run.jobs for run in self.runs if not run.replaced and run.jobs.distribution.samples != 0]

    @property
    def measures(self) -> str:
        return self.runs[0].jobs.measures

    @property
    def emulated(self) -> bool:
        return self.runs[0].emulated

    @cached_property
    def distribution(self) -> Distribution:
        return pool([table.distribution for table in self.tables])


@dataclass(frozen=True, eq=False)
class Measurement:
    """Groups that measure the same thing in the same way, and so may be ranked."""

    groups: tuple[Group, ...]

    @property
    def runs(self) -> list[TaskRun]:
        return [run for group in self.groups for run in group.runs]

    @property
    def measures(self) -> str:
        return " or ".join(unique(group.measures for group in self.groups))

    @property
    def emulated(self) -> bool:
        return self.groups[0].emulated

    @property
    def function_probes(self) -> bool:
        return self.runs[0].function_probes

    @property
    def kernels(self) -> list[str]:
        return unique(group.kernel for group in self.groups)

    @property
    def variants(self) -> list[str]:
        return unique(group.variant for group in self.groups)

    @property
    def title(self) -> str:
        workloads = unique(run.manifest.workload for run in self.runs)
        is_one = all(workloads) and len(workloads) == 1
        title = f"{program_name(self.runs[0])}: {self.measures}" if is_one else self.measures
        title += next((f" of {task_name(run)}" for run in self.runs if run.has_siblings), "")
        title += " with function probes" if self.function_probes else ""
        return title if ":" in title else title[:1].upper() + title[1:]

    def find(self, kernel: str, variant: str) -> Group | None:
        return next(
            (group for group in self.groups if (group.kernel, group.variant) == (kernel, variant)), None
        )


def program_name(run: TaskRun) -> str:
    """The user's program if it ran one, or else the workload."""
    return run.conditions["program"].partition(" ")[0] or run.manifest.workload


def task_name(run: TaskRun) -> str:
    return f"the chain {run.task.replace(',', ' → ')}" if run.jobs.stages else f"the task {run.task}"


def unique(items: Iterable[K]) -> list[K]:
    return list(dict.fromkeys(items))


def partition(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    parts: dict[K, list[T]] = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return dict(parts)


def _cmdline(run: TaskRun) -> tuple[str, ...]:
    return tuple(run.conditions["kernel command line"].split())


def arrange(runs: Sequence[TaskRun], baseline: Sequence[TaskRun] = ()) -> list[Measurement]:
    """In order of interest: the response itself, then the wake-up, then runs with function probes."""
    groups = [
        Group(tuple(same), "", "", is_baseline=side is baseline)
        for side in (baseline, runs)
        for same in _repeats(side)
    ]
    stated = [(*_measurement_key(group.runs[0]), "") for group in groups if group.measures != UNSTATED]
    # Lone tasks are set side by side whatever their names. One of several meets only its namesakes.
    apart = {group.runs[0].task for group in groups if group.runs[0].has_siblings}

    def measurement_of(group: Group) -> tuple[bool, bool, bool, str, str, str]:
        run = group.runs[0]
        own = (*_measurement_key(run), run.task if run.task in apart else "")
        return (
            next((key for key in stated if key[:3:2] == own[:3:2]), own)
            if group.measures == UNSTATED
            else own
        )

    measurements = sorted(
        partition(groups, measurement_of).items(), key=lambda measurement: measurement[0][:2]
    )
    return [Measurement(_named(members)) for _, members in measurements]


def _measurement_key(run: TaskRun) -> tuple[bool, bool, bool, str, str]:
    is_wake_up = run.jobs.measures == WAKE_UP
    workload = "" if is_wake_up else run.manifest.workload
    return run.function_probes, is_wake_up, run.emulated, run.jobs.measures, workload


def origin(run: TaskRun) -> Path:
    """The folder within which a run has its repeats."""
    return run.found_in or (run.path.parent if run.study else run.path)


def _is_staged(run: TaskRun) -> bool:
    return bool(run.study and run.study.stage)


def _repeats(runs: Sequence[TaskRun]) -> list[list[TaskRun]]:
    """A remedy's runs and their controls join the study's own runs that were made in the same way."""
    planned = [run for run in runs if not _is_staged(run)]
    joined = {(origin(run), run.conditions, run.label): _identity(run) for run in reversed(planned)}

    def place(run: TaskRun) -> Hashable:
        own = (origin(run), run.conditions, run.label)
        return joined.get(own, _identity(run)) if _is_staged(run) else _identity(run)

    return list(partition(sorted(runs, key=_is_staged), place).values())


def _variant(study: StudyRecord) -> str:
    if not study.stage:
        return study.variant or ""
    subject = re.sub(rf"(^|, ){re.escape(study.stage)}\b.*", "", study.variant or "") or study.subject
    return f"{subject} with {study.remedy}" if study.remedy else f"{subject}, as a control"


def _identity(run: TaskRun) -> Hashable:
    """A label is the user's word that runs are repeats, but it cannot join two machines or instruments."""
    own, study = run.conditions, run.study
    if run.label is not None:
        return (
            _measurement_key(run),
            run.label,
            own.host,
            own["kernel"],
            own.instrument,
            own["workload"],
            run.has_siblings and run.task,
        )
    # Where a run states no order, its study's digest is all that tells how it was made.
    names = study and (study.tuning, _variant(study), None if study.order else study.settings)
    return _measurement_key(run), origin(run), own, names


def _named(groups: Sequence[Group]) -> tuple[Group, ...]:
    firsts = [group.runs[0] for group in groups]
    tunings = {run.study.tuning for run in firsts if run.study}
    paths = short_names([run.path for run in firsts])
    named = []
    for group, run, path in zip(groups, firsts, paths, strict=True):
        if run.label is not None or not (run.study or run.found_in):
            kernel, variant = "", run.label or path
        elif run.study:
            tuning = run.study.tuning if len(tunings) > 1 else None
            kernel, variant = " ".join(filter(None, (run.kernel, tuning))), _variant(run.study)
        else:
            kernel, variant = run.kernel, _what_differs(run, [other for other in firsts if other.found_in])
        kernel = f"baseline {kernel}".strip() if group.is_baseline and run.label is None else kernel
        named.append(replace(group, kernel=kernel, variant=variant or run.manifest.workload))
    if all(run.study or run.found_in for run in firsts):
        # An ordinary kernel is the yardstick for a real-time one, whatever their folders are called.
        named.sort(
            key=lambda group: (not group.is_baseline, "PREEMPT_RT" in group.runs[0].manifest.host.version)
        )
    return _told_apart(named)


def _what_differs(run: TaskRun, runs: Sequence[TaskRun]) -> str:
    others = [other.conditions.settings for other in runs]
    own = run.conditions.settings.items()
    return " ".join(
        f"{name}={value}" for name, value in own if any(other.get(name) != value for other in others)
    )


def _told_apart(groups: list[Group]) -> tuple[Group, ...]:
    """Add to labels that are alike whatever keeps their groups from being repeats."""
    origins = dict(zip(groups, short_names([origin(group.runs[0]) for group in groups]), strict=True))
    common = set.intersection(*(set(_cmdline(group.runs[0])) for group in groups))
    traits: tuple[Callable[[Group], str], ...] = (
        lambda group: group.runs[0].manifest.host.board,
        lambda group: origins[group],
        lambda group: group.runs[0].manifest.host.release,
        lambda group: f"probes: {probe.probes if (probe := group.runs[0].probe) else 'none'}",
        lambda group: f"governor {group.runs[0].conditions['governor']}",
        lambda group: " ".join(word for word in _cmdline(group.runs[0]) if word not in common) or "plain",
        lambda group: str(groups.index(group) + 1),
    )
    suffix: dict[Group, str] = {}
    for alike in partition(groups, lambda group: group.label).values():
        if len(alike) > 1:
            trait = next(trait for trait in traits if len(set(map(trait, alike))) == len(alike))
            suffix |= {group: f" ({trait(group)})" for group in alike}
    return tuple(
        replace(group, kernel=group.kernel + suffix.get(group, ""))
        if group.kernel
        else replace(group, variant=group.variant + suffix.get(group, ""))
        for group in groups
    )


def short_names(paths: Sequence[Path]) -> list[str]:
    """The fewest trailing parts of each path that tell it from the others, less a file's usual endings."""
    whole = [path.resolve().parts for path in paths]
    different = set(whole)
    for depth in range(1, max(map(len, whole), default=0) + 1):
        if len({parts[-depth:] for parts in different}) == len(different):
            names = [Path(*parts[-depth:]).as_posix() for parts in whole]
            bare = [name.removesuffix(".gz").removesuffix(".txt").removesuffix(".csv") for name in names]
            return bare if len(set(bare)) == len(different) else names
    return []
