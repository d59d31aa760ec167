"""The runs that try remedies on a study's worst case."""

from collections.abc import Sequence
from dataclasses import replace

from wcrt.changes.change import Change
from wcrt.diagnosis import can_explain
from wcrt.model.group import partition
from wcrt.model.run import TaskRun
from wcrt.stats.trials import CONFIRMATION, REPEATS, TRIAL
from wcrt.study.plan import Job, interleave

_FIRST_SEED = {TRIAL: 10_000, CONFIRMATION: 20_000}
"""Beyond a study's own repeats, so that each stage meets loads that chose nothing."""


def worst_case(measured: Sequence[tuple[Job, TaskRun]]) -> tuple[Job, TaskRun] | None:
    """Of several tasks, a run offers the one that came nearest to its deadline."""
    traced = [(job, run) for job, run in measured if can_explain(run) and job.options["probes"] == "events"]
    # A cut can be its own run's worst case.
    whole = [pair for pair in traced if not pair[1].cut_short] or traced
    tasks = [max(same, key=_urgency) for same in partition(whole, lambda pair: pair[0].label).values()]
    return max(tasks, key=lambda pair: _worst_ns(pair[1]), default=None)


def _worst_ns(run: TaskRun) -> int:
    return run.jobs.distribution.max_at_least_ns or 0


def _urgency(pair: tuple[Job, TaskRun]) -> tuple[float, int]:
    run = pair[1]
    return _worst_ns(run) / run.deadline_ns if run.deadline_ns else 0, _worst_ns(run)


def stage_jobs(subject: Job, changes: Sequence[Change], stage: str) -> list[Job]:
    """The unchanged job runs again too: picked for being the worst, its old runs are no yardstick."""
    changed = [(one.title, subject.with_change(one)) for one in changes]
    return interleave(
        [
            replace(
                job.changed({"load-seed": _FIRST_SEED[stage] + repeat}),
                variant=f"{subject.variant}, {stage} {f'with {remedy}' if remedy else 'unchanged'}",
                repeat=repeat,
                is_sequential=False,
                trial=(subject.label, stage, remedy),
            )
            for remedy, job in [(None, subject), *changed]
            for repeat in range(1, REPEATS + 1)
        ]
    )
