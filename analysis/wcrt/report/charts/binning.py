"""Distributions as the few hundred points that a chart needs, with the extremes kept exact."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wcrt.model.distribution import Distribution
from wcrt.model.units import US

Floats = NDArray[np.float64]

BINS = 160
_WIDEST_LINEAR_RANGE = 8
_MOST_LINEAR_BUCKETS = 1500
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Bins:
    edges_ns: Floats
    is_log: bool

    @property
    def range_us(self) -> tuple[float, float]:
        """With room on the right for a maximum's marker."""
        low, high = float(self.edges_ns[0]) / US, float(self.edges_ns[-1]) / US
        return (low, high * (high / low) ** 0.03) if self.is_log else (low, high + (high - low) * 0.03)

    def counts(self, distribution: Distribution) -> Floats:
        """Zero and negative samples, which a log axis has no place for, count in its first bin."""
        middles = (distribution.low_ns + distribution.high_ns) / 2
        inside = np.clip(middles, self.edges_ns[0], self.edges_ns[-1])
        return np.histogram(inside, self.edges_ns, weights=distribution.counts.astype(np.float64))[0]


def shared_bins(distributions: Sequence[Distribution], count: int = BINS) -> Bins:
    """Edges lie on the sources' own resolution, or whole microseconds would show as a comb."""
    step = max(1, math.gcd(*(int(np.gcd.reduce(one.low_ns)) for one in distributions)))
    step = US if step % US == 0 else 1
    high = max([0, *(one.max_at_least_ns or 0 for one in distributions)]) + step
    low = min((int(one.low_ns.min()) for one in distributions if one.binned), default=0)
    positive = [int(values.min()) for one in distributions if len(values := one.low_ns[one.low_ns > 0])]
    least = min(positive, default=high)
    if high <= _WIDEST_LINEAR_RANGE * least or (
        step == US and high - min(low, 0) <= _MOST_LINEAR_BUCKETS * US
    ):
        start = min(low, 0) if low < high / 2 else low
        width = step * math.ceil((high - start) / step / count)
        return Bins(start + width * np.arange(math.ceil((high - start) / width) + 1.0), is_log=False)
    edges = np.geomspace(least / step, high / step, count + 1).round()
    return Bins(np.unique(edges) * step, is_log=True)


def exceedance(distribution: Distribution) -> tuple[Floats, Floats]:
    """Times in nanoseconds, and the share of the samples that took at least so long."""
    if not distribution.binned:
        return np.empty(0), np.empty(0)
    overflows = distribution.overflows or 0
    at_least = np.cumsum(distribution.counts[::-1]) + overflows
    total = float(at_least[-1])
    ranks = np.concatenate(
        [np.geomspace(at_least[0], total, _CURVE_POINTS), np.linspace(at_least[0], total, 40)]
    )
    picked = np.unique(np.minimum(np.searchsorted(at_least, ranks), len(at_least) - 1))[::-1]
    times = np.minimum(distribution.high_ns[::-1][picked], distribution.max_ns or np.inf)
    return times.astype(np.float64), at_least[picked] / total
