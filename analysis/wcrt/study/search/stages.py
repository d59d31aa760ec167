"""A hunt or a tuning from start to end: search, confirm on fresh runs, report."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from wcrt import builtin, report
from wcrt.changes.loads import Load, draws, kinds_to_draw
from wcrt.diagnosis import can_explain, explain, story
from wcrt.diagnosis.explanation import worst_ns
from wcrt.model.errors import WcrtError
from wcrt.model.group import unique
from wcrt.model.run import EMULATED, TaskRun
from wcrt.model.units import SECOND, counted, format_duration
from wcrt.readers import read_tasks
from wcrt.report.section import Section
from wcrt.report.text import terminal, wording
from wcrt.report.text.explanation import main_call_chain
from wcrt.stats.analysis import Analysis
from wcrt.study import replica
from wcrt.study.definition import Study
from wcrt.study.plan import Job, make_plan
from wcrt.study.search import replay, settings
from wcrt.study.search.hunt import hunt
from wcrt.study.search.journal import Journal
from wcrt.study.search.lab import Lab
from wcrt.study.search.tune import Tuner, misses
from wcrt.study.stages import Bench, Request, prepare
from wcrt.study.store import open_store
from wcrt.targets import asking

_RUNS_TO_FIT = {"hunt": 100, "tune": 300}
_AROUND_A_RUN_S = 10
_FAILURES_SHOWN = 5
_STILL_WORSE = "A run of the search was worse still"
_FIRST_HUNT, _TUNING = 0.3, 0.7
"""The shares of a tuning's budget by which each ends. The second hunt has the rest."""
_IN_THE_CODE = ("own_cpu", "sleep", "thread", "lock", "disk", "page_faults", "signal")


@dataclass(frozen=True)
class Limits:
    budget_ns: int
    written_bytes: int
    seed: int = 1
    kinds: Sequence[str] = ()
    """Of load, if not all are to be drawn."""


@dataclass(frozen=True)
class _Search:
    study: Study
    request: Request
    limits: Limits
    bench: Bench
    """For the runs that confirm."""
    lab: Lab
    setups: list[Job]
    cpus: int
    kinds: Sequence[str]

    def hunt(self, setup: Job, *, known: Sequence[Load] = (), share: float, reserve: int) -> Load:
        self.lab.say(f"Hunting for the load that hurts {setup.label} most.")
        seed = f"{self.limits.seed} {bool(known)}"
        loads = draws(self.kinds, list(self.study.load_commands), self.cpus, seed)
        return hunt(self.lab, setup, loads, known=known, share=share, reserve=reserve)

    def confirm(self, name: str, setup: Job, loads: Sequence[Load], label: str) -> list[list[TaskRun]]:
        """Writes the study file and runs it. Returns each load's runs."""
        study = replay.write(self.request.folder / name, self.study, setup, loads, label)
        bench = self.bench
        self.lab.say(f"Confirming {label} on fresh runs, as {name} has them:")
        jobs = make_plan(study, bench.kernels, bench.offers, builds=bench.builds)
        measured = bench.measure(jobs, self.lab.note_failure)
        found = [[run for job, run in measured if job.variant == f"{label}, load {load}"] for load in loads]
        if failing := [load for load, runs in zip(loads, found, strict=True) if not runs]:
            raise WcrtError(
                f"under the load {failing[0]}, every run of {label} failed before its first "
                f"sample ({name} makes them again)"
            )
        return found

    def worst(self, runs: Sequence[TaskRun]) -> TaskRun:
        return max(runs, key=self.lab.urgency)

    def misses_on_the_way(self, setup: Job, confirmed: Sequence[TaskRun]) -> list[TaskRun]:
        """If the fresh runs did not miss and a run of the search did, the report must count it."""
        seen = [run for (label, _), run in self.lab.worst_seen.items() if label == setup.label]
        missed = [] if any(map(misses, confirmed)) else unique(run.path for run in seen if misses(run))
        return [run for path in missed for run in read_tasks(path)]

    def finish(self, runs: Sequence[TaskRun], lines: Sequence[str], files: Sequence[str]) -> None:
        folder = self.request.folder
        self.bench.store.restate(self.bench.planned, trials_may_follow=False)
        analysis = Analysis(list(dict.fromkeys(runs)), command=self.request.command)

        def sections(found: Analysis) -> Iterator[Section]:
            failed = [f"A run failed: {one}" for one in failures]
            news = [line for line in lines if line.startswith(("Kept", _STILL_WORSE))]
            yield Section("The search", [*lines, *failed], [*failed[:1], lines[0], *news], leads=True)
            yield from builtin.sections(found)

        failures = list(dict.fromkeys(self.lab.journal.refused.values()))
        report.write(analysis, folder / "report.html", sections, overwrite=True)
        replica.keep(folder, self.study, self.request.command, analysis.runs)
        terminal.print_summary(analysis)
        if failures:
            self.lab.say("Some runs failed, which may matter more than any figure below:")
        for failure in (
            *failures[:_FAILURES_SHOWN],
            *["and more, in .search/journal.json"] * (len(failures) > _FAILURES_SHOWN),
        ):
            self.lab.say(f"  {failure}")
        for line in (*lines, f"In {folder}: {', '.join([*files, 'report.html'])}"):
            self.lab.say(line)


