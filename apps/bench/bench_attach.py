"""attach.sh's estimates against a 1 kHz C++ loop's own timestamps, on one and four emulated cores."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from board_side import Guest, emulated_board

# isort: split
import programs
from measuring import Scorecard

from wcrt.readers import read

CYCLES = "1000"
PERIOD_US = 1000


def compare(card: Scorecard, guest: Guest, loop: Path, cpus: int, habit: str) -> None:
    flags = ["--function", "Loop::step", "--period", "1ms", "--priority", "80", "--probes", "none"]
    run = guest.measure(
        "attach", [*flags, "--", guest.push(loop), CYCLES, habit, cpus], loop.parent / str(cpus)
    )
    output = (run / "log.txt").read_text()
    own = programs.own_cycles(output)
    errors_us = programs.estimate_errors_ns(run, output) / 1000
    own_ns, estimated_ns = (own["end"] - own["release"]).max(), read(run).jobs.distribution.max_ns
    print(
        f"{cpus} cores and threads, {habit}: errors from {errors_us.min():.1f} to {errors_us.max():.1f} µs, "
        f"worst case {estimated_ns / 1000:.0f} µs, its own {own_ns / 1000:.0f}"
    )
    card.at_most("  The worst case is off by", abs(estimated_ns / own_ns - 1) * 100, 5, "%")
    card.at_most(
        "  99 cycles in 100 are off by no more, of a period, than",
        np.percentile(abs(errors_us), 99) / PERIOD_US * 100,
        5,
        "%",
    )


def main() -> int:
    card = Scorecard()
    with tempfile.TemporaryDirectory() as name:
        loop = programs.build("aarch64-linux-gnu-g++", "loop.cpp", Path(name, "loop"))
        for cpus in (1, 4):
            with emulated_board(cpus) as guest:
                for habit in ("catch-up", "skip"):
                    compare(card, guest, loop, cpus, habit)
    return card.missed


if __name__ == "__main__":
    sys.exit(main())
