"""From a study to its runs, in the order in which a board takes them."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from wcrt.changes.change import Change
from wcrt.changes.offer import Offer
from wcrt.model.arguments import concealed
from wcrt.model.boot import OWN, Boot
from wcrt.model.errors import WcrtError
from wcrt.model.records import Order
from wcrt.model.run import TaskRun
from wcrt.model.units import parse_duration
from wcrt.study.definition import Study, Tuning, Value, Workload
from wcrt.targets.board import Script
from wcrt.targets.builds import Build

MOST_RUNS = 10_000


@dataclass(frozen=True)
class Job:
    """One run."""

    boot: Boot
    tuning: str
    variant: str
    repeat: int
    script: Script
    options: Mapping[str, Value]
    repeatable: tuple[str, ...] = ()
    """Whole flags, of those that may come several times."""
    command: tuple[str, ...] = ()
    trial: tuple[str, str, str | None] | None = None
    """For a remedy's run: the label of what it would cure, the stage and the remedy."""
    copied: tuple[str, ...] = ()
    """A digest of each copy's content."""
    is_sequential: bool = False
    """Whether its repeats go on until their results are clear."""

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.boot.kernel, self.tuning, self.variant)))

    @property
    def title(self) -> str:
        """A pass with function probes may share its label with the runs that it stands beside."""
        return self.label + " (function probes)" * (self.options.get("probes") == "functions")

    @property
    def flags(self) -> list[str]:
        """The same repeat meets the same bursts of load under every kernel and variant."""
        words = []
        for flag, value in {"load-seed": self.repeat, **self.options}.items():
            if value is not False:
                words.append(f"--{flag}" if value is True else f"--{flag}={value}")
        words += self.repeatable
        return [*words, "--", *self.command] if self.command else words

    @cached_property
    def order(self) -> Order:
        flags = self.flags[: len(self.flags) - len(self.command) - bool(self.command)]
        return Order(
            script=self.script.name,
            boot=self.boot,
            flags=tuple(sorted(flags)),
            program=concealed(self.command),
            copied=tuple(sorted(self.copied)),
        )

    @property
    def labels(self) -> dict[str, object]:
        """As in study.json."""
        own = {
            "kernel": self.boot.kernel,
            "tuning": self.tuning,
            "variant": self.variant,
            "repeat": self.repeat,
            "sequential": self.is_sequential,
        }
        return own | dict(zip(("subject", "stage", "remedy"), self.trial or (None,) * 3, strict=True))

    def asks_for(self, run: TaskRun) -> bool:
        """Whether a stored run was made as this one would be."""
        return bool(run.study and (run.study.order, run.study.repeat) == (self.order, self.repeat))

    @cached_property
    def name(self) -> str:
        """For its folder: readable and safe anywhere. Nothing is ever read from it."""
        readable = re.sub(r"[^a-z0-9]+", "-", self.label.lower()).strip("-")[:80]
        return f"{readable}-{self.repeat}-{_digest(self.label + self.order.model_dump_json())}"

    @property
    def settings(self) -> str:
        """The same for all repeats, and for nothing that was run in another way."""
        return _digest(self.order.model_copy(update={"flags": self.order.flags_but_seed}).model_dump_json())

    @property
    def length_ns(self) -> int | None:
        """How long it measures, where the options say."""
        with suppress(WcrtError, KeyError, ValueError, OverflowError):
            if self.options.get("duration"):
                return parse_duration(str(self.options["duration"]))
            return int(self.options["cycles"]) * parse_duration(str(self.options["period"]))
        return None

    def changed(self, options: Mapping[str, Value]) -> "Job":
        return replace(self, options={**self.options, **options})

    def with_change(self, change: Change) -> "Job":
        boot = replace(
            self.boot, kernel=change.kernel or self.boot.kernel, isolate=change.isolate or self.boot.isolate
        )
        return replace(self.changed(change.options), boot=boot, repeatable=(*self.repeatable, *change.flags))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def script_of(workload: Workload) -> Script:
    return Script(workload.name, tuple(map(Path, workload.copies)), workload.brings_its_script)


