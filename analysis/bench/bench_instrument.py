"""wcrt's own share of the worst cycles of three demos. Name their folders, or it runs them."""

import sys
import tempfile
from pathlib import Path

from measuring import WCRT, Scorecard, cost_of

from wcrt.diagnosis import can_explain, explain
from wcrt.readers import read_all


def main(demos: list[Path]) -> int:
    card = Scorecard()
    for demo in demos:
        if not demo.exists():
            cost_of(WCRT, "study", "--target", "emulator", "-o", demo)
    runs = [run for run in read_all([demo / "runs" for demo in demos]) if can_explain(run)]
    for name, count in (("The worst cycle", 1), ("The 20 worst cycles", 20)):
        cycles = [cycle for run in runs for cycle in explain(run).cycles[:count]]
        whole_ns = sum(cycle.response_ns for cycle in cycles)
        for part in ("instrument", "unexplained"):
            share = sum(cycle.parts_ns[part] for cycle in cycles) / whole_ns
            card.at_most(f"{name} of each of {len(runs)} traced runs: {part}", 100 * share, 1, "%")
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as folder:
        sys.exit(main([Path(one) for one in sys.argv[1:]] or [Path(folder, name) for name in "abc"]))
