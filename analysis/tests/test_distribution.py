from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wcrt.model import distribution
from wcrt.model.distribution import Distribution, pool
from wcrt.model.errors import WcrtError
from wcrt.model.units import format_duration, parse_duration

seeded = settings(derandomize=True, deadline=None, max_examples=100)
samples = st.lists(st.integers(0, 50) | st.integers(-(2**40), 2**40), min_size=1, max_size=60)


@seeded
@given(st.lists(samples, min_size=1, max_size=5), st.sampled_from([25, 50, 75, 100]), st.integers(-5, 60))
def test_chunks_and_pools_equal_numpy_on_the_raw_samples(chunks, percent, limit):
    raw = np.concatenate(chunks)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distribution, "_SAMPLES_PER_SORT", 7)
        chunked = Distribution.of_chunks(lambda: map(np.array, chunks))
    for found in (chunked, pool([Distribution.of(chunk) for chunk in chunks])):
        assert found.percentile_ns(percent) == np.percentile(raw, percent, method="inverted_cdf")
        assert (found.samples, found.min_ns, found.max_ns) == (len(raw), raw.min(), raw.max())
        assert found.count_above(limit) == ((raw > limit).sum(), True)
        assert found.negatives == (raw < 0).sum()


@seeded
@given(st.lists(samples, min_size=1, max_size=5), st.integers(-5, 2**41))
def test_too_many_distinct_values_still_give_exact_figures(chunks, limit):
    raw = np.concatenate(chunks)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distribution, "_BITS_KEPT", 3)
        first, rest = Distribution.of(chunks[0]), map(np.array, chunks[1:])
        binned = distribution._binned(first.high_ns, first.counts, rest)
        found = distribution._with_exact_percentiles(binned, map(np.array, chunks))
    for percent in distribution.PERCENTS:
        assert found.percentile_ns(percent) == Distribution.of(raw).percentile_ns(percent)
    assert (found.samples, found.min_ns, found.max_ns) == (len(raw), raw.min(), raw.max())
    certain, is_all = found.count_above(limit)
    assert certain == (raw > limit).sum() if is_all else certain <= (raw > limit).sum()


def test_a_task_that_falls_ever_further_behind_takes_few_bins():
    raw = np.arange(5_000_000) * 977
    found = Distribution.of_chunks(lambda: np.array_split(raw, 20))
    assert len(found.counts) < 2_000_000
    assert (found.percentile_ns(99), found.max_ns) == (raw[4_949_999], raw[-1])


def test_pooling_leaves_its_parts_alone():
    first = Distribution.of([1, 2])
    pool([first, Distribution.of([1, 2])])
    assert list(first.counts) == [1, 1]


def test_the_rank_is_exact_where_floats_would_round_up():
    assert Distribution.of(range(1, 1001)).percentile_ns(99.9) == 999


def test_one_parts_overflows_hide_anothers_higher_bins():
    narrow = replace(Distribution.of([1] * 5), samples=10, overflows=5, overflow_from_ns=10, max_ns=900)
    both = pool([narrow, Distribution.of([20] * 10)])
    assert (both.samples, both.max_ns, both.percentile_ns(25)) == (20, 900, 1)
    assert both.percentile_ns(50) is None
    assert both.percentile_at_least_ns(50) == 10


def test_a_pool_with_an_unknown_maximum_keeps_the_known_one_as_its_floor():
    known = replace(Distribution.unknown(), samples=3, max_ns=700)
    both = pool([known, replace(Distribution.of([5]), max_ns=None)])
    assert (both.max_ns, both.max_at_least_ns) == (None, 700)


def test_a_wide_bin_gives_its_upper_end_but_never_more_than_the_maximum():
    bins = replace(Distribution.of_bins([0, 100], [99, 199], [1, 1]), max_ns=150)
    assert (bins.percentile_ns(50), bins.percentile_ns(99)) == (99, 150)
    assert bins.count_above(50) == (1, False)


@pytest.mark.parametrize(
    ("text", "ns"),
    [
        ("100ms", 10**8),
        ("250us", 250_000),
        ("250 µs", 250_000),
        ("0.1s", 10**8),
        ("24h", 864 * 10**11),
        ("10m", 6 * 10**11),
    ],
)
def test_durations(text, ns):
    assert parse_duration(text) == ns


@pytest.mark.parametrize("text", ["", "5", "ms", "-1ms", "0s", "1,5ms", "1e3ms", "5 parsecs", "99999999999h"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(WcrtError):
        parse_duration(text)


@pytest.mark.parametrize(
    ("ns", "text"),
    [(999, "999 ns"), (35_549_000, "35.5 ms"), (999_700, "1 ms"), (-2500, "-2.5 µs"), (6 * 10**11, "10 min")],
)
def test_formatting(ns, text):
    assert format_duration(ns) == text
