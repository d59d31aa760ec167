"""A study from start to end: plan, measure, report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wcrt import readers, report
from wcrt.model.records import StudyRecord
from wcrt.model.run import Run
from wcrt.stats.attempts import settled
from wcrt.stats.remedies import CONFIRMATION, REPEATS, TRIAL, prove
from wcrt.stats.survey import Survey
from wcrt.study import remedies
from wcrt.study.definition import Study
from wcrt.study.plan import Job, make_plan
from wcrt.study.progress import Display
from wcrt.study.runner import Runner
from wcrt.study.store import Store, open_store
from wcrt.study.targets import Target, TargetOptions, find_target


@dataclass(frozen=True)
class Request:
    target: str
    options: TargetOptions
    folder: Path
    command: str
    quick: bool = False
    plan_only: bool = False
    remedies: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class Bench:
    """A target and the folder that its runs go to."""

    target: Target
    store: Store
    display: Display
    kernels: Sequence[str]
    planned: list[Job] = field(default_factory=list)

    def show(self, jobs: Sequence[Job]) -> None:
        self.store.claim(jobs)
        waiting = [job for job in jobs if not self.store.is_done(job)]
        self.display.show_plan(
            jobs,
            waiting,
            emulated=self.target.is_emulated,
            boards=self.target.boards,
            switches=len(self.kernels) > 1,
        )

    def measure(self, jobs: Sequence[Job]) -> list[tuple[Job, Run]]:
        self.show(jobs)
        self.planned.extend(jobs)
        self.store.restate(self.planned, trials_may_follow=True)
        Runner(self.target, self.store, self.display).run(jobs)
        return [(job, readers.read(path)) for job in jobs for path in self.store.paths(job)]


def conduct(study: Study, request: Request) -> None:
    display = Display()
    target = find_target(request.target, request.folder, request.options, display.say)
    kernels = target.kernels()
    jobs = make_plan(study, kernels, quick=request.quick, emulated=target.is_emulated)
    record = StudyRecord(
        study=study.name, command=request.command, target=target.name, deadline_ns=study.deadline_ns
    )
    if request.remedies:
        display.say(
            f"Remedies will follow this plan and take more time: {REPEATS} runs for each that applies, "
            f"and {3 * REPEATS} as control and proof."
        )
    display.say(f"The study {study.name} on {target.name}:")
    if request.plan_only:
        Bench(target, Store(request.folder, record, target.cpus), display, kernels).show(jobs)
        return
    page = request.folder / "report.html"
    report.check_output(page, overwrite=request.overwrite)
    with open_store(request.folder, record, target.cpus) as store, target.held(request.folder, display.say):
        bench = Bench(target, store, display, kernels)
        measured = bench.measure(jobs)
        if request.remedies:
            measured += _try_remedies(bench, measured)
        store.restate(bench.planned, trials_may_follow=False)
        survey = Survey([run for _, run in measured], command=request.command)
        report.write(survey, page, overwrite=True)
        with suppress(OSError, SystemExit):  # Rich's answer to a closed pipe
            report.print_table(survey)
        display.say(f"Report: {page}")


def _try_remedies(bench: Bench, measured: Sequence[tuple[Job, Run]]) -> list[tuple[Job, Run]]:
    say = bench.display.say
    subject = remedies.worst_subject(measured, bench.kernels)
    if subject is None:
        say('No remedy was tried: no run has a trace to explain (give a workload probes = "events").')
        return []
    changed, out_of_reach = remedies.changes(subject)
    if out_of_reach:
        say(f"Also worth trying, but already so or not possible here: {', '.join(out_of_reach)}.")
    if not changed:
        say(f"No remedy applies to the worst case, which {subject.job.label} had.")
        return []
    say(f"{subject.job.label} had the worst case. Trying {', '.join(changed)}:")
    trials = bench.measure(remedies.stage_jobs(subject, changed, TRIAL))
    winner = prove(settled([run for _, run in trials]))[0].winner
    if winner is None:
        return trials
    say(f"Confirming {winner.remedy} on fresh runs:")
    best = {winner.remedy: changed[winner.remedy]}
    return trials + bench.measure(remedies.stage_jobs(subject, best, CONFIRMATION))
