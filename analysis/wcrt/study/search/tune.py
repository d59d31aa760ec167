"""The changes that cure a load's harm: each called for by a cause, and borne out by fresh runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from statistics import geometric_mean

from wcrt.changes.change import Change, compatible
from wcrt.changes.loads import Load
from wcrt.changes.remedies import changes_for
from wcrt.changes.tunings import tunings_for
from wcrt.diagnosis import can_explain, explain
from wcrt.diagnosis.causes import LEAST_BLAMED_NS
from wcrt.diagnosis.explanation import worst_ns
from wcrt.model.boot import OWN
from wcrt.model.group import Group, partition
from wcrt.model.run import TaskRun
from wcrt.stats.comparison import Outcome
from wcrt.stats.trials import Trial
from wcrt.study.plan import Job
from wcrt.study.search.lab import FIRST_SEED, Lab, under

_SCREENING_SEEDS = 2
_LOOKS = (4, 6, 10, 13)
_WORTH_KEEPING = 0.8
"""The most that a typical worst case may be after a change, as a share of what it was."""
_MOST_CANDIDATES, _MOST_PROVED = 10, 3
_EXPLAINED_TASKS = 2
_ALIKE_ON_ANY_KERNEL = {"own_cpu", "sleep", "signal", "thread", "instrument"}


@dataclass(frozen=True)
class Step:
    changes: Sequence[Change]
    trial: Trial


class Tuner:
    def __init__(self, lab: Lab, setups: Sequence[Job], load: Load, share: float) -> None:
        """The first setup is what is tuned. The others are the user's own variants."""
        self._lab, self._load, self._share = lab, load, share
        self._setups = {setup.label: setup for setup in setups}
        self._base = setups[0]
        self.steps: list[Step] = []
        self.is_cut_short = False

    @property
    def kept(self) -> list[Change]:
        return [change for step in self.steps for change in step.changes]

    def setup(self, changes: Sequence[Change]) -> Job:
        job = next((self._setups[one.variant] for one in changes if one.variant), self._base)
        for change in changes:
            job = job.with_change(change)
        titles = " and ".join(one.title for one in changes if not (one.variant or one.kernel))
        return replace(job, variant=f"{job.variant} with {titles}" if titles else job.variant)

    def _jobs(self, changes: Sequence[Change], first: int, seeds: int) -> list[Job]:
        return [under(self.setup(changes), self._load, first + n, traced=True) for n in range(seeds)]

    def _affords(self, step: str, runs: int) -> bool:
        if not (can := self._lab.affords(step, runs, self._share)):
            self.is_cut_short = True
        return can

    def run(self) -> None:
        for number in count(1):
            first = (1 + 2 * number) * FIRST_SEED
            if not (step := self._improve(first, is_first=number == 1)):
                return
            self.steps.append(step)
            self._lab.say(f"Keeping {' and '.join(one.title for one in step.changes)}.")

    def _improve(self, first: int, *, is_first: bool) -> Step | None:
        lab, kept = self._lab, self.kept
        if not (is_first or self._affords(f"explaining after {len(kept)} changes", _SCREENING_SEEDS)):
            return None

        def harms(options: Sequence[Sequence[Change]]) -> list[float]:
            trials = [self._jobs([*kept, *more], first, _SCREENING_SEEDS) for more in options]
            return [harm or math.inf for harm in lab.harms(trials)]

        (now,) = harms([[]])
        candidates = self._candidates(lab.runs(self._jobs(kept, first, _SCREENING_SEEDS)))
        options = [[one] for one in candidates]
        together = compatible(candidates)
        options += [together] * (len(together) > 1)
        if not options or not (
            is_first or self._affords(f"screening after {len(kept)} changes", _SCREENING_SEEDS * len(options))
        ):
            return None
        lab.say(f"Trying {', '.join(one.title for one in candidates)}.")
        screened = sorted(
            zip(harms(options), options, strict=True),
            key=lambda pair: pair[0] / _WORTH_KEEPING ** (len(pair[1]) > 1),
        )
        for harm, changes in screened[:_MOST_PROVED]:
            if harm > _WORTH_KEEPING * now:
                continue
            for change in reversed(changes if len(changes) > 1 else []):
                fewer = [one for one in changes if one != change]
                if fewer and harms([fewer])[0] <= min(harm / _WORTH_KEEPING, _WORTH_KEEPING * now):
                    changes = fewer
            if trial := self._prove(changes, first + FIRST_SEED):
                return Step(changes, trial)
        return None

    def _candidates(self, runs: Sequence[TaskRun]) -> list[Change]:
        lab, job = self._lab, self.setup(self.kept)
        offer, kernels = lab.bench.offers[job.script], lab.bench.kernels
        tasks = partition(filter(can_explain, runs), lambda run: run.task).values()
        worst = sorted((max(same, key=worst_ns) for same in tasks), key=lambda run: -lab.urgency(run))
        given = [name for name, value in job.options.items() if value is not False]
        found = [
            Change(f"the variant {label}", "variant", variant=label)
            for label, setup in self._setups.items()
            if setup is not self._base
        ]
        for run in worst[:_EXPLAINED_TASKS]:
            found += [*tunings_for(run, offer), *changes_for(run, offer, job.boot, given, kernels)[0]]
            if {cause.name for cause in explain(run).causes} - _ALIKE_ON_ANY_KERNEL:
                others = (one for one in kernels if one not in (job.boot.kernel, OWN))
                found += [Change(f"the kernel {one}", "kernel", kernel=one) for one in others]
        taken = {change.slot for change in self.kept}
        return list({one.title: one for one in found if one.slot not in taken}.values())[:_MOST_CANDIDATES]

    def _prove(self, changes: Sequence[Change], first: int) -> Trial | None:
        lab, title, done = self._lab, " and ".join(one.title for one in changes), 0
        for seeds in _LOOKS:
            if not self._affords(
                f"{seeds} repeats of {title} after {len(self.kept)} changes", 2 * (seeds - done)
            ):
                return None
            sides = [self._jobs([*self.kept, *more], first, seeds) for more in ([], changes)]
            lab.measure([*sides[0], *sides[1]])
            before, after = (partition(lab.runs(side), lambda run: run.task) for side in sides)
            if not before or any(job.name in lab.journal.refused for job in sides[1]):
                return None
            if harmed := _starts_to_miss(before, after):
                lab.say(f"Not keeping {title}: {harmed}.")
                return None
            task = max(before, key=lambda name: max(map(lab.urgency, before[name])))
            trial = Trial(
                title, Group(tuple(after[task]), "", title), Group(tuple(before[task]), "", "unchanged")
            )
            typical = [
                geometric_mean(max(1, worst_ns(run)) for run in side[task]) for side in (before, after)
            ]
            is_large = typical[1] <= min(_WORTH_KEEPING * typical[0], typical[0] - LEAST_BLAMED_NS)
            if trial.works and is_large:
                return trial
            if trial.flaw or not is_large or trial.comparison.outcome is Outcome.WORSE:
                break
            done = seeds
        lab.say(f"Not keeping {title}: {trial.flaw or 'fresh runs do not show that it helps.'}")
        return None


def misses(run: TaskRun) -> bool:
    return worst_ns(run) > (run.deadline_ns or math.inf)


def _starts_to_miss(before: dict[str, list[TaskRun]], after: dict[str, list[TaskRun]]) -> str:
    for task, runs in before.items():
        if task not in after:
            return f"the task {task} is gone"
        if any(map(misses, after[task])) and not any(map(misses, runs)):
            return f"the task {task} starts to miss its deadline"
    return ""
