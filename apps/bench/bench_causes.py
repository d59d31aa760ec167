"""Every planted fault, on both kernels and on one and four cores. docs/explain.md has the method."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from board_side import emulated_board

# isort: split
import plantings
from measuring import Scorecard

PLANS = {4: plantings.ACROSS_CPUS, 1: plantings.ONE_CPU}


def measure(work: Path, cpus: int, kernel: str) -> dict[str, tuple[Path, dict[str, int]]]:
    (folder := work / f"{kernel}-{cpus}").mkdir()
    with emulated_board(cpus, kernel) as guest:
        cases = plantings.plant(guest, PLANS[cpus], folder)
    return {f"{kernel}, {plan or 'clean'}": case for plan, case in cases.items()}


def main(work: Path) -> int:
    with ThreadPoolExecutor(2) as pool:
        boards = pool.map(lambda board: measure(work, *board), product(PLANS, ("rt", "stock")))
        cases = {name: case for found in boards for name, case in found.items()}
    mistakes = {}
    for name, case in cases.items():
        print(name, end=": ")
        if wrong := plantings.mistakes(*case):
            mistakes[name] = wrong
            print(f"  WRONG: {'; '.join(wrong)}")
    card = Scorecard()
    card.at_least(f"named rightly, of {len(cases)} cases", 100 - 100 * len(mistakes) / len(cases), 95, "%")
    wrong_causes = sum(one.startswith("gives") for wrong in mistakes.values() for one in wrong)
    card.at_most("wrong causes with over a tenth of a cycle", wrong_causes, 0)
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as folder:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else folder)))
