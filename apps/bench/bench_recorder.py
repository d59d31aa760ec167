"""The recorder on this machine: what it adds to a cycle, and what a long run holds in memory."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from board_side import built, numbers_from

# isort: split
from measuring import Scorecard

from wcrt.readers import read


def timestamps(card: Scorecard, folder: Path) -> None:
    rounds = numbers_from(built("timestamps"), folder / "timestamps")
    bare, recorded = (statistics.median(column) for column in zip(*rounds, strict=True))
    ratio = statistics.median(ours / theirs for theirs, ours in rounds)
    card.at_most(f"A timestamp ({recorded:.0f} ns) against clock_gettime ({bare:.0f} ns)", ratio, 2, "×")


def additions(card: Scorecard, folder: Path) -> None:
    for spool in ("memory", "summary"):
        command = [built("watched_cycles"), folder / spool, spool, "periodic"]
        seen = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        card.at_most(f"With --spool {spool}: {', '.join(seen)} in cycles", sum(seen.values()), 0)


def long_run(card: Scorecard, folder: Path, cycles: int) -> float:
    """Returns the bytes that it held, resident and in tmpfs."""
    ((worst_ns, misses, resident, spooled),) = numbers_from(built("long_run"), folder / str(cycles), cycles)
    table = read(folder / str(cycles)).jobs
    assert table.totals
    wrong = [
        table.distribution.samples != cycles,
        table.distribution.max_ns != worst_ns,
        table.totals.misses != misses,
        table.totals.lost != 0,
    ]
    print(f"{cycles:,} cycles: {resident / 1e6:.2f} MB resident, {spooled / 1e6:.2f} MB in tmpfs")
    card.at_most(
        f"Errors in the count, worst case and {misses:,.0f} misses of {cycles:,} cycles", sum(wrong), 0
    )
    return resident + spooled


def main() -> int:
    card = Scorecard()
    with tempfile.TemporaryDirectory() as name:
        timestamps(card, Path(name))
        additions(card, Path(name))
        short, long, day = (long_run(card, Path(name), cycles) for cycles in (10**6, 10**7, 86_400_000))
    card.at_most("Memory, tmpfs included, at 10 million cycles against 1 million", long / short, 1.2, "×")
    card.at_most("The same for a day at 1 kHz, as a share of 1 GB", day / 1e9 * 100, 1, "%")
    return card.missed


if __name__ == "__main__":
    sys.exit(main())
