"""What statistics work on: exact samples, or another tool's bins."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]

PERCENTS = (50, 90, 99, 99.9, 99.99)

_SAMPLES_PER_SORT = 1 << 21
_MOST_DISTINCT = 1 << 22
_BITS_KEPT = 18


@dataclass(frozen=True, eq=False)
class Distribution:
    """Counts in bins that include both ends, sorted by their upper end.

    An exact sample is a bin one nanosecond wide, so memory follows the number of distinct values.
    Past four million of those the bins widen.
    """

    low_ns: Integers
    high_ns: Integers
    counts: Integers
    samples: int | None
    """Binned, overflowed and lost together. None where the source cannot tell."""
    max_ns: int | None
    """None where the source cannot tell: see `max_at_least_ns`."""
    min_ns: int | None = None
    overflows: int | None = 0
    """Samples above the last bin, of unknown size. None where the source does not say."""
    overflow_from_ns: int = 0
    lost: int = 0
    """Samples that were counted and not kept. They may have had any size up to the maximum."""
    quoted_ns: Mapping[float, int] = field(default_factory=dict)
    """Percentiles that the bins cannot give: another tool's, or ours from a second reading."""
    max_floor_ns: int | None = None
    """What the maximum is known to reach, beyond what the bins show."""
    proven_ns: int | None = None
    """Where the maximum is only an upper bound: what the worst sample is known to reach."""
    samples_floor: int = 0
    """How many samples there must have been, where `samples` is None."""

    @classmethod
    def of(cls, samples_ns: ArrayLike) -> "Distribution":
        return cls.of_chunks(lambda: [np.asarray(samples_ns, dtype=np.int64)])

    @classmethod
    def of_chunks(cls, read: Callable[[], Iterable[Integers]]) -> "Distribution":
        """Samples with too many distinct values to keep are read twice."""
        values = counts = np.empty(0, np.int64)
        batches = _batches(read())
        for batch in batches:
            values, counts = _merged(values, counts, *_tally(batch))
            if len(values) > _MOST_DISTINCT:
                return _with_exact_percentiles(_binned(values, counts, batches), _batches(read()))
        if not len(values):
            return cls(values, values, counts, samples=0, max_ns=None)
        return cls(values, values, counts, int(counts.sum()), int(values[-1]), int(values[0]))

    @classmethod
    def of_bins(cls, low_ns: ArrayLike, high_ns: ArrayLike, counts: ArrayLike) -> "Distribution":
        """Bins in any order, with no maximum. The reader adds what else it knows with `replace`."""
        low, high, count = (np.asarray(array, dtype=np.int64) for array in (low_ns, high_ns, counts))
        order = np.argsort(high, kind="stable")
        order = order[count[order] > 0]
        least = int(low[order].min()) if len(order) else None
        return cls(low[order], high[order], count[order], int(count.sum()), None, least)

    @classmethod
    def unknown(cls) -> "Distribution":
        """For sources that give only a few figures, which the reader adds with `replace`."""
        return replace(cls.of([]), samples=None)

    @cached_property
    def binned(self) -> int:
        return int(self.counts.sum())

    @property
    def ranked(self) -> int | None:
        """How many samples the percentiles are taken over, if all of those can be put in order."""
        if self.samples is None or self.overflows is None:
            return None
        known = self.binned + self.overflows
        return known if known + self.lost == self.samples else None

    @property
    def max_at_least_ns(self) -> int | None:
        """The maximum, or else the most that the source proves of it."""
        if self.max_ns is not None:
            return self.max_ns
        floors = (
            self.max_floor_ns,
            self.overflow_from_ns if self.overflows else None,
            int(self.low_ns.max()) if len(self.low_ns) else None,
        )
        return max((floor for floor in floors if floor is not None), default=None)

    @property
    def negatives(self) -> int:
        return int(self.counts[: np.searchsorted(self.high_ns, 0)].sum())

    def percentile_ns(self, percent: float) -> int | None:
        """Nearest rank: the least value that `percent` of the samples do not exceed.

        A wide bin answers with its upper end. None when the rank falls among the overflows.
        """
        value = self.quoted_ns.get(percent)
        if value is None and self.ranked and (rank := _rank(percent, self.ranked)) <= self.binned:
            value = self._value_of(rank)
        return value if value is None or self.max_ns is None else min(value, self.max_ns)

    def percentile_at_least_ns(self, percent: float) -> int | None:
        """What a percentile is known to reach when overflows hide it."""
        if self.overflows is None and self.binned:
            return int(self.low_ns[self._bin_of(_rank(percent, self.binned))])
        if self.ranked and _rank(percent, self.ranked) > self.binned:
            return self.overflow_from_ns
        return None

    def count_above(self, limit_ns: int) -> tuple[int, bool]:
        """How many samples are certainly over the limit, and whether that is all of them."""
        if self.max_ns is not None and self.max_ns <= limit_ns:
            return 0, True
        first = np.searchsorted(self.high_ns, limit_ns, side="right")
        certain = int(self.counts[first:][self.low_ns[first:] > limit_ns].sum())
        if self.overflow_from_ns > limit_ns:
            certain += self.overflows or 0
        if (self.max_at_least_ns or 0) > limit_ns:
            certain = max(certain, 1)
        is_all = self.ranked is not None and certain == self.count_possibly_above(limit_ns)
        return certain, self.samples == 0 or is_all

    def count_possibly_above(self, limit_ns: int) -> int:
        return int(self.counts[self.high_ns > limit_ns].sum()) + (self.overflows or 0) + self.lost

    def _value_of(self, rank: int) -> int:
        return int(self.high_ns[self._bin_of(rank)])

    def _bin_of(self, rank: int) -> int:
        return int(np.searchsorted(np.cumsum(self.counts), rank))


