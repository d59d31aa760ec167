"""Figures that a run gives once, such as its throughput, over the repeats."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from wcrt.model.run import TaskRun


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    repeats: int

    @classmethod
    def of(cls, values: Iterable[float | None]) -> "Spread | None":
        known = [value for value in values if value is not None]
        return cls(statistics.median(known), min(known), max(known), len(known)) if known else None

    def over(self, other: "Spread") -> "Spread":
        """The ratio of the medians, between the least and the greatest ratio of any two repeats."""
        repeats = min(self.repeats, other.repeats)
        return Spread(self.median / other.median, self.low / other.high, self.high / other.low, repeats)

    def within(self, least: float = 0, most: float = math.inf) -> bool | None:
        """None when the repeats disagree, or there is only one."""
        if self.repeats < 2:
            return None
        if least <= self.low and self.high <= most:
            return True
        return False if self.high < least or self.low > most else None


def fact(run: TaskRun, name: str) -> float | None:
    """A number among the facts that the workload or tool recorded."""
    facts = run.manifest.facts | (run.ending.facts if run.ending else {})
    try:
        value = float(facts[name])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return value if math.isfinite(value) else None


def mean_ns(run: TaskRun) -> float | None:
    """Of the headline, if every row was kept."""
    kept = run.jobs.distribution
    if not run.jobs.has_every_row or kept.lost or not kept.binned:
        return None
    return float(kept.high_ns.astype(float) @ kept.counts) / kept.binned
