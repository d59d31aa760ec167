"""A study from start to end: plan, measure, report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wcrt import readers, report
from wcrt.model.records import StudyRecord
from wcrt.model.run import Run
from wcrt.stats.survey import Survey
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


@dataclass(frozen=True)
class Bench:
    """A target and the folder that its runs go to."""

    target: Target
    store: Store
    display: Display
    kernels: Sequence[str]

    def show(self, jobs: Sequence[Job]) -> None:
        waiting = [job for job in jobs if not self.store.done(job).is_dir()]
        self.display.show_plan(
            jobs,
            waiting,
            emulated=self.target.is_emulated,
            boards=self.target.boards,
            switches=len(self.kernels) > 1,
        )

    def measure(self, jobs: Sequence[Job]) -> list[Run]:
        self.show(jobs)
        Runner(self.target, self.store, self.display).run(jobs)
        return [readers.read(path) for job in jobs for path in self.store.runs(job)]


def conduct(study: Study, request: Request) -> None:
    display = Display()
    target = find_target(request.target, request.folder, request.options, display.say)
    kernels = target.kernels()
    jobs = make_plan(study, kernels, quick=request.quick, emulated=target.is_emulated)
    record = StudyRecord(
        study=study.name, command=request.command, target=target.name, deadline_ns=study.deadline_ns
    )
    display.say(f"The study {study.name} on {target.name}:")
    if request.plan_only:
        Bench(target, Store(request.folder, record, ""), display, kernels).show(jobs)
        return
    with open_store(request.folder, record) as store:
        runs = Bench(target, store, display, kernels).measure(jobs)
        survey = Survey(runs, command=request.command)
        report.print_table(survey)
        report.write(survey, request.folder / "report.html")
        display.say(f"Report: {request.folder / 'report.html'}")
