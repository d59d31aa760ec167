"""The runs of the I/O workloads, sorted so that only like meets like."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wcrt.builtin.claims import CannotJudgeError
from wcrt.model.distribution import Distribution, pool
from wcrt.model.group import partition, unique
from wcrt.model.run import TaskRun
from wcrt.report import selection
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis
from wcrt.stats.rates import Spread, fact, mean_ns
from wcrt.stats.validity import invalidating

_NEEDED_OPTIONS = {
    "operations": ("size", "block", "depth"),
    "images": ("side", "gather"),
    "round_trips": ("connections", "payload"),
}
"""By headline table: the numbers that a run must have recorded."""


@dataclass(frozen=True, eq=False)
class Case:
    """The repeats of one set of options. An invalid one counts in the times, but not in the rates."""

    runs: Sequence[TaskRun]

    def __getitem__(self, option: str) -> Any:
        return self.runs[0].manifest.options.get(option)

    @cached_property
    def distribution(self) -> Distribution:
        return pool([run.jobs.distribution for run in self.runs])

    @cached_property
    def valid_runs(self) -> list[TaskRun]:
        return [run for run in self.runs if not invalidating(run)]

    @property
    def invalid(self) -> str:
        """`1 of 3`, or empty."""
        count = len(self.runs) - len(self.valid_runs)
        return f"{count} of {len(self.runs)}" if count else ""

    def need_valid(self, name: str) -> None:
        """Going on with the other repeats would leave out just the run in which something went wrong."""
        if flaws := [flaw for run in self.runs for flaw in invalidating(run)]:
            raise CannotJudgeError(f"A run of {name} is invalid. {flaws[0].message}")

    def spread(self, name: str) -> Spread | None:
        return Spread.of(fact(run, name) for run in self.valid_runs)

    def median(self, name: str) -> float | None:
        return found.median if (found := self.spread(name)) else None

    @property
    def mean_ns(self) -> Spread | None:
        return Spread.of(map(mean_ns, self.valid_runs))

    def was_given(self, option: str) -> bool:
        """As opposed to chosen by the workload, which records both alike."""
        return any(word.partition("=")[0] == f"--{option}" for word in self.runs[0].manifest.command)

    def apart_from(self, *options: str) -> tuple[tuple[str, str], ...]:
        """Equal for cases that differ in nothing else."""
        return _options(self.runs[0], options)


@dataclass(frozen=True)
class Evidence:
    """What was measured on one board, kernel and medium, under one load."""

    where: str
    """Empty when the report has no other."""
    cases: Sequence[Case]

    @property
    def emulated(self) -> bool:
        return self.cases[0].runs[0].emulated

    @property
    def studies(self) -> set[str]:
        return {run.study.study for case in self.cases for run in case.runs if run.study}

    def of(self, table: str) -> list[Case]:
        return [case for case in self.cases if case.runs[0].jobs.name == table]

    def titled(self, title: str) -> str:
        return f"{title} ({self.where})" if self.where else title


def gather(analysis: Analysis) -> list[Evidence]:
    runs = [run for run in selection.own_runs(analysis) if _usable(run)]
    sources = selection.sources(runs)
    # Folders or labels that only sort the options, such as one for each engine, are there to be compared.
    alike = partition(runs, lambda run: (_place(run), _options(run))).values()
    overlap = any(len({sources[run] for run in same}) > 1 for same in alike)
    places = selection.by_place(runs, _place, lambda run: sources[run] if overlap or run.study else "")
    return [
        Evidence(where, [Case(same) for same in partition(there, _options).values()])
        for where, there in places.items()
    ]


def largest_set(cases: Iterable[Case], key: Callable[[Case], Any]) -> list[Case]:
    """The most cases that agree in `key`; among equals, those with the most samples."""
    return max(
        partition(cases, key).values(),
        key=lambda same: (len(same), sum(case.distribution.binned for case in same)),
        default=[],
    )


def left_out(chosen: Sequence[Case], among: Sequence[Case]) -> str:
    """Which settings were chosen and what that leaves out, as a clause. Empty if it leaves out nothing."""
    others = [run for case in among if case not in chosen for run in case.runs]
    if not others:
        return ""
    used, unused = (
        [case.runs[0].conditions.settings for case in chosen],
        [run.conditions.settings for run in others],
    )
    named = []
    for name in unique(name for options in (*used, *unused) for name in options):
        values = unique(options.get(name, "unset") for options in used)
        if values and any(options.get(name, "unset") not in values for options in unused):
            named.append(f"{name}={'/'.join(values)}")
    return (f"uses the runs with {' '.join(named)}, and " if named else "") + wording.leaves_out(others)


def format_bytes(count: int) -> str:
    for unit, scale in (("G", 2**30), ("M", 2**20), ("K", 2**10)):
        if count % scale == 0:
            return f"{count // scale}{unit}"
    return f"{count} B"


def what_differs(cases: Sequence[Case], *shown: str) -> dict[Case, str]:
    """For each case, its other options, where another case has the same `shown` ones."""
    notes = {}
    for alike in partition(cases, lambda case: tuple(str(case[name]) for name in shown)).values():
        shared = set.intersection(*(set(case.apart_from()) for case in alike))
        for case in alike:
            notes[case] = " ".join(unique(f"{k}={v}" for k, v in case.apart_from() if (k, v) not in shared))
    return notes


def _usable(run: TaskRun) -> bool:
    needed = _NEEDED_OPTIONS.get(run.jobs.name)
    return (
        needed is not None
        and all(isinstance(run.manifest.options.get(name), int) for name in needed)
        and not run.function_probes
        and bool(run.jobs.distribution.binned or invalidating(run))
    )


def _place(run: TaskRun) -> tuple[str, ...]:
    own = run.conditions
    tuning = (run.study and run.study.tuning) or own["kernel command line"]
    named = (f"{name} {own[name] or 'none'}" for name in ("governor", "load", "probes"))
    return own["board"], own["clock"], run.kernel, tuning, *named


def _options(run: TaskRun, ignored: Sequence[str] = ()) -> tuple[tuple[str, str], ...]:
    return tuple((name, value) for name, value in run.conditions.settings.items() if name not in ignored)
