"""Whether work gets slower or faster as the runs go on, after allowing for how big each run was."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

FEWEST_RUNS = 36
CONFIDENCE = 0.99
NOTABLE = 0.10
"""A smaller change is not called drift, however sure it is."""
RULED_OUT = 0.25
"""Steady means that a change this large is ruled out, not just that none was found."""

_BLOCKS = 12


class Trend(StrEnum):
    DRIFTS = "drifts"
    STEADY = "steady"
    UNCLEAR = "cannot tell"


@dataclass(frozen=True)
class Drift:
    """From the first run to the last, as a share: 0.2 is a fifth slower."""

    change: float
    low: float
    high: float

    @property
    def trend(self) -> Trend:
        if (self.low > 0 or self.high < 0) and abs(self.change) >= NOTABLE:
            return Trend.DRIFTS
        return Trend.STEADY if max(-self.low, self.high) < RULED_OUT else Trend.UNCLEAR

    def __str__(self) -> str:
        return f"{self.change:+z.1%} ({self.low:+z.1%} to {self.high:+z.1%})"


def drift(sizes: ArrayLike, durations_ns: ArrayLike) -> Drift | None:
    """The runs are in the order of their making. None if they are too few.

    A line is fitted to the medians of consecutive blocks: a median ignores spikes, and blocks keep a
    slow spell from counting as many independent signs of drift.
    """
    from scipy import stats

    log_size, log_time = (
        np.log(np.maximum(np.asarray(values, float), 1)) for values in (sizes, durations_ns)
    )
    if len(log_time) < FEWEST_RUNS:
        return None
    excess = log_time - _typical_for_size(log_size, log_time)
    position = np.linspace(0, 1, len(excess))
    x, y = ([np.median(block) for block in np.array_split(one, _BLOCKS)] for one in (position, excess))
    line = stats.linregress(x, y)
    slope = float(line.slope)
    # With no scatter at all, SciPy gives no error.
    margin = float(np.nan_to_num(line.stderr) * stats.t.ppf((1 + CONFIDENCE) / 2, _BLOCKS - 2))
    return Drift(*(math.expm1(value) for value in (slope, slope - margin, slope + margin)))


def follows_size(sizes: ArrayLike, durations_ns: ArrayLike) -> float | None:
    """Spearman's rank correlation, or None if either never varies."""
    from scipy import stats

    x, y = np.asarray(sizes, float), np.asarray(durations_ns, float)
    return float(stats.spearmanr(x, y).statistic) if len(x) and np.ptp(x) and np.ptp(y) else None


def _typical_for_size(log_size: Floats, log_time: Floats) -> Floats:
    """A curve through the medians of runs of like size. Caches bend it, so no formula is assumed."""
    edges = np.quantile(log_size, np.linspace(0, 1, math.isqrt(len(log_size)) + 1)[1:-1])
    band = np.digitize(log_size, edges)
    x, y = ([np.median(one[band == which]) for which in np.unique(band)] for one in (log_size, log_time))
    return np.asarray(np.interp(log_size, x, y))
