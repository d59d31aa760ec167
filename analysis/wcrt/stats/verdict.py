"""Met, missed or inconclusive: whether a group of repeats shows that a deadline holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from wcrt.model.distribution import pool
from wcrt.model.group import unique
from wcrt.model.run import Run
from wcrt.model.units import HOUR, MINUTE, format_duration
from wcrt.stats.figures import Bursts, Misses, bursts, total_misses
from wcrt.stats.validity import invalidating

DEFAULT_MISS_RATE = 1e-3
SHORTEST_RUN_NS = 10 * MINUTE
"""Journal commits and writeback come seconds apart, so a shorter run has met few of them."""
RISK = 0.05


class Result(StrEnum):
    MET = "met"
    MISSED = "missed"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Verdict:
    result: Result
    deadline_ns: int
    miss_rate: float
    """The rate that was asked for."""
    samples: int | None
    length_ns: int | None
    max_ns: int | None
    misses: Misses
    bursts: Bursts | None
    obstacles: tuple[str, ...]
    """What keeps the runs from showing that the deadline is met."""

    @property
    def margin_ns(self) -> int | None:
        return None if self.max_ns is None else self.deadline_ns - self.max_ns

    @property
    def is_clean(self) -> bool:
        return self.misses.exact and not self.misses.count

    @property
    def miss_rate_bound(self) -> float | None:
        """The highest rate of independent misses that would leave no miss with a chance of 5%."""
        return -math.expm1(math.log(RISK) / self.samples) if self.is_clean and self.samples else None

    @property
    def stalls_per_hour_bound(self) -> float | None:
        """The upper 95% limit for stalls that come at random."""
        stalls = 0 if self.is_clean else self.bursts.stalls if self.bursts and self.misses.exact else None
        if stalls is None or not self.length_ns:
            return None
        from scipy.special import gammaincinv  # slow to import

        return float(gammaincinv(stalls + 1, 1 - RISK)) * HOUR / self.length_ns

    @property
    def samples_needed(self) -> int:
        return _samples_needed(self.miss_rate)

    @property
    def length_needed_ns(self) -> int | None:
        """How long a clean run at this pace would have to be."""
        if not self.samples or not self.length_ns:
            return None
        return max(SHORTEST_RUN_NS, math.ceil(self.samples_needed * self.length_ns / self.samples))


def judge(runs: Sequence[Run], deadline_ns: int, miss_rate: float = DEFAULT_MISS_RATE) -> Verdict:
    """The runs are repeats, and their evidence adds up. A single miss in any of them is a miss."""
    distribution = pool([run.headline.distribution for run in runs])
    missed = total_misses(runs, deadline_ns) or Misses(0, exact=False)
    lengths = [_length_ns(run) for run in runs]
    length_ns = None if None in lengths else sum(length or 0 for length in lengths)
    obstacles = unique(finding.message for run in runs for finding in invalidating(run))
    if any(run.emulated for run in runs):
        obstacles.insert(0, "Its time is emulated, and only a real board can show that a deadline is met.")
    if distribution.samples is None or not missed.exact:
        obstacles.append("The source does not tell how many samples there were, or how long the worst took.")
    elif distribution.samples < _samples_needed(miss_rate):
        obstacles.append(
            f"{distribution.samples:,} samples are too few to show a miss rate under {odds(miss_rate)}."
        )
    if length_ns is not None and length_ns < SHORTEST_RUN_NS:
        least = format_duration(SHORTEST_RUN_NS)
        obstacles.append(
            f"It lasted {format_duration(length_ns)}; rare stalls need at least {least} to show."
        )
    return Verdict(
        result=Result.MISSED if missed.count else Result.INCONCLUSIVE if obstacles else Result.MET,
        deadline_ns=deadline_ns,
        miss_rate=miss_rate,
        samples=distribution.samples,
        length_ns=length_ns,
        max_ns=distribution.max_ns,
        misses=missed,
        bursts=_bursts(runs, deadline_ns) if missed.count else None,
        obstacles=() if missed.count else tuple(obstacles),
    )


def odds(rate: float) -> str:
    """Rounded towards the likelier."""
    return f"1 in {math.floor(1 / rate + 1e-6):,}" if rate < 0.1 else f"{rate:.0%}"


def _samples_needed(miss_rate: float) -> int:
    return math.ceil(math.log(RISK) / math.log1p(-miss_rate))


def _length_ns(run: Run) -> int | None:
    """A periodic task has also been watched through the idle end of its last period."""
    period_ns = run.headline.period_ns
    if run.length_ns is not None and period_ns:
        return -(-run.length_ns // period_ns) * period_ns
    if period_ns and run.headline.distribution.samples:
        return run.headline.distribution.samples * period_ns // max(1, len(run.threads("task")))
    return run.length_ns


def _bursts(runs: Sequence[Run], deadline_ns: int) -> Bursts | None:
    each = [found for run in runs if (found := bursts(run.headline, deadline_ns))]
    if len(each) < len(runs) or not any(one.stalls for one in each):
        return None
    return Bursts(sum(one.stalls for one in each), max(one.longest for one in each))
