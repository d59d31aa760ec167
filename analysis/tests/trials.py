"""Seeded trials of the comparison, on distributions whose truth is known."""

from collections import Counter

import numpy as np
import polars as pl
from scipy import signal, special

from wcrt.model.table import Table
from wcrt.stats.comparison import LOOKS, Outcome, compare

US = 1_000
REPEATS = 5


def light(rng, count):
    return rng.normal(100, 5, count)


def whole_microseconds(rng, count):
    return np.floor(8 + rng.exponential(4, count))


def lognormal(rng, count):
    return 50 * rng.lognormal(0, 0.6, count)


def heavy(rng, count):
    """Pareto with index 1.5, which has no variance."""
    return 50 + 20 * rng.pareto(1.5, count)


def _clustered(rng, count, memory):
    """Uniform values that stay high or low for about 1 / (1 - memory) samples."""
    walk = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(count + 1000))
    return special.ndtr(walk[1000:])


def bursty(rng, count):
    return 50 - 20 * np.log(_clustered(rng, count, 0.98))


def bursty_heavy(rng, count):
    return 30 + 20 * _clustered(rng, count, 0.95) ** (-1 / 1.5)


def catching_up(rng, count):
    """A 1 kHz task with stalls of heavy-tailed length, each followed by its late cycles."""
    work = 100 * rng.lognormal(0, 0.2, count)
    stalls = rng.integers(0, count, rng.poisson(count / 2000))
    work[stalls] += 2000 * (1 + rng.pareto(2, len(stalls)))
    excess = np.concatenate([[0], np.cumsum(work - 1000)[:-1]])
    return excess - np.minimum.accumulate(excess) + work


def boots_differ(rng, count):
    return lognormal(rng, count) * rng.lognormal(0, 0.04)


FAMILIES = (light, whole_microseconds, lognormal, heavy, bursty, bursty_heavy, catching_up, boots_differ)


def boots_differ_widely(rng, count):
    return lognormal(rng, count) * rng.lognormal(0, 0.2)


def drifting(rng, count):
    """The level wanders by about 20% in a run, from wherever it had wandered to before."""
    return lognormal(rng, count) * np.exp(
        rng.normal(0, 0.2) + rng.normal(0, 0.2 / count**0.5, count).cumsum()
    )


def bad_boots(rng, count):
    """One boot in five has a mode that makes 2% of the cycles five times as long."""
    return light(rng, count) * np.where((rng.random(count) < 0.02) & (rng.random() < 0.2), 5, 1)


def rare_episodes(rng, count):
    """A slow spell of 2% of the run, which one run in two meets."""
    samples = lognormal(rng, count)
    for start in rng.integers(0, count, rng.poisson(0.7)):
        samples[start : start + count // 50] *= 4
    return samples


UNSTEADY = (boots_differ_widely, drifting, bad_boots, rare_episodes)


def repeats(samples_us):
    frames = (pl.DataFrame({"duration_ns": (np.asarray(one) * US).astype(np.int64)}) for one in samples_us)
    return [
        Table("cycles", "response time", read_rows=lambda names, rows=frame: iter([rows.select(names)]))
        for frame in frames
    ]


def doubled(samples, p99):
    return samples + np.maximum(samples - p99, 0)


def run_trials(family, trials, count, truth_repeats):
    """Counts `false_alarms`, doublings `found`, and intervals that covered: by measure, and `doubled`."""
    rng = np.random.default_rng(FAMILIES.index(family))
    population = np.concatenate([family(rng, count) for _ in range(truth_repeats)])
    worst = np.partition(population, -len(population) // 100)[-len(population) // 100 :]
    p99 = worst.min()
    true_ratio = np.exp(np.log(doubled(worst, p99) / worst).mean())
    tally = Counter(trials=trials)
    for _ in range(trials):
        baseline = repeats(family(rng, count) for _ in range(REPEATS))
        others = [family(rng, count) for _ in range(REPEATS)]
        same = compare(baseline, repeats(others))
        worse = compare(baseline, repeats(doubled(one, p99) for one in others))
        tally["false_alarms"] += same.outcome is not Outcome.CANNOT_TELL
        tally["found"] += worse.outcome is Outcome.WORSE
        for measure, ratio in same.ratios.items():
            tally[measure] += ratio.low <= 1 <= ratio.high
        tally["doubled"] += bool(worse.tail.low <= true_ratio <= worse.tail.high)
    return tally


def calls(family, trials, count, repeat_count, factor=1):
    """How often each outcome is given, when the candidate's samples are `factor` times as long."""
    rng = np.random.default_rng([(*FAMILIES, *UNSTEADY).index(family), repeat_count, factor])

    def side(scale):
        return repeats(scale * family(rng, count) for _ in range(repeat_count))

    return Counter(compare(side(1), side(factor)).outcome for _ in range(trials))


def calls_until_clear(family, trials, count, *, is_doubled):
    """As repeats = "auto" goes on."""
    rng = np.random.default_rng([(*FAMILIES, *UNSTEADY).index(family), is_doubled, 40])
    p99 = np.percentile(family(rng, 100 * count), 99) if is_doubled else np.inf
    outcomes, spent = Counter(), 0
    for _ in range(trials):
        before, after = [], []
        for wanted in LOOKS:
            more = range(wanted - len(before))
            before += repeats(family(rng, count) for _ in more)
            after += repeats(doubled(family(rng, count), p99) for _ in more)
            result = compare(before, after, sequential=True)
            if result.is_clear:
                break
        outcomes[result.outcome] += 1
        spent += wanted
    return outcomes, spent / trials
