"""On the emulated PREEMPT_RT board: netio's wake-up against cyclictest's, and what probes add."""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from board_side import Guest, emulated_board

# isort: split
from measuring import Scorecard

from wcrt.model.distribution import Distribution, pool
from wcrt.readers import read

SEEDS = ("1", "2")
SAME = ["--period", "1ms", "--cycles", "1500", "--priority", "80", "--probes", "none", "--load-duty", "15"]
# A cycle that waits for the disk delays the next one, and cyclictest has no such cycles.
NETIO = ["--write", "buffered"]


def percentile_ns(wakeups: Distribution, percent: float) -> float:
    """cyclictest rounds down to a microsecond, so both are read alike, between those bins' edges."""
    counts = np.bincount(wakeups.low_ns // 1000, weights=wakeups.counts)
    below = np.concatenate([[0], np.cumsum(counts)])
    return float(np.interp(below[-1] * percent / 100, below, np.arange(len(below)))) * 1000


def compare_wakeups(card: Scorecard, guest: Guest, folder: Path, load: str) -> None:
    ours, theirs = [], []
    for seed in SEEDS:
        flags = [*SAME, "--load", load, "--load-seed", seed]
        cycles = read(guest.measure("netio", flags + NETIO, folder)).jobs
        ours.append(Distribution.of(cycles.rows("wake_ns")["wake_ns"]))
        theirs.append(read(guest.measure("cyclictest", flags, folder)).jobs.distribution)
    for name, percent in (("median", 50), ("99th percentile", 99)):
        netio, cyclictest = (percentile_ns(pool(runs), percent) for runs in (ours, theirs))
        what = f"Load {load}, {name}: netio {netio / 1000:.1f} µs, cyclictest {cyclictest / 1000:.1f} µs"
        card.at_most(what, netio / cyclictest, 1.1, "×")


def price_probes(card: Scorecard, guest: Guest, folder: Path) -> None:
    def measured(level: str) -> tuple[float, str]:
        run = guest.measure("netio", ["--period", "2ms", "--cycles", "200", "--probes", level], folder)
        return read(run).jobs.distribution.percentile_ns(50) / 1000, (run / "log.txt").read_text()

    bare_us, _ = measured("none")
    for level, kinds in (("events", 1), ("functions", 2)):
        median_us, log = measured(level)
        costs = re.findall(r"cost ([1-9]\d*)ns", log)
        print(f"--probes {level} adds {median_us - bare_us:.1f} µs to a median cycle of {bare_us:.1f} µs")
        card.at_least(f"  Costs that the run printed ({' and '.join(costs)} ns)", len(costs), kinds)


def main() -> int:
    card = Scorecard()
    with tempfile.TemporaryDirectory() as name, emulated_board() as guest:
        for load in ("none", "mixed"):
            compare_wakeups(card, guest, Path(name), load)
        price_probes(card, guest, Path(name))
    return card.missed


if __name__ == "__main__":
    sys.exit(main())