@contextmanager
def _searching(kind: str, study: Study, request: Request, limits: Limits) -> Iterator[_Search]:
    folder = request.folder
    report.check_output(folder / "report.html", overwrite=request.overwrite)
    for name in (replica.NAME, "hunted.toml"):
        replica.check_replaceable(folder / name)
    if kind == "tune":
        replica.check_replaceable(folder / "tuned.toml")
        settings.check_replaceable(folder / "settings")
    study = study.model_copy(update={"repeats": 1})
    bench, study, jobs = prepare(study, request, measures=True, may_switch=kind == "tune")
    setups = _setups(kind, bench, jobs)
    kinds = kinds_to_draw(bench.offers[setups[0].script], list(study.load_commands), limits.kinds)
    if kind == "tune" and setups[0].options["probes"] == "none":
        raise WcrtError('a tuning follows the causes, and those need a trace (leave out probes = "none")')
    if not bench.target.is_emulated and any(setup.command for setup in setups):
        name = Path(setups[0].command[0]).name
        step = f"start and end {name} hundreds of times, under heavy load, with whatever it drives"
        asking.confirm(
            f"On {bench.target.name}, wcrt will:", [step], bench.display.say, yes=request.options.yes
        )
    record, target = bench.store.record, bench.target
    with (
        open_store(folder, record, target.cpus) as store,
        open_store(folder / ".search", record, target.cpus) as trials,
        target.held(),
        target.kept_open(),
    ):
        journal = Journal(folder / ".search/journal.json", limits.budget_ns / SECOND)
        setups = _shortened(setups, bench, journal, limits.budget_ns // SECOND // _RUNS_TO_FIT[kind])
        lab = Lab(replace(bench, store=trials), journal, limits.written_bytes)
        cpus = lab.calibrate(setups[0])[0].manifest.host.cpus or 1
        yield _Search(study, request, limits, replace(bench, store=store), lab, setups, cpus, kinds)


def _setups(kind: str, bench: Bench, jobs: Sequence[Job]) -> list[Job]:
    """Those on the first one's kernel that do the same work, whatever their loads."""
    first, say = jobs[0], bench.display.say
    alike = [
        replace(job, variant=re.sub(r", load .*| load=\S+", "", job.variant))
        for job in jobs
        if job.boot.kernel == first.boot.kernel and job.script.name == first.script.name
        if job.options["probes"] != "functions" or job is first
    ]
    setups = list({job.label: job for job in alike}.values())[: 1 if kind == "hunt" else None]
    if len({job.label for job in jobs}) > len(setups) and kind == "hunt":
        say(f"A hunt takes the study's first setup, {setups[0].label}. --kernel chooses another kernel.")
    return setups


def _shortened(setups: list[Job], bench: Bench, journal: Journal, slot_s: int) -> list[Job]:
    first, say, fitting_s = (
        setups[0],
        bench.display.say,
        journal.run_length_s(max(1, slot_s - _AROUND_A_RUN_S)),
    )
    has_duration = "duration" in bench.offers[first.script].workload.options
    if bench.target.is_emulated or not has_duration or (first.length_ns or 0) <= fitting_s * SECOND:
        return setups
    say(f"To fit the budget, each run lasts {fitting_s} s. A stall that is rarer than that may be missed.")
    return [setup.changed({"duration": f"{fitting_s}s", "cycles": False}) for setup in setups]


def _figure(run: TaskRun) -> str:
    deadline = f", against a deadline of {format_duration(run.deadline_ns)}" if run.deadline_ns else ""
    return f"{wording.worst_case(run.jobs.distribution)}{f' for {run.task}' * run.has_siblings}{deadline}"


def _why(run: TaskRun) -> list[str]:
    return [story.sentence(explain(run))] if can_explain(run) else []


def _outlier(search: _Search, setup: Job, confirmed: TaskRun) -> Iterator[str]:
    seen = [run for (label, _), run in search.lab.worst_seen.items() if label == setup.label]
    if seen and search.lab.urgency(worst := search.worst(seen)) > search.lab.urgency(confirmed):
        yield f"{_STILL_WORSE}: {_figure(worst)}, in {worst.path}."


def _caveats(run: TaskRun) -> list[str]:
    return [f"{EMULATED} It has no caches, so confirm this on a Pi."] if run.emulated else []


def run_hunt(study: Study, request: Request, limits: Limits) -> None:
    with _searching("hunt", study, request, limits) as search:
        (setup,) = search.setups
        load = search.hunt(setup, share=1, reserve=2 * replay.REPEATS)
        loaded, idle = search.confirm("hunted.toml", setup, [load, Load()], setup.variant)
        worst = search.worst(loaded)
        calm = [worst_ns(run) for run in idle if run.task == worst.task]
        runs = counted(len({run.path for run in loaded}), "fresh run")
        lines = [
            f"The load that hurt most is {load}.",
            f"On {runs} the worst case was {_figure(worst)}.",
            f"With no load it was {format_duration(max(calm))}."
            if calm
            else "With no load that task had no jobs.",
            *_why(worst),
            *_outlier(search, setup, worst),
            *_caveats(worst),
        ]
        search.finish([*loaded, *idle, *search.misses_on_the_way(setup, loaded)], lines, ["hunted.toml"])


def run_tune(study: Study, request: Request, limits: Limits) -> None:
    with _searching("tune", study, request, limits) as search:
        base, confirming = search.setups[0], replay.REPEATS
        load = search.hunt(base, share=_FIRST_HUNT, reserve=confirming)
        (before,) = search.confirm("hunted.toml", base, [load], base.variant)
        tuner = Tuner(search.lab, search.setups, load, _TUNING)
        tuner.run()
        tuned, worst, after = tuner.setup(tuner.kept), search.worst(before), []
        lines = [f"As it is, the worst case found is {_figure(worst)}, under the load {load}.", *_why(worst)]
        lines += _outlier(search, base, worst)
        if tuner.steps:
            loads = list(
                dict.fromkeys([search.hunt(tuned, known=[load], share=1, reserve=2 * confirming), load])
            )
            after = [
                run for runs in search.confirm("tuned.toml", tuned, loads, tuned.variant) for run in runs
            ]
            lines += _gain(search, tuner, worst, after, tuned)
            worst = search.worst(after)
        else:
            lines.append("No change was shown to help, so none is made.")
        lines += ["The budget ended before all was tried: give it more, and resume."] * tuner.is_cut_short
        lines += [*_in_the_code(worst), *_caveats(worst)]
        settings.write(request.folder / "settings", tuned, tuner.kept, search.cpus, lines)
        runs = [*before, *after, *search.misses_on_the_way(tuned, after or before)]
        search.finish(runs, lines, ["settings/", "hunted.toml", *["tuned.toml"] * bool(after)])


def _gain(
    search: _Search, tuner: Tuner, before: TaskRun, after: Sequence[TaskRun], tuned: Job
) -> Iterator[str]:
    for step in tuner.steps:
        trial = step.trial
        was, now = (wording.worst_case(group.distribution) for group in (trial.unchanged, trial.changed))
        yield f"Kept: {trial.remedy}. On {len(trial.changed.repeats)} fresh runs of each, {was} became {now}."
    worst = search.worst(after)
    load = worst.probe.load.kind if worst.probe else "none"
    yield f"Hunted again with those, the worst case found is {_figure(worst)}, under the load {load}."
    yield from _why(worst)
    yield from _outlier(search, tuned, worst)
    if search.lab.urgency(worst) >= search.lab.urgency(before):
        yield "That is no better: the changes cure one load, and another hurts as much. Tune tuned.toml next."


def _in_the_code(run: TaskRun) -> Iterator[str]:
    """For a task that still misses, or has no deadline to be content with."""
    if not can_explain(run) or worst_ns(run) <= (run.deadline_ns or 0) or not (found := explain(run)).cycles:
        return
    cycle = found.cycles[0]
    if (rule := found.cause_of(cycle)) and rule.name in _IN_THE_CODE and not cycle.by_rule[rule][0].rival:
        where, chain = main_call_chain(found, cycle)
        yield f"What is left is for the code of {cycle.task.name} to mend: {rule.label}."
        yield from [f"{where}: {' < '.join(chain)}"] * bool(chain)
