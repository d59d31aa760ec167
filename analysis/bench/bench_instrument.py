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
    # The pass with function probes is there to be slowed by them, and no verdict rests on it.
    for name, count, some, is_judged in (
        ("The worst cycle", 1, runs, True),
        ("The 20 worst cycles", 20, [run for run in runs if not run.function_probes], True),
        ("With the probed pass, the 20 worst cycles", 20, runs, False),
    ):
        cycles = [cycle for run in some for cycle in explain(run).cycles[:count]]
        whole_ns = sum(cycle.response_ns for cycle in cycles)
        for part in ("instrument", "unexplained"):
            what = f"{name} of {len(some)} runs: {part}"
            percent = 100 * sum(cycle.parts_ns[part] for cycle in cycles) / whole_ns
            if is_judged:
                card.at_most(what, percent, 1, "%")
            else:
                print(f"{what}: {percent:.2f}%")
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as folder:
        sys.exit(main([Path(one) for one in sys.argv[1:]] or [Path(folder, name) for name in "abc"]))
