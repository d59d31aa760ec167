"""Which runs a section may set side by side, beyond what groups and leagues settle."""

from collections.abc import Callable, Sequence

from wcrt.model.group import Group, League, origin, partition, short_names
from wcrt.model.run import Run
from wcrt.stats.survey import Contrast, Survey

IO_STUDY = "io"


def has_unlike_variants(league: League) -> bool:
    """The I/O study's variants do different work: reads and writes, small images and large ones."""
    is_io_study = all(run.study and run.study.study == IO_STUDY for run in league.runs)
    return is_io_study and len(set(map(_variants, league.groups))) > 1


def contrasts(survey: Survey, league: League) -> list[Contrast]:
    """Those that set like against like, or that the user asked for with a baseline."""
    found = survey.contrasts.get(league, [])
    if survey.has_baseline or not has_unlike_variants(league):
        return found
    return [one for one in found if _variants(one.baseline) == _variants(one.candidate)]


def own_runs(survey: Survey) -> list[Run]:
    """Without the baseline, attempts that were made again, remedies and their controls."""
    runs = (run for group in survey.groups if not group.is_baseline for run in group.runs)
    return [run for run in runs if not (run.replaced or (run.study and run.study.stage))]


def sources(runs: Sequence[Run]) -> dict[Run, str]:
    """Each run's label, or else the name of the folder within which it has its repeats."""
    names = short_names([origin(run) for run in runs])
    return {run: run.label or name for run, name in zip(runs, names, strict=True)}


def by_place(
    runs: Sequence[Run], traits: Callable[[Run], Sequence[str]], source: Callable[[Run], str]
) -> dict[str, list[Run]]:
    """By the `traits` that vary, then by source and host where those split the runs further."""
    words: dict[Run, list[str]] = {run: [] for run in runs}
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


def _host(run: Run) -> tuple[str, ...]:
    host = run.manifest.host
    return host.release, host.version, host.time, host.machine, f"{host.cpus} CPUs"
