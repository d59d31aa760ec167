"""The user's events and the probed calls, in the worst cycles and in typical ones."""

from collections.abc import Sequence
from statistics import median_low

from wcrt.diagnosis import Explanation
from wcrt.diagnosis.cycle import Cycle
from wcrt.model.group import unique
from wcrt.model.run import TaskRun
from wcrt.report.tables.sheet import Cell, Sheet, Time


def names(run: TaskRun) -> list[str]:
    probe = run.probe
    return unique([*probe.events, *(one.name for one in probe.functions if one.return_)]) if probe else []


def count(cycle: Cycle, name: str) -> int:
    return sum(mark.name == name for mark in cycle.marks)


def _longest_ns(cycle: Cycle, name: str) -> int:
    return max((mark.end_ns - mark.start_ns for mark in cycle.marks if mark.name == name), default=0)


def _typical(values: Sequence[int]) -> int | None:
    return median_low(values) if values else None


def sheet(run: TaskRun, explanation: Explanation) -> Sheet:
    worst, typical = explanation.cycles, explanation.typical
    rows: list[list[Cell]] = [
        [
            name,
            count(worst[0], name),
            max(count(cycle, name) for cycle in worst),
            _typical([count(cycle, name) for cycle in typical]),
            Time(ns) if (ns := _longest_ns(worst[0], name)) else "",
            Time(ns) if (ns := _typical([_longest_ns(cycle, name) for cycle in typical]) or 0) else "",
        ]
        for name in names(run)
    ]
    columns = (
        *("Event or function", "In the worst cycle", "Most in a stall", "In a typical cycle"),
        *("Longest call, worst cycle", "Longest call, typical cycle"),
    )
    note = "How often each happened during the cycle, in any traced thread."
    return Sheet("Probes", columns, rows, note, run.emulated).without_blank_columns()
