"""Which runs a section may set side by side, beyond what groups and measurements settle."""

from collections.abc import Callable, Sequence

from wcrt.model.group import Group, Measurement, origin, partition, short_names
from wcrt.model.run import TaskRun
from wcrt.stats.analysis import Analysis, Contrast
from wcrt.stats.choice import choices
from wcrt.stats.verdict import Result


def has_unlike_variants(measurement: Measurement) -> bool:
    """Where a study says that they do different work, such as reads and writes."""
    says_so = all(run.study and run.study.unlike_variants for run in measurement.runs)
    return says_so and len(set(map(_variants, measurement.groups))) > 1


def contrasts(analysis: Analysis, measurement: Measurement) -> list[Contrast]:
    """Those that set like against like, or that the user asked for with a baseline."""
    found = analysis.contrasts.get(measurement, [])
    if analysis.has_baseline or not has_unlike_variants(measurement):
        return found
    return [one for one in found if _variants(one.baseline) == _variants(one.candidate)]


def leading(analysis: Analysis) -> list[Measurement]:
    """Of a program's several tasks, those that decide between its setups. The page folds the others away."""
    deciding = {choice.worst.groups[0] for choice in choices(analysis)}
    deciding |= {
        choice.first.groups[0] for choice in choices(analysis) if choice.first.result is Result.MISSED
    }
    return [
        one
        for one in analysis.ranked_measurements
        if deciding & set(one.groups) or not one.runs[0].has_siblings
    ]


def own_runs(analysis: Analysis) -> list[TaskRun]:
    """Without the baseline, attempts that were made again, remedies and their controls."""
    runs = (run for group in analysis.groups if not group.is_baseline for run in group.runs)
    return [run for run in runs if not (run.replaced or (run.study and run.study.stage))]


def sources(runs: Sequence[TaskRun]) -> dict[TaskRun, str]:
    """Each run's label, or else the name of the folder within which it has its repeats."""
    names = short_names([origin(run) for run in runs])
    return {run: run.label or name for run, name in zip(runs, names, strict=True)}


def by_place(
    runs: Sequence[TaskRun], traits: Callable[[TaskRun], Sequence[str]], source: Callable[[TaskRun], str]
) -> dict[str, list[TaskRun]]:
    """By the `traits` that vary, then by source and host where those split the runs further."""
    words: dict[TaskRun, list[str]] = {run: [] for run in runs}
    for values in zip(*map(traits, runs), strict=True):
        if len(set(values)) > 1:
            for run, value in zip(runs, values, strict=True):
                words[run].append(value)
    for values in zip(*((source(run), *_host(run)) for run in runs), strict=True):
        places = [tuple(words[run]) for run in runs]
        if len(set(zip(places, values, strict=True))) > len(set(places)):
            for run, value in zip(runs, values, strict=True):
                words[run].append(value)
    return partition(runs, lambda run: ", ".join(filter(None, words[run])))


def _variants(group: Group) -> frozenset[str | None]:
    return frozenset(run.study.variant for run in group.runs if run.study)


def _host(run: TaskRun) -> tuple[str, ...]:
    host = run.manifest.host
    return host.release, host.version, host.time, host.machine, f"{host.cpus} CPUs"