def make_plan(
    study: Study,
    kernels: Sequence[str],
    offers: Mapping[Script, Offer],
    *,
    quick: bool = False,
    emulated: bool = False,
    builds: Sequence[Build] = (),
) -> list[Job]:
    if study.kernels == [OWN] and len(kernels) == 1:
        study = study.model_copy(update={"kernels": None})
    if unknown := [kernel for kernel in study.kernels or [] if kernel not in kernels]:
        raise WcrtError(f"the target has no kernel '{unknown[0]}' (it has: {', '.join(kernels)})")
    every = (
        job
        for kernel in study.kernels or kernels
        for name, tuning in (study.tunings or {"": Tuning()}).items()
        for workload in study.workloads
        for job in _jobs(
            study,
            kernel,
            name,
            tuning,
            workload,
            _axes(study, workload, offers[script_of(workload)], quick, emulated),
        )
    )
    jobs = [
        replace(job, copied=(*job.copied, *(one.digest for one in builds if one.name == job.boot.kernel)))
        for job in itertools.islice(every, MOST_RUNS + 1)
    ]
    if tuned := [job for job in jobs if job.boot.kernel == OWN and job.boot != Boot(OWN)]:
        raise WcrtError(
            f"the tuning '{tuned[0].tuning}' changes the boot, and '{OWN}' boots as it is (use stock)"
        )
    if len(jobs) > MOST_RUNS:
        raise WcrtError(f"the study comes to more than {MOST_RUNS:,} runs (shorten its lists, or split it)")
    if len({(job.title, job.repeat) for job in jobs}) < len(jobs):
        raise WcrtError("two workloads would have the same name, and pass for repeats (give each a label)")
    return interleave(jobs)


def interleave(jobs: Sequence[Job]) -> list[Job]:
    """Each repeat visits every boot, there and back: a drift favours none, and a turn needs no reboot."""
    boots = list(dict.fromkeys(job.boot for job in jobs))
    turns = {repeat: turn for turn, repeat in enumerate(sorted({job.repeat for job in jobs}))}
    return sorted(jobs, key=lambda job: (job.repeat, boots.index(job.boot) * (-1) ** turns[job.repeat]))


def repeated(jobs: Sequence[Job], repeats: range) -> list[Job]:
    """More of those whose repeats go on."""
    firsts = [job for job in jobs if job.is_sequential and job.repeat == 1]
    return interleave([replace(job, repeat=repeat) for job in firsts for repeat in repeats])


def reboots(jobs: Sequence[Job]) -> int:
    return sum(1 for _ in itertools.groupby(job.boot for job in jobs))


def _axes(
    study: Study, workload: Workload, offer: Offer, quick: bool, emulated: bool
) -> dict[str, list[Value]]:
    axes: dict[str, list[Value]] = (
        {offer.engine_flag(workload.name): list(workload.engines)} if workload.engines else {}
    )
    for options in (axes, workload.options, workload.emulator, workload.quick):
        offer.check(workload.name, options)
    axes |= workload.options | (workload.emulator if emulated else {}) | (workload.quick if quick else {})
    axes["load"] = list(workload.loads or study.loads)
    for load in workload.loads or study.loads:
        offer.check_load(
            load, [*study.load_commands, *re.findall(r"--load-command=([^=]+)", " ".join(workload.flags))]
        )
    if math.prod(map(len, axes.values())) > MOST_RUNS:
        raise WcrtError(
            f"the options of {workload.script} come to more than {MOST_RUNS:,} runs (shorten their lists)"
        )
    return axes


def _jobs(
    study: Study,
    kernel: str,
    tuning_name: str,
    tuning: Tuning,
    workload: Workload,
    axes: Mapping[str, list[Value]],
) -> Iterator[Job]:
    boot = Boot(kernel, tuple(tuning.cmdline.split()), tuning.isolate)
    repeatable = (
        *(
            f"--irq={irq.name}:{irq.cpus}" + (f":{irq.priority}" if irq.priority else "")
            for irq in tuning.irqs
        ),
        *(f"--event={event}" for event in workload.events or ()),
        *(f"--probe={function}" for function in workload.probe or ()),
        *(f"--load-command={name}={command}" for name, command in study.load_commands.items()),
        *workload.flags,
    )
    shared: dict[str, Value] = {"probes": workload.probes or "events"}
    if governor := tuning.governor or study.governor:
        shared["governor"] = governor
    if idle_latency := tuning.idle_latency or study.idle_latency:
        shared["idle-latency"] = idle_latency
    if tuning.isolate is not None:
        shared["cpu"] = tuning.isolate
    copied = tuple(hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in workload.copies)
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        varying = [_describe(flag, value) for flag, value in chosen.items() if len(axes[flag]) > 1]
        variant = " ".join(filter(None, [workload.label or workload.name, *varying]))
        for repeat in range(1, (workload.repeats or study.first_repeats) + 1):
            yield Job(
                boot,
                tuning_name,
                variant,
                repeat,
                script_of(workload),
                shared | chosen,
                repeatable,
                tuple(workload.command),
                copied=copied,
                is_sequential=study.is_sequential and not workload.repeats,
            )


def _describe(flag: str, value: Value) -> str:
    if isinstance(value, bool):
        return flag if value else ""
    return value if isinstance(value, str) and value[:1].isalpha() and flag != "load" else f"{flag}={value}"
