import numpy as np
import pytest

from wcrt.stats.drift import FEWEST_RUNS, Trend, drift, follows_size


def stress(seed, runs=1000, change=0.0, noise=0.1):
    """Times that grow faster than the size, as they do when a cache fills, with spikes."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(40, 4 << 20, runs)
    times = (300_000 + 5 * sizes + 1e-5 * sizes.astype(float) ** 2) * rng.lognormal(0, noise, runs)
    times[rng.random(runs) < 0.02] *= 20
    return sizes, times * (1 + change) ** np.linspace(0, 1, runs)


@pytest.mark.parametrize("change", [0.15, -0.15, 1.0])
def test_planted_drift_is_found_and_measured(change):
    found = [drift(*stress(seed, change=change)) for seed in range(50)]
    assert all(one.trend is Trend.DRIFTS for one in found)
    assert np.median([one.change for one in found]) == pytest.approx(change, rel=0.1)


def test_without_drift_it_is_steady():
    assert {drift(*stress(seed)).trend for seed in range(200)} == {Trend.STEADY}


@pytest.mark.parametrize("runs", [FEWEST_RUNS, 60, 1000])
def test_the_interval_keeps_its_promise(runs):
    found = [drift(*stress(seed, runs)) for seed in range(300)]
    assert sum(not one.low <= 0 <= one.high for one in found) <= 9


def test_growing_sizes_are_not_drift():
    sizes, times = stress(1)
    order = np.argsort(sizes)
    assert drift(sizes[order], times[order]).trend is Trend.STEADY


def test_one_slow_spell_is_not_drift():
    sizes, times = stress(2)
    times[-80:] *= 3
    assert drift(sizes, times).trend is not Trend.DRIFTS


def test_noise_is_not_taken_for_steadiness():
    assert drift(*stress(3, runs=60, noise=1.0)).trend is Trend.UNCLEAR


def test_one_size_throughout():
    sizes = np.full(120, 1 << 20)
    assert drift(sizes, np.linspace(1e6, 2e6, 120)).trend is Trend.DRIFTS
    assert drift(sizes, np.full(120, 1e6)).trend is Trend.STEADY
    assert follows_size(sizes, np.arange(120)) is None


def test_too_few_runs_give_no_answer():
    assert drift(*stress(4, runs=FEWEST_RUNS - 1)) is None
