"""Where a search tries things: a setup under a load and a seed, measured once and kept."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import geometric_mean

from wcrt.changes.loads import Load
from wcrt.diagnosis.explanation import worst_ns
from wcrt.model.errors import WcrtError
from wcrt.model.run import TaskRun
from wcrt.readers import read_tasks
from wcrt.study.definition import Value
from wcrt.study.plan import Job, interleave
from wcrt.study.runner import Runner
from wcrt.study.search.journal import Journal
from wcrt.study.stages import Bench

FIRST_SEED = 1001
"""Beyond a study's own repeats, so that what a search hands back is confirmed on loads that chose nothing."""


def under(setup: Job, load: Load, seed: int, *, traced: bool = False) -> Job:
    options: dict[str, Value] = {
        "load": load.kept_off(setup.boot.isolate).text,
        "load-duty": load.duty,
        "probes": "events" if traced else "none",
    }
    untraced = tuple(flag for flag in setup.repeatable if not flag.startswith(("--event=", "--probe=")))
    return replace(
        setup.changed(options),
        variant=f"{setup.variant}, load {load}{', traced' * traced}",
        repeat=seed,
        repeatable=setup.repeatable if traced else untraced,
        is_sequential=True,
    )


class Lab:
    def __init__(self, bench: Bench, journal: Journal, most_written: int) -> None:
        self.bench, self.journal, self.say = bench, journal, bench.display.say
        self._most_written = most_written
        self._runs: dict[str, list[TaskRun]] = {}
        self._yardsticks: dict[str, int] = {}
        self.worst_seen: dict[tuple[str, str], TaskRun] = {}
        """By the setup's label and the task."""

    def affords(self, step: str, runs: int, share: float) -> bool:
        """By time, and by what has been written to the card."""
        written = sum(one[0].probe.written_bytes for one in self._runs.values() if one and one[0].probe)
        if written * (1 + runs / max(len(self._runs), 1)) > share * self._most_written:
            self.say(f"Leaving out {step}: {written / 2**30:.1f} GB are written. --write-limit allows more.")
            return False
        return self.journal.affords(step, runs, share)

    def note_failure(self, job: Job, why: str) -> None:
        self.journal.refused[job.name] = f"{job.label}: {why}"
        self.say(f"{job.label} #{job.repeat} failed: {why}")

    def measure(self, jobs: Sequence[Job]) -> None:
        """A run that fails is a result, and ends nothing."""
        bench, journal = self.bench, self.journal
        new = list({job.name: job for job in jobs if job.name not in self._runs}.values())
        bench.store.claim(new)
        waiting = [job for job in new if not bench.store.is_done(job) and job.name not in journal.refused]

        bench.display.expect(len(waiting), emulated=bench.target.is_emulated)
        try:
            Runner(bench.target, bench.store, bench.display, self.note_failure).run(interleave(waiting))
        finally:
            journal.save(sum(bench.store.is_done(job) or job.name in journal.refused for job in waiting))
        for job in new:
            self._runs[job.name] = [run for path in bench.store.paths(job) for run in read_tasks(path)]
            for run in self._runs[job.name]:
                key = (job.label.partition(", load ")[0], run.task)
                self.worst_seen[key] = max(self.worst_seen.get(key, run), run, key=worst_ns)

    def runs(self, jobs: Iterable[Job]) -> list[TaskRun]:
        return [run for job in jobs for run in self._runs[job.name]]

    def calibrate(self, setup: Job) -> list[TaskRun]:
        """Tasks are compared by their deadlines. If any has none, by their worst case with no load."""
        self.measure([job := under(setup, Load(), FIRST_SEED)])
        if why := self.journal.refused.pop(job.name, None):
            self.journal.save()
            raise WcrtError(f"a run with no load fails already: {why}")
        runs = self.runs([job])
        by_deadline = all(run.deadline_ns for run in runs)
        self._yardsticks = {run.task: (by_deadline and run.deadline_ns) or worst_ns(run) for run in runs}
        return runs

    def urgency(self, run: TaskRun) -> float:
        return worst_ns(run) / (
            self._yardsticks.get(run.task) or run.deadline_ns or max(self._yardsticks.values()) or 1
        )

    def harm(self, jobs: Sequence[Job]) -> float:
        """The most urgent task's worst case, as a geometric mean of the runs. 0 if they would not run."""
        runs = [self._runs[job.name] for job in jobs]
        if not all(runs) or any(one[0].probe and one[0].probe.load.survived is False for one in runs):
            return 0
        return geometric_mean(max(*map(self.urgency, one), 1e-9) for one in runs)

    def harms(self, trials: Sequence[Sequence[Job]]) -> list[float]:
        self.measure([job for jobs in trials for job in jobs])
        return [self.harm(jobs) for jobs in trials]
