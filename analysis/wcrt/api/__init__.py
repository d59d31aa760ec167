"""What `import wcrt` offers."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wcrt import readers
from wcrt.api.results import Check, Comparison, Explanation
from wcrt.api.runs import Run, Task
from wcrt.model.errors import WcrtError
from wcrt.model.run import TaskRun
from wcrt.model.units import parse_duration
from wcrt.stats.analysis import Analysis
from wcrt.stats.verdict import DEFAULT_MISS_RATE

__all__ = ["WcrtError", "check", "compare", "explain", "read", "run_study"]

AnyPath = str | os.PathLike[str]
Source = AnyPath | Run | Task
"""A path may also be a folder of runs."""
Sources = Source | Iterable[Source]


def read(
    path: AnyPath,
    *,
    column: str | None = None,
    unit: str | None = None,
    decimal: str | None = None,
    length: str | None = None,
) -> Run:
    """One run folder, or one file of another tool. The keywords are the flags of `wcrt stats`."""
    if unit not in (None, "ns", "us", "ms", "s") or decimal not in (None, "point", "comma"):
        raise WcrtError("unit is ns, us, ms or s, and decimal is point or comma")
    return Run(readers.read_tasks(Path(path), readers.Hints(unit, column, decimal, _ns(length))))


def compare(
    *sources: Sources,
    labels: Sequence[str] = (),
    baseline: Sources = (),
    deadline: str | None = None,
    task: str | None = None,
) -> Comparison:
    """As `wcrt compare`. Sources with the same label are repeats."""
    each = _flat(sources)
    if labels and len(labels) != len(each):
        raise WcrtError(f"{len(labels)} labels for {len(each)} sources: give each a name")
    runs = [
        replace(run, label=labels[at]) if labels else run for at, one in enumerate(each) for run in _runs(one)
    ]
    old = [run for one in _flat([baseline]) for run in _runs(one)]
    old = readers.as_baseline(readers.of_task(old, task)) if old else old
    return Comparison(Analysis(readers.of_task(runs, task), baseline=old, deadline_ns=_ns(deadline)))


def check(
    *sources: Sources,
    deadline: str | None = None,
    miss_rate: float = DEFAULT_MISS_RATE,
    task: str | None = None,
) -> Check:
    """As `wcrt check`."""
    if not 0 < miss_rate < 1:
        raise WcrtError(f"miss_rate cannot be {miss_rate}: give a rate between 0 and 1, such as 1e-6")
    runs = readers.of_task([run for one in _flat(sources) for run in _runs(one)], task)
    return Check(Analysis(runs, deadline_ns=_ns(deadline), miss_rate=miss_rate))


def explain(source: Source, *, task: str | None = None) -> Explanation:
    """As `wcrt explain`, for one task of one run."""
    run, *others = readers.of_task(_runs(source), task)
    if any(other.path != run.path for other in others):
        raise WcrtError(f"{source}: holds several runs: name one of them, such as {run.path}")
    if others:
        raise WcrtError(f"{run.path}: has several tasks: pass task= one of {', '.join(run.tasks)}")
    return Explanation(run)


def run_study(
    study: AnyPath = "demo",
    *,
    target: str,
    output: AnyPath | None = None,
    quick: bool = False,
    remedies: bool | None = None,
    cpus: int = 1,
    ssh_config: AnyPath | None = None,
    probes_dir: str | None = None,
    kernels: Sequence[str] = (),
    yes: bool = False,
) -> Comparison:
    """As `wcrt study`: it measures what is left to measure, and writes the report."""
    from wcrt.study import definition, stages
    from wcrt.targets.target import TargetOptions

    name = os.fspath(study)
    folder = Path(output or Path("out", Path(name).stem))
    options = TargetOptions(Path(ssh_config) if ssh_config else None, probes_dir, cpus, yes=yes)
    command = shlex.join(["wcrt", "study", name, "--target", target, "-o", str(folder), *["--quick"] * quick])
    request = stages.Request(
        target, options, folder, command, quick=quick, remedies=remedies, kernels=kernels
    )
    return Comparison(stages.run_study(definition.load(definition.locate(name)), request))


def _ns(time: str | None) -> int | None:
    return None if time is None else parse_duration(str(time))


def _flat(sources: Iterable[Sources]) -> list[Source]:
    return [
        source
        for some in sources
        for source in ([some] if isinstance(some, str | os.PathLike | Run | Task) else some)
    ]


def _runs(source: Source) -> list[TaskRun]:
    if isinstance(source, Run):
        return [task._run for task in source.tasks.values()]
    return [source._run] if isinstance(source, Task) else readers.read_all([Path(source)])
