"""A study from start to end: plan, measure, report."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from wcrt import builtin, readers, report
from wcrt.changes.offer import Offer
from wcrt.changes.remedies import changes_for
from wcrt.model.errors import WcrtError
from wcrt.model.group import unique
from wcrt.model.records import StudyRecord
from wcrt.model.run import TaskRun
from wcrt.model.units import counted
from wcrt.report.text import terminal
from wcrt.stats.analysis import Analysis
from wcrt.stats.attempts import settled
from wcrt.stats.comparison import LOOKS
from wcrt.stats.trials import CONFIRMATION, REPEATS, TRIAL, prove
from wcrt.study import replica
from wcrt.study.definition import Study
from wcrt.study.plan import Job, make_plan, repeated, script_of
from wcrt.study.progress import Display
from wcrt.study.remedy_jobs import stage_jobs, worst_case
from wcrt.study.runner import Runner
from wcrt.study.store import Store, open_store
from wcrt.targets.board import Script
from wcrt.targets.builds import Build
from wcrt.targets.kinds import find_target
from wcrt.targets.survey import NO_FUNCTION_PROBES
from wcrt.targets.target import Needs, Say, Target, TargetOptions


@dataclass(frozen=True)
class Request:
    target: str
    options: TargetOptions
    folder: Path
    command: str
    quick: bool = False
    remedies: bool | None = None
    """None to do as the study says."""
    overwrite: bool = False
    kernels: Sequence[str] = ()
    """Each a NAME to keep to, or a NAME=PATH to add."""
    budget_ns: int | None = None
    """For repeats = "auto"."""


@dataclass(frozen=True)
class Bench:
    """A target and the folder that its runs go to."""

    target: Target
    store: Store
    display: Display
    kernels: Sequence[str]
    offers: Mapping[Script, Offer]
    builds: Sequence[Build] = ()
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

    def measure(
        self, jobs: Sequence[Job], on_failure: Callable[[Job, str], None] | None = None
    ) -> list[tuple[Job, TaskRun]]:
        self.show(jobs)
        self.planned.extend(jobs)
        self.store.restate(self.planned, trials_may_follow=True)
        Runner(self.target, self.store, self.display, on_failure).run(jobs)
        return [
            (job, run) for job in jobs for path in self.store.paths(job) for run in readers.read_tasks(path)
        ]


def show_plan(study: Study, request: Request) -> None:
    bench, jobs = _announced(study, request, measures=False)
    bench.show(jobs)


def run_study(study: Study, request: Request) -> Analysis:
    page = request.folder / "report.html"
    report.check_output(page, overwrite=request.overwrite)
    replica.check_replaceable(request.folder / replica.NAME)
    bench, jobs = _announced(study, request, measures=True)
    study = _as_requested(study, request)
    target, say = bench.target, bench.display.say
    with (
        open_store(request.folder, bench.store.record, target.cpus) as store,
        target.held(),
    ):
        bench = replace(bench, store=store)
        replica.keep(request.folder, study, request.command)
        began_ns = time.monotonic_ns()
        measured = bench.measure(jobs)
        if study.is_sequential:
            measured = _until_clear(bench, measured, began_ns, request.budget_ns)
        if _tries_remedies(study, request):
            measured += _try_remedies(bench, measured)
        store.restate(bench.planned, trials_may_follow=False)
        runs = [replace(run, found_in=request.folder / "runs") for _, run in measured]
        analysis = Analysis(runs, command=request.command)
        replica.keep(request.folder, study, request.command, analysis.runs)
        report.write(analysis, page, builtin.sections, overwrite=True)
        with suppress(OSError, SystemExit):  # Rich's answer to a closed pipe
            terminal.print_summary(analysis)
        say(f"Report: {page}")
    return analysis


def _as_requested(study: Study, request: Request) -> Study:
    """With what the command line changed, so that the file alone repeats it."""
    workloads = [
        one.model_copy(update={"options": one.options | one.quick, "emulator": one.emulator | one.quick})
        for one in study.workloads
    ]
    return study.model_copy(
        update={
            "remedies": _tries_remedies(study, request),
            "kernels": [name for name in request.kernels if "=" not in name] or study.kernels,
            "workloads": workloads if request.quick else study.workloads,
        }
    )


def _tries_remedies(study: Study, request: Request) -> bool:
    return study.remedies if request.remedies is None else request.remedies


def _fitted(study: Study, request: Request, target: Target, say: Say) -> tuple[Study, list[Build]]:
    """With the kernels of the command line, and without what is optional and cannot run."""
    builds = [Build.parse(text) for text in request.kernels if "=" in text]
    added = [build.name for build in builds]
    if len(set(added)) < len(added):
        raise WcrtError("two kernels have the same name (give each --kernel its own)")
    named = [text for text in request.kernels if "=" not in text] or study.kernels
    probing = [one for one in study.workloads if one.probes_functions]
    only_builds = bool(named) and set(named or ()) <= set(added)
    lacking = probing if probing and not only_builds and not target.can_probe_functions() else []
    for workload in lacking:
        label = workload.label or workload.name
        if not workload.optional or lacking == study.workloads:
            raise WcrtError(f"{label}: {target.name} cannot probe functions ({NO_FUNCTION_PROBES})")
        say(f"Leaving out {label} with function probes: {target.name} cannot probe functions.")
    workloads = [one for one in study.workloads if one not in lacking]
    return study.model_copy(
        update={"workloads": workloads, "kernels": named and unique([*named, *added])}
    ), builds


def prepare(
    study: Study, request: Request, *, measures: bool, may_switch: bool
) -> tuple[Bench, Study, list[Job]]:
    """The plan, with a store that may only be read."""
    display = Display()
    target = find_target(request.target, request.folder, request.options, display.say)
    study, builds = _fitted(study, request, target, display.say)
    uses = frozenset(use for workload in study.workloads for use in workload.uses)
    target.prepare(Needs(uses, study.kernels, builds, may_switch, measures))
    kernels = unique([*target.kernels(), *(build.name for build in builds)])
    scripts = unique(map(script_of, study.workloads))
    offers = dict(zip(scripts, target.describe(scripts), strict=True))
    jobs = make_plan(study, kernels, offers, quick=request.quick, emulated=target.is_emulated, builds=builds)
    record = StudyRecord(
        study=study.name,
        command=request.command,
        target=target.name,
        deadline_ns=study.deadline_ns,
        unlike_variants=study.unlike_variants,
    )
    return (
        Bench(target, Store(request.folder, record, target.cpus), display, kernels, offers, builds),
        study,
        jobs,
    )


def _announced(study: Study, request: Request, *, measures: bool) -> tuple[Bench, list[Job]]:
    bench, study, jobs = prepare(
        study, request, measures=measures, may_switch=_tries_remedies(study, request)
    )
    display, repeats = bench.display, max(job.repeat for job in jobs)
    if study.is_sequential:
        display.say(f"More repeats will follow until each comparison is clear, up to {LOOKS[-1]}.")
    elif repeats < REPEATS and len({job.label for job in jobs}) > 1:
        display.say(
            f"With {counted(repeats, 'repeat')}, only large differences can be told. It takes {REPEATS} "
            'to find a doubled tail; or set repeats = "auto".'
        )
    if _tries_remedies(study, request):
        display.say(
            f"Remedies will follow this plan and take more time: {REPEATS} runs for each that applies, "
            f"and {3 * REPEATS} as control and proof."
        )
    display.say(f"The study {study.name} on {bench.target.name}:")
    return bench, jobs


def _until_clear(
    bench: Bench, measured: list[tuple[Job, TaskRun]], began_ns: int, budget_ns: int | None
) -> list[tuple[Job, TaskRun]]:
    firsts = list(bench.planned)
    done = max((job.repeat for job in firsts if job.is_sequential), default=0)
    while unclear := Analysis([run for _, run in measured]).unclear:
        more = repeated(firsts, range(done + 1, next((look for look in LOOKS if look > done), 0) + 1))
        bench.store.claim(more)
        spent_ns, is_stored = time.monotonic_ns() - began_ns, all(map(bench.store.is_done, more))
        if not more or (
            budget_ns and not is_stored and spent_ns * (1 + len(more) / len(bench.planned)) > budget_ns
        ):
            bench.display.say(
                f"Stopping at {done} repeats, with {counted(len(unclear), 'comparison')} not clear."
            )
            break
        bench.display.say(f"{counted(len(unclear), 'comparison is', 'comparisons are')} not clear yet:")
        measured, done = [*measured, *bench.measure(more)], more[-1].repeat
    return measured


def _try_remedies(bench: Bench, measured: Sequence[tuple[Job, TaskRun]]) -> list[tuple[Job, TaskRun]]:
    say = bench.display.say
    if not (worst := worst_case(measured)):
        say('No remedy was tried: no run has a trace to explain (give a workload probes = "events").')
        return []
    job, run = worst
    given = [name for name, value in job.options.items() if value is not False]
    changes, out_of_reach = changes_for(run, bench.offers[job.script], job.boot, given, bench.kernels)
    if out_of_reach:
        say(f"Also worth trying, but already so or not possible here: {', '.join(out_of_reach)}.")
    if not changes:
        say(f"No remedy applies to the worst case, which {job.label} had.")
        return []
    say(f"{job.label} had the worst case. Trying {', '.join(change.title for change in changes)}:")
    trials = bench.measure(stage_jobs(job, changes, TRIAL))
    proofs = prove(settled([tried for _, tried in trials if tried.task == run.task]))
    if not proofs or not (winner := proofs[0].winner):
        return trials
    say(f"Confirming {winner.remedy} on fresh runs:")
    best = [change for change in changes if change.title == winner.remedy]
    return trials + bench.measure(stage_jobs(job, best, CONFIRMATION))
