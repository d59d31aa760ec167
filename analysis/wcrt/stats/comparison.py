"""Better, worse or cannot tell: two groups of repeats set against each other.

Late samples come in bursts and boots differ, so a repeat, not a sample, is one observation.
docs/verdicts.md has the method and its measured error rates.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wcrt.model.distribution import Distribution
from wcrt.model.group import Group
from wcrt.model.table import DURATION, Table
from wcrt.model.units import format_ratio

TAIL = 0.01
CONFIDENCE = {"tail": 0.98, "peaks": 0.98, "maxima": 0.99}
"""Any of the three intervals can call a difference; together they err in at most 5% of comparisons."""

ALIKE = 1.25
"""Measures that are surely within this ratio need no more repeats."""

LOOKS = (3, 4, 5, 6, 8, 10, 13, 17, 22, 29, 40)
"""The counts of repeats at which a study asks whether its results are clear."""

_BLOCKS = 16
_SHORTEST_BLOCK = 50
_FOUR_IN_FIVE = 0.84
_EQUAL_COUNTS = 1.1
OVERRULING_MAXIMUM = 10
_BATCHES = 10
_LONGEST_BURST = 1000
_STALLS_FOR_A_SPREAD = 3
REBOOT = 5
"""How far a reboot alone is taken to move the tail. A lone run cannot show it, so its interval allows it."""


class Outcome(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True)
class Ratio:
    """Candidate over baseline, with its interval."""

    value: float
    low: float
    high: float
    repeats_needed: int | None = None
    """To show a difference of this size four times in five, if it is real."""

    @property
    def outcome(self) -> Outcome:
        return Outcome.BETTER if self.high < 1 else Outcome.WORSE if self.low > 1 else Outcome.CANNOT_TELL


@dataclass(frozen=True)
class Comparison:
    outcome: Outcome
    """Of the candidate."""
    reason: str
    tail: Ratio | None = None
    """Of the tail levels."""
    peaks: Ratio | None = None
    """Of the typical maximum of a block of samples. It needs repeats that kept their order."""
    maxima: Ratio | None = None
    """Of a repeat's typical maximum. It needs repeats of equal length."""

    @property
    def ratios(self) -> dict[str, Ratio]:
        """Empty when the runs gave no interval at all."""
        return {name: ratio for name in CONFIDENCE if (ratio := getattr(self, name))}

    @property
    def is_clear(self) -> bool:
        """More repeats would not help: it is decided, surely alike, or decided both ways."""
        ratios = self.ratios.values()
        is_alike = all(ratio.low > 1 / ALIKE and ratio.high < ALIKE for ratio in ratios)
        return is_alike or any(ratio.outcome is not Outcome.CANNOT_TELL for ratio in ratios)


@dataclass(frozen=True)
class _Estimate:
    """Of a logarithm."""

    mean: float
    variance: float
    freedom: float
    allowance: float = 0


def is_sequential(group: Group) -> bool:
    return any(run.study and run.study.sequential for run in group.runs)


def compare_groups(baseline: Group, candidate: Group) -> Comparison:
    before, after = (max(1, one.distribution.max_at_least_ns or 0) for one in (baseline, candidate))
    return compare(
        baseline.repeats,
        candidate.repeats,
        after / before,
        sequential=is_sequential(baseline) or is_sequential(candidate),
    )