def _rank(percent: float, samples: int) -> int:
    return max(1, math.ceil(Fraction(str(percent)) * samples / 100))  # in floats, 99.9% of 1,000 exceeds 999


def _proven_ns(parts: Sequence[Distribution]) -> int | None:
    highest = [part.max_at_least_ns or 0 for part in parts]
    proven = [
        ns if part.proven_ns is None else part.proven_ns for part, ns in zip(parts, highest, strict=True)
    ]
    return max(proven) if parts and max(proven) < max(highest) else None


def pool(parts: Sequence[Distribution]) -> Distribution:
    """All the samples of all the parts. What one part cannot tell, the whole cannot."""
    parts = [part for part in parts if part.samples != 0] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    overflow_from_ns = min((part.overflow_from_ns for part in parts if part.overflows), default=None)
    low, high, counts = _pooled_bins(parts)
    overflows = _total([part.overflows for part in parts])
    if overflow_from_ns is not None and overflows is not None:
        # One part's bins cannot be ranked against another's overflows, so they join them.
        inside = low < overflow_from_ns
        overflows += int(counts[~inside].sum())
        low, high, counts = low[inside], high[inside], counts[inside]
    maxima = [part.max_ns for part in parts if part.max_ns is not None]
    return Distribution(
        low,
        high,
        counts,
        samples=_total([part.samples for part in parts]),
        max_ns=max(maxima) if len(maxima) == len(parts) else None,
        min_ns=min((part.min_ns for part in parts if part.min_ns is not None), default=None),
        overflows=overflows,
        overflow_from_ns=overflow_from_ns or 0,
        lost=sum(part.lost for part in parts),
        max_floor_ns=max((part.max_at_least_ns or 0 for part in parts), default=None),
        proven_ns=_proven_ns(parts),
        samples_floor=sum(part.samples or part.samples_floor for part in parts),
    )


def _pooled_bins(parts: Sequence[Distribution]) -> tuple[Integers, Integers, Integers]:
    if all(part.low_ns is part.high_ns for part in parts):
        values = counts = np.empty(0, np.int64)
        for part in parts:
            values, counts = _merged(values, counts, part.high_ns, part.counts)
        return values, values, counts
    columns = zip(*((part.low_ns, part.high_ns, part.counts) for part in parts), strict=True)
    bins = Distribution.of_bins(*(np.concatenate(column) for column in columns))
    return bins.low_ns, bins.high_ns, bins.counts


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(count or 0 for count in counts)


def _batches(chunks: Iterable[Integers]) -> Iterator[Integers]:
    pending: list[Integers] = []
    size = 0
    for chunk in chunks:
        pending.append(chunk)
        size += len(chunk)
        if size >= _SAMPLES_PER_SORT:
            yield np.concatenate(pending)
            pending, size = [], 0
    if size:
        yield np.concatenate(pending)


def _tally(batch: Integers) -> tuple[Integers, Integers]:
    fits_32_bits = batch.min() >= 0 and batch.max() < 2**32  # and then sorts twice as fast
    values, counts = np.unique(batch.astype(np.uint32) if fits_32_bits else batch, return_counts=True)
    return values.astype(np.int64, copy=False), counts


def _merged(values: Integers, counts: Integers, more: Integers, added: Integers) -> tuple[Integers, Integers]:
    """Add one sorted tally to another, whose `counts` it may change."""
    if not len(values):
        return more, added.copy()
    place = np.searchsorted(values, more)
    known = values[np.minimum(place, len(values) - 1)] == more
    counts[place[known]] += added[known]
    new = ~known
    return np.insert(values, place[new], more[new]), np.insert(counts, place[new], added[new])


def _dropped_bits(values: Integers) -> Integers:
    """For each value, a mask of what lies below its leading bits."""
    _, lengths = np.frexp(np.maximum(values, ~values) >> _BITS_KEPT)
    masks: Integers = (1 << lengths.astype(np.int64)) - 1
    return masks


def _binned(values: Integers, counts: Integers, rest: Iterable[Integers]) -> Distribution:
    """A tally and the samples that follow it, in bins of all that share their leading bits."""
    least, most = int(values[0]), int(values[-1])
    low, first = np.unique(values & ~_dropped_bits(values), return_index=True)
    counts = np.add.reduceat(counts, first)
    for batch in rest:
        least, most = min(least, int(batch.min())), max(most, int(batch.max()))
        low, counts = _merged(low, counts, *_tally(batch & ~_dropped_bits(batch)))
    return Distribution(low, low | _dropped_bits(low), counts, int(counts.sum()), most, least)


def _with_exact_percentiles(binned: Distribution, samples: Iterable[Integers]) -> Distribution:
    """Looks again at the samples of just those bins in which a percentile falls."""
    ranks = {percent: _rank(percent, binned.binned) for percent in PERCENTS}
    bins = {percent: binned._bin_of(rank) for percent, rank in ranks.items()}
    inside = {at: Distribution.of([]) for at in bins.values()}
    for batch in samples:
        for at, so_far in inside.items():
            found = batch[(batch >= binned.low_ns[at]) & (batch <= binned.high_ns[at])]
            inside[at] = pool([so_far, Distribution.of(found)])
    exact = {
        percent: inside[at]._value_of(ranks[percent] - int(binned.counts[:at].sum()))
        for percent, at in bins.items()
    }
    return replace(binned, quoted_ns=exact)
