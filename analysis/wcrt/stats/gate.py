"""The regression gate: whether runs may pass beside their baseline."""

from collections.abc import Iterator

from wcrt.model.group import Group
from wcrt.model.units import format_ratio
from wcrt.stats.analysis import Analysis, Contrast
from wcrt.stats.comparison import Outcome
from wcrt.stats.figures import misses
from wcrt.stats.validity import invalidating
from wcrt.stats.verdict import Result

_TAIL_SLACK = 1.25
_WORST_SLACK = 2
_MISS_SLACK = 2
"""How far each figure may rise and pass, where the runs cannot tell the rise from noise."""
_REPEATS_FOR_A_PATTERN = 3
"""That all of three repeats miss and none of three others has a chance of 1 in 20."""


def gate(analysis: Analysis, allowed: float) -> tuple[Result, str]:
    """Met only if every group on each side was weighed against the other, and nothing points to worse."""
    contrasts = {one.candidate: one for measurement in analysis.contrasts.values() for one in measurement}
    if worse := [
        group.label_with_task for group, one in contrasts.items() if _is_worse(analysis, one, allowed)
    ]:
        return Result.MISSED, f"Regression: {'; '.join(worse)}"
    rerun = {one.baseline for one in contrasts.values()}
    groups = [group for group in analysis.groups if not analysis.is_side_pass(group)]
    doubts = [
        f"{group.label_with_task} ({why})"
        for group in groups
        if not group.is_baseline and (why := next(_doubts(analysis, contrasts.get(group), allowed), None))
    ]
    if skipped := [group.label_with_task for group in groups if group.is_baseline and group not in rerun]:
        doubts.append(
            f"no new run was set against {len(skipped)} of the baseline's groups ({'; '.join(skipped)})"
        )
    if doubts:
        return Result.INCONCLUSIVE, f"Inconclusive: {'; '.join(doubts)}"
    return Result.MET, "No regression was shown."


def _is_worse(analysis: Analysis, contrast: Contrast, allowed: float) -> bool:
    if contrast.comparison.outcome is Outcome.WORSE and _worse_measures(contrast, allowed):
        return True
    return any(
        min(len(before), len(after)) >= _REPEATS_FOR_A_PATTERN and all(after) and not any(before)
        for before, after in _miss_rates(analysis, contrast).values()
    )


def _worse_measures(contrast: Contrast, allowed: float) -> list[str]:
    return [name for name, ratio in contrast.comparison.ratios.items() if ratio.low > allowed]


def _doubts(analysis: Analysis, contrast: Contrast | None, allowed: float) -> Iterator[str]:
    if contrast is None or not contrast.comparison.ratios:
        yield "no comparison could be made"
        return
    if any(map(invalidating, (*contrast.candidate.runs, *contrast.baseline.runs))):
        yield "it or its baseline has an invalid run"
    if measures := _worse_measures(contrast, allowed):
        yield f"worse in its {' and '.join(measures)}, though not in every measure"
    for table, (before, after) in _miss_rates(analysis, contrast).items():
        if max(after) > _MISS_SLACK * allowed * max(before):
            how = "more often than the baseline's" if any(before) else "which the baseline's never did"
            yield f"its {table} missed the deadline, {how}"
    if (worst := _worst_ns(contrast.candidate) / _worst_ns(contrast.baseline)) > _WORST_SLACK * allowed:
        yield f"its worst sample is {format_ratio(worst)} the baseline's"
    if (tail := contrast.comparison.tail) and tail.value > _TAIL_SLACK * allowed:
        yield f"its tail is {format_ratio(tail.value)} the baseline's, too little to call: add repeats"


def _miss_rates(analysis: Analysis, contrast: Contrast) -> dict[str, tuple[list[float], list[float]]]:
    """For each table with a deadline, each repeat's share of misses: the baseline's, then the candidate's."""
    first = contrast.candidate.runs[0]
    deadlines = {table.name: first.deadline_of(table) for table in first.other_tables}

    def rates(group: Group, name: str, deadline_ns: int) -> list[float]:
        tables = [
            run.tables[name] if name in deadlines and name in run.tables else run.jobs for run in group.runs
        ]
        return [misses(one, deadline_ns).count / (one.distribution.samples or 1) for one in tables]

    return {
        name: (rates(contrast.baseline, name, deadline_ns), rates(contrast.candidate, name, deadline_ns))
        for name, deadline_ns in {"samples": analysis.deadline_of(contrast.candidate), **deadlines}.items()
        if deadline_ns
    }


def _worst_ns(group: Group) -> int:
    return max(1, group.distribution.max_at_least_ns or 0)