def compare(
    baseline: Sequence[Table],
    candidate: Sequence[Table],
    worst_ratio: float | None = None,
    *,
    sequential: bool = False,
) -> Comparison:
    """Each table is one repeat. Five on each side are enough for most purposes.

    Repeats that stop when the result is clear share the risk between their looks.
    """
    ratio = partial(_ratio, risk_share=risk_share(max(3, len(baseline), len(candidate))) if sequential else 1)
    distributions = [table.distribution for table in (*baseline, *candidate)]
    if (
        not baseline
        or not candidate
        or not all(one.samples and one.max_ns is not None for one in distributions)
    ):
        return Comparison(Outcome.CANNOT_TELL, "A sample count or a maximum is not known.")
    counts = [one.samples or 0 for one in distributions]
    equal_counts = max(counts) <= _EQUAL_COUNTS * min(counts)
    repeated = min(len(baseline), len(candidate)) > 1
    before, after = (
        [max(1, table.distribution.max_ns or 0) for table in side] for side in (baseline, candidate)
    )
    result = Comparison(Outcome.CANNOT_TELL, "")
    if equal_counts or min(counts) >= 1 / TAIL:
        result = replace(result, tail=ratio(_tail_estimate(baseline), _tail_estimate(candidate), "tail"))
    if repeated:
        block = min(counts) // _BLOCKS
        result = replace(result, peaks=ratio(_peaks(baseline, block), _peaks(candidate, block), "peaks"))
    if repeated and equal_counts:
        result = replace(result, maxima=ratio(_across(np.log(before)), _across(np.log(after)), "maxima"))
    if not result.ratios:
        return replace(result, reason=_why_no_interval(distributions, repeated))
    outcome, reason = _judge(result.ratios, worst_ratio or max(after) / max(before))
    needed = [one.repeats_needed for one in result.ratios.values() if one.repeats_needed]
    if needed and repeated and not (sequential or result.is_clear):
        reason += f" If it is real, about {min(needed)} repeats of each would show it."
    reason += "" if repeated else f" A lone run cannot show how boots vary, so under {REBOOT}× is no result."
    reason += "" if equal_counts else " The sample counts differ, so the maxima are no result."
    return replace(result, outcome=outcome, reason=reason)


def risk_share(repeats: int) -> float:
    """Half goes to the usual looks, and half to every count from 3 on. So it holds wherever they stop."""
    return (repeats in LOOKS) / (2 * len(LOOKS)) + 1 / (repeats * (repeats - 1))


def tail_level_ns(distribution: Distribution) -> float | None:
    """The geometric mean of the worst 1%. Unlike the maximum, it does not grow with the sample count."""
    if (
        not distribution.ranked
        or distribution.lost
        or (distribution.overflows and distribution.max_ns is None)
    ):
        return None
    low, high = (_tail_moments(distribution, upper)[0] for upper in (False, True))
    return math.exp((low + high) / 2) if high - low < 0.05 else None


def _why_no_interval(distributions: Sequence[Distribution], repeated: bool) -> str:
    if any(tail_level_ns(one) is None for one in distributions):
        return "The worst 1% of the samples is not fully known."
    if repeated:
        return "The runs are short and differ in length."
    return "One run this short proves nothing: repeat it, five times if you can."


def _judge(ratios: Mapping[str, Ratio], maxima: float) -> tuple[Outcome, str]:
    called = {
        name: ratio.outcome for name, ratio in ratios.items() if ratio.outcome is not Outcome.CANNOT_TELL
    }
    if not called:
        return Outcome.CANNOT_TELL, "The difference is within the noise."
    if len(set(called.values())) > 1:
        return Outcome.CANNOT_TELL, f"The measures disagree: {', '.join(map(' '.join, called.items()))}."
    outcome = next(iter(called.values()))
    direction, against = ("Lower", maxima) if outcome is Outcome.BETTER else ("Higher", 1 / maxima)
    reason = f"{direction} {', '.join(called)}"
    if against <= 1:
        return outcome, f"{reason}."
    reason += (
        f", but the single worst sample is {format_ratio(against)} {'higher' if maxima > 1 else 'lower'}."
    )
    return (Outcome.CANNOT_TELL if against >= OVERRULING_MAXIMUM else outcome), reason


def _tail_moments(distribution: Distribution, upper: bool) -> tuple[float, float, float]:
    """Over the worst 1%, with every bin at one of its ends: the logarithms' mean, their least, and
    their mean square above that least."""
    values = (distribution.high_ns if upper else distribution.low_ns)[::-1]
    counts = distribution.counts[::-1]
    if distribution.overflows:
        values = np.insert(values, 0, (distribution.max_ns or 0) if upper else distribution.overflow_from_ns)
        counts = np.insert(counts, 0, distribution.overflows)
    size = TAIL * (distribution.ranked or 0)
    taken = np.minimum(np.cumsum(counts[: math.ceil(size)]), size)
    weights = np.diff(taken[: np.searchsorted(taken, size) + 1], prepend=0) / size
    logs = np.log(np.maximum(values[: len(weights)], 1))
    return float(weights @ logs), float(logs[-1]), float(weights @ (logs - logs[-1]) ** 2)


