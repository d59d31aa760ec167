import numpy as np
import pytest
from scipy import stats

from wcrt.builtin.io.welch import holm, welch
from wcrt.stats.rates import Spread


@pytest.mark.parametrize("seed", range(5))
def test_welch_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    old, new = rng.normal(100, 3, 25), rng.normal(103, 12, 9 + seed)
    ours, theirs = welch(old, new), stats.ttest_ind(new, old, equal_var=False)
    assert ours.p == pytest.approx(theirs.pvalue)
    interval = (ours.difference - ours.margin, ours.difference + ours.margin)
    assert interval == pytest.approx(tuple(theirs.confidence_interval()))
    assert ours.ratio == pytest.approx(new.mean() / old.mean())


def test_hedges_g_has_no_bias_in_small_samples():
    rng = np.random.default_rng(1)
    found = [welch(rng.normal(100, 2, 5), rng.normal(104, 2, 5)).hedges_g for _ in range(1500)]
    assert np.mean(found) == pytest.approx(2, abs=0.08)  # uncorrected, it would be 2.2


@pytest.mark.parametrize(("old", "new"), [([], [1, 2]), ([1], [1, 2]), ([3, 3], [4, 4])])
def test_welch_says_nothing_without_spread(old, new):
    assert welch(old, new) is None


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.8]) == [1, 1]


def test_a_ratio_is_judged_only_when_all_repeats_agree():
    ratio = Spread.of([20, 30, None, 40]).over(Spread.of([8, 10]))
    assert (ratio.low, ratio.high) == (2, 5)
    assert [ratio.within(least=least) for least in (2, 3, 6)] == [True, None, False]
    assert [ratio.within(most=most) for most in (1, 3, 5)] == [False, None, True]
    assert Spread.of([10]).within(least=1) is None
