"""The regression gate: whether runs may pass beside their baseline."""

from wcrt.model.group import Group
from wcrt.stats.comparison import OVERRULING_MAXIMUM, Outcome
from wcrt.stats.survey import Contrast, Survey
from wcrt.stats.validity import invalidating
from wcrt.stats.verdict import Result


def gate(survey: Survey, allowed: float) -> tuple[Result, str]:
    """Met only if every group was weighed against a valid baseline, and nothing points to worse."""
    contrasts = {one.candidate: one for league in survey.contrasts.values() for one in league}
    worse = [
        group.label
        for group, one in contrasts.items()
        if one.comparison.outcome is Outcome.WORSE and _worse_measures(one, allowed)
    ]
    if worse:
        return Result.MISSED, f"Regression: {'; '.join(worse)}"
    groups = [group for league in survey.ranked_leagues for group in league.groups if not group.is_baseline]
    doubts = [f"{group.label} ({why})" for group in groups if (why := _doubt(contrasts.get(group), allowed))]
    if doubts or not groups:
        return Result.INCONCLUSIVE, f"Inconclusive: {'; '.join(doubts) or 'these runs cannot be compared'}"
    return Result.MET, "No regression was shown."


def _worse_measures(contrast: Contrast, allowed: float) -> list[str]:
    return [name for name, ratio in contrast.comparison.ratios.items() if ratio.low > allowed]


def _doubt(contrast: Contrast | None, allowed: float) -> str | None:
    if contrast is None or not contrast.comparison.ratios:
        return "no comparison could be made"
    if any(map(invalidating, (*contrast.candidate.runs, *contrast.baseline.runs))):
        return "it or its baseline has an invalid run"
    if measures := _worse_measures(contrast, allowed):
        return f"worse in its {' and '.join(measures)}, though not in every measure"
    if _worst_ns(contrast.candidate) > max(OVERRULING_MAXIMUM, allowed) * _worst_ns(contrast.baseline):
        return f"its worst sample is over {OVERRULING_MAXIMUM} times the baseline's"
    return None


def _worst_ns(group: Group) -> int:
    return max(1, group.distribution.max_at_least_ns or 0)
