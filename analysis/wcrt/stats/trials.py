"""Which remedy worked: the trials ranked, what each costs, and the winner's confirmation on fresh runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wcrt.model.group import Group, partition
from wcrt.model.run import TaskRun
from wcrt.model.table import Table
from wcrt.stats import validity
from wcrt.stats.comparison import Comparison, Outcome, compare_groups, tail_level_ns

TRIAL = "trial"
CONFIRMATION = "confirmation"
REPEATS = 5

_QUARTERS = 4


@dataclass(frozen=True, eq=False)
class Trial:
    remedy: str
    changed: Group
    unchanged: Group
    """Runs without the remedy that met the same loads."""

    @cached_property
    def comparison(self) -> Comparison:
        return compare_groups(self.unchanged, self.changed)

    @cached_property
    def flaw(self) -> str | None:
        """What disqualifies it, however good its tail."""
        runs = [run for run in self.changed.runs if not run.replaced]
        if growing := sum(map(backlog_grows, runs)):
            return f"Its backlog kept growing in {growing} of {len(runs)} runs: a longer run would stall."
        return next((flaw.message for run in runs for flaw in validity.invalidating(run)), None)

    @property
    def works(self) -> bool:
        return self.flaw is None and self.comparison.outcome is Outcome.BETTER

    @property
    def is_whole(self) -> bool:
        return min(len(self.changed.repeats), len(self.unchanged.repeats)) >= REPEATS


@dataclass(frozen=True)
class Proof:
    trials: Sequence[Trial]
    """The lowest tail first, and the disqualified last."""
    confirmation: Trial | None

    @property
    def subject(self) -> str:
        return self.trials[0].unchanged.label_with_task

    @property
    def winner(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.works and trial.is_whole), None)

    @property
    def cure(self) -> str | None:
        """The winner, once fresh runs have borne it out."""
        fresh = self.confirmation
        return fresh.remedy if fresh and fresh.is_whole and fresh.works else None

    @property
    def groups(self) -> list[Group]:
        trials = [*self.trials, *filter(None, [self.confirmation])]
        return list({group.runs: group for one in trials for group in (one.changed, one.unchanged)}.values())

    @property
    def runs(self) -> list[TaskRun]:
        return [run for group in self.groups for run in group.runs]


def prove(runs: Sequence[TaskRun]) -> list[Proof]:
    """One for each setting that remedies were tried on."""
    staged = [run for run in runs if run.study and run.study.stage]
    proofs = []
    for own in partition(staged, _subject).values():
        trials = sorted(_trials(own, TRIAL), key=lambda trial: (bool(trial.flaw), tail_ns(trial.changed)))
        if trials:
            winner = Proof(trials, None).winner
            confirmations = [
                one for one in _trials(own, CONFIRMATION) if winner and one.remedy == winner.remedy
            ]
            proofs.append(Proof(trials, next(iter(confirmations), None)))
    return proofs


def had_trials(group: Group) -> bool:
    """Whether it holds the unchanged runs that remedies were tried against."""
    return any(run.study and run.study.stage == TRIAL and not run.study.remedy for run in group.runs)


def tail_ns(group: Group) -> float:
    """The geometric mean of the repeats' tail levels. A maximum stands in where there is none.

    It is infinite for a group with no samples, which so ranks last.
    """
    levels = [
        tail_level_ns(one) or one.max_at_least_ns or 1
        for one in (table.distribution for table in group.repeats)
    ]
    return float(np.exp(np.log(levels).mean())) if levels else math.inf


def backlog_grows(run: TaskRun) -> bool:
    queue = run.manifest.options.get("queue")
    tables = [table for table in run.tables.values() if not table.waited and "backlog" in table.column_names]
    return any(_keeps_growing(table, queue if isinstance(queue, int) else None) for table in tables)


def _keeps_growing(table: Table, queue: int | None) -> bool:
    """A burst of load raises the backlog for a while. Only a writer that is too slow raises its floor."""
    backlog = table.rows("backlog")["backlog"].to_numpy() if table.has_every_row else np.empty(0)
    if len(backlog) < 2 * _QUARTERS:
        return False
    floors = [int(quarter.min()) for quarter in np.array_split(backlog, _QUARTERS)]
    stays_full = queue is not None and floors[-1] > floors[0] and floors[-1] >= queue * max(floors[0], 1)
    return stays_full or bool((np.diff(floors) > 0).all())


def _subject(run: TaskRun) -> tuple[object, ...]:
    """A remedy changes the conditions, but never the host, the work or the length of a run."""
    own = run.conditions
    length = (own[name] for name in ("cycles", "runs", "duration", "period"))
    return run.path.parent, own.host, own.work, run.study and run.study.subject, *length


def _trials(runs: Sequence[TaskRun], stage: str) -> list[Trial]:
    groups = {}
    for (own_stage, remedy), same in partition(
        runs, lambda run: (run.study.stage, run.study.remedy) if run.study else (None, None)
    ).items():
        if own_stage == stage and (study := same[0].study):
            groups[remedy] = Group(tuple(same), "", remedy or study.subject or "")
    unchanged = groups.pop(None, None)
    return [Trial(str(remedy), group, unchanged) for remedy, group in groups.items()] if unchanged else []
