"""Turns the remedies that an explanation names into runs. Only here does a remedy become a flag."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from wcrt.explain import can_explain, explain
from wcrt.explain.rules import Remedy
from wcrt.model.run import Run
from wcrt.stats.remedies import CONFIRMATION, REPEATS, TRIAL
from wcrt.study.plan import Job, interleave

_HIGH_PRIORITY = 95
_FIRST_SEED = {TRIAL: 10_000, CONFIRMATION: 20_000}
"""Beyond a study's own repeats, so that each stage meets loads that chose nothing."""


@dataclass(frozen=True)
class Subject:
    """The run with the worst case, and how it was made."""

    job: Job
    run: Run
    kernels: Sequence[str]
    """Those that the board can switch between."""


_Changes = Iterator[tuple[str, Job]]


def _option(name: str, flag: str, value: str, scripts: Sequence[str]) -> Callable[[Subject], _Changes]:
    def change(subject: Subject) -> _Changes:
        if subject.job.script in scripts and subject.run.manifest.options.get(flag) != value:
            yield name, subject.job.changed({flag: value})

    return change


def _higher_priority(subject: Subject) -> _Changes:
    is_below = all(thread.priority < _HIGH_PRIORITY for thread in subject.run.threads("task"))
    if is_below and not {"pid", "self-timed"} & set(subject.job.options):
        yield (
            f"priority {_HIGH_PRIORITY}",
            subject.job.changed({"policy": "fifo", "priority": _HIGH_PRIORITY}),
        )


def _isolated_cpu(subject: Subject) -> _Changes:
    job, last = subject.job, (subject.run.manifest.host.cpus or 1) - 1
    # A reboot would end a process that is attached to by its id.
    if (
        last
        and len(subject.kernels) > 1
        and job.boot.isolate is None
        and not {"pid", "self-timed"} & set(job.options)
    ):
        yield "an isolated CPU", replace(job.changed({"cpu": last}), boot=replace(job.boot, isolate=last))


def _other_kernels(subject: Subject) -> _Changes:
    """The causes that name this remedy are those that more preemption cures."""
    job = subject.job
    if "PREEMPT_RT" not in subject.run.manifest.host.version and "pid" not in job.options:
        for kernel in subject.kernels:
            if kernel != job.boot.kernel:
                yield f"the kernel {kernel}", replace(job, boot=replace(job.boot, kernel=kernel))


_CHANGES: Mapping[Remedy, Callable[[Subject], _Changes]] = {
    Remedy.WRITER_THREAD: _option("a writer thread", "write", "buffered", ["netio"]),
    Remedy.IO_URING: _option("io_uring", "io", "uring", ["netio", "pi", "alloc"]),
    Remedy.PRIORITY_INHERITANCE: _option("priority inheritance", "sharing", "inherit", ["pi"]),
    Remedy.LOCKED_MEMORY: _option("locked memory", "memory", "locked", ["netio", "pi", "alloc"]),
    Remedy.HIGHER_PRIORITY: _higher_priority,
    Remedy.ISOLATED_CPU: _isolated_cpu,
    Remedy.OTHER_KERNEL: _other_kernels,
}


def worst_subject(measured: Sequence[tuple[Job, Run]], kernels: Sequence[str]) -> Subject | None:
    traced = [(job, run) for job, run in measured if can_explain(run) and not run.function_probes]
    # A cut can be its own run's worst case.
    traced = [pair for pair in traced if not pair[1].cut_short] or traced
    if not traced:
        return None
    job, run = max(traced, key=lambda pair: pair[1].headline.distribution.max_at_least_ns or 0)
    return Subject(job, run, kernels)


def changes(subject: Subject) -> tuple[dict[str, Job], list[Remedy]]:
    """The remedies that a study can apply to this workload on this board, and those that it cannot."""
    found = {remedy: dict(_CHANGES[remedy](subject)) for remedy in explain(subject.run).remedies}
    applicable = {name: job for named in found.values() for name, job in named.items()}
    return applicable, [remedy for remedy, named in found.items() if not named]


def stage_jobs(subject: Subject, changed: Mapping[str, Job], stage: str) -> list[Job]:
    """The unchanged job runs again too: picked for being the worst, its old runs are no yardstick."""
    return interleave(
        [
            replace(
                job.changed({"probes": "none", "load-seed": _FIRST_SEED[stage] + repeat}),
                variant=f"{subject.job.variant}, {stage} {f'with {remedy}' if remedy else 'unchanged'}",
                repeat=repeat,
                trial=(subject.job.label, stage, remedy),
            )
            for remedy, job in [(None, subject.job), *changed.items()]
            for repeat in range(1, REPEATS + 1)
        ]
    )