def _tail_estimate(repeats: Sequence[Table]) -> _Estimate | None:
    found = [level for table in repeats if (level := tail_level_ns(table.distribution))]
    if len(found) < len(repeats):
        return None
    levels = np.log(found)
    if len(repeats) > 1:
        return _across(levels)
    table = repeats[0]
    samples = table.distribution.ranked or 0
    mean, threshold, square = _tail_moments(table.distribution, upper=False)
    if table.has_every_row and samples * TAIL >= _BATCHES:
        variance, freedom = _across(_batch_excesses(table, samples, threshold)).variance, _BATCHES - 1.0
    elif (stalls := samples * TAIL / _LONGEST_BURST) >= _STALLS_FOR_A_SPREAD:
        # A histogram keeps no order, so assume the worst: every late sample is one of a long burst.
        variance, freedom = (square - TAIL * (mean - threshold) ** 2) / stalls, stalls
    else:
        return None
    return _Estimate(float(levels[0]), variance, freedom, math.log(REBOOT))


def _batch_excesses(table: Table, samples: int, threshold: float) -> NDArray[np.float64]:
    """What each tenth of a run, in order, adds to the tail level. A burst stays within its tenth."""
    sums, seen = np.zeros(_BATCHES), 0
    for chunk in table.chunks(DURATION):
        durations = chunk[DURATION].to_numpy()
        late = np.flatnonzero(durations > math.exp(threshold))
        sums += np.bincount(
            (late + seen) * _BATCHES // samples, np.log(durations[late]) - threshold, _BATCHES
        )[:_BATCHES]
        seen += len(durations)
    return sums * _BATCHES / (TAIL * samples)


def _peaks(repeats: Sequence[Table], block: int) -> _Estimate | None:
    """A stall is one peak however many cycles it makes late, so one long stall cannot drown the rest."""
    if block < _SHORTEST_BLOCK or not all(
        table.has_every_row and not table.distribution.lost for table in repeats
    ):
        return None
    return _across(np.array([_mean_log_peak(table, block) for table in repeats]))


_known_peaks: WeakKeyDictionary[Table, dict[int, float]] = WeakKeyDictionary()


def _mean_log_peak(table: Table, block: int) -> float:
    """Worked out once, as a group is in several comparisons."""
    if block in (known := _known_peaks.setdefault(table, {})):
        return known[block]
    peaks, seen = np.ones((table.distribution.binned - 1) // block + 1, np.int64), 0
    for chunk in table.chunks(DURATION):
        durations = chunk[DURATION].to_numpy()[: table.distribution.binned - seen]
        if len(durations):
            starts = np.union1d(0, np.arange(-seen % block, len(durations), block))
            np.maximum.at(peaks, (seen + starts) // block, np.maximum.reduceat(durations, starts))
            seen += len(durations)
    return known.setdefault(block, float(np.log(peaks[: seen // block]).mean()))


def _across(observations: NDArray[np.float64]) -> _Estimate:
    count = len(observations)
    return _Estimate(float(observations.mean()), float(observations.var(ddof=1)) / count, count - 1)


def _ratio(
    before: _Estimate | None, after: _Estimate | None, measure: str, risk_share: float
) -> Ratio | None:
    """Welch's interval, on logarithms."""
    from scipy.special import stdtrit  # slow to import, and `wcrt stats` never needs it

    if before is None or after is None:
        return None
    margin, level = (
        max(before.allowance, after.allowance, 1e-9),
        1 - risk_share * (1 - CONFIDENCE[measure]) / 2,
    )
    difference, needed = after.mean - before.mean, None
    if (variance := before.variance + after.variance) > 1e-18:
        freedom = variance**2 / (before.variance**2 / before.freedom + after.variance**2 / after.freedom)
        margin = math.hypot(margin, stdtrit(freedom, level) * math.sqrt(variance))
        have = min(before.freedom, after.freedom)
        counts = np.arange(have + 2, 101)
        reach = (stdtrit(freedom * (counts - 1) / have, level) + _FOUR_IN_FIVE) * np.sqrt(
            variance * (have + 1) / counts
        )
        enough = counts[reach < abs(difference)] if abs(difference) > math.log(ALIKE) else []
        needed = int(enough[0]) if len(enough) else None
    margin = min(margin, 100)
    return Ratio(math.exp(difference), math.exp(difference - margin), math.exp(difference + margin), needed)
