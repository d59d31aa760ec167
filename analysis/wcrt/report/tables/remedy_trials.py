"""The remedies that a study tried: which worked, at what cost, and whether fresh runs agreed."""

from collections.abc import Iterator

from wcrt.model.group import Group
from wcrt.model.units import counted, format_duration, format_ratio
from wcrt.report.tables.sheet import Cell, Sheet, Time, worst
from wcrt.stats.figures import deferred
from wcrt.stats.trials import Proof, Trial, tail_ns

_COLUMNS = ("Change", "Result", "Worst", "Tail", "Worst of each repeat", "Samples", "Cost", "Why")


def sentence(proof: Proof) -> str:
    subject = proof.subject
    if not proof.winner:
        return (
            f"No remedy was shown to help {subject}. Tried: {', '.join(one.remedy for one in proof.trials)}."
        )
    fresh = proof.confirmation
    if not fresh or not fresh.is_whole:
        return f"For {subject}, {proof.winner.remedy} did best, but has yet to be confirmed on fresh runs."
    if not fresh.works:
        return f"For {subject}, {proof.winner.remedy} did best, but fresh runs did not confirm it."
    before, after = _worst_ns(fresh.unchanged), _worst_ns(fresh.changed)
    return (
        f"The remedy that worked for {subject} is {fresh.remedy}. "
        f"In {counted(len(fresh.changed.repeats), 'fresh run')} of each, the worst case went from "
        f"{format_duration(before)} to {format_duration(after)} ({format_ratio(before / after)}). "
        f"{_cost(fresh.changed)}"
    ).strip()


def sheets(proof: Proof) -> Iterator[Sheet]:
    unchanged = proof.trials[0].unchanged
    note = "Ranked by the tail: the worst 1% of each repeat. All ran on the same medium and load."
    rows = [_row(unchanged, "none", "", ""), *map(_trial_row, proof.trials)]
    yield Sheet(f"Remedies for {proof.subject}", _COLUMNS, rows, note, unchanged.emulated)
    if fresh := proof.confirmation:
        note = "Luck flatters the best of several. These runs had new load seeds and no part in the ranking."
        rows = [_row(fresh.unchanged, "none", "", ""), _trial_row(fresh)]
        yield Sheet("The winner, on fresh runs", _COLUMNS, rows, note, unchanged.emulated)


def _worst_ns(group: Group) -> int:
    return group.distribution.max_at_least_ns or 1


def _trial_row(trial: Trial) -> list[Cell]:
    if trial.flaw:
        return _row(trial.changed, trial.remedy, "disqualified", trial.flaw)
    return _row(trial.changed, trial.remedy, trial.comparison.outcome.value, trial.comparison.reason)


def _row(group: Group, change: str, result: str, why: str) -> list[Cell]:
    pooled, repeats = group.distribution, group.repeats
    maxima = tuple(worst(table.distribution) for table in group.tables)
    tail = Time(tail_ns(group)) if repeats else None
    replaced = sum(run.replaced for run in group.runs)
    for count, fate in (
        (len(group.runs) - len(repeats) - replaced, "left no samples"),
        (replaced, "had to be made again"),
    ):
        why = f"{why} {counted(count, 'attempt')} {fate}.".strip() if count else why
    return [change, result, worst(pooled), tail, maxima, pooled.samples, _cost(group), why]


def _cost(group: Group) -> str:
    costs = [
        f"Records waited up to {format_duration(work.distribution.max_at_least_ns or 0)} until {work.until}"
        + (f", {work.peak_backlog:,} at most at a time." if work.peak_backlog else ".")
        for work in deferred(group.runs)
    ]
    if any("isolcpus=" in run.system.get("before/cmdline", "") for run in group.runs):
        costs.append("One CPU is closed to other work.")
    return " ".join(costs)
