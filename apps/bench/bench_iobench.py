"""iobench's IOPS as a ratio to fio's, for four engines and four patterns, cached and with O_DIRECT.

Both tools get the same file, CPU, depth, batching and starting state of the page cache, and run in turn.
iobench keeps every latency, and a run that lost one is an error. Needs fio and `make apps`.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import ttest_1samp

ROOT = Path(__file__).resolve().parents[2]
FIO_ENGINES = {"sync": "psync", "uring": "io_uring", "libaio": "libaio", "posixaio": "posixaio"}
PATTERNS = ["randread", "read", "randwrite", "write"]
MODES = ["cached", "direct"]
SIZE, BLOCK, DEPTH, BATCH = "128M", "4K", 64, 16
RISK, MOST_ROUNDS = 0.05, 45
CPU = max(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Case:
    mode: str
    engine: str
    pattern: str

    @property
    def target(self) -> float:
        """From the page cache a read is so cheap that the tool's own cost shows."""
        own_cost_shows = self.mode == "cached" and "read" in self.pattern and self.engine != "posixaio"
        return 1.1 if own_cost_shows else 0.95


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed: {done.stderr.strip()}")
    return done.stdout


def iobench_iops(case: Case, file: Path, duration: str) -> float:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as out:
        flags = {"engine": case.engine, "pattern": case.pattern, "size": SIZE, "block": BLOCK}
        flags |= {"depth": str(DEPTH), "batch": str(BATCH), "cpu": str(CPU), "duration": duration}
        command = [str(ROOT / "build/host/iobench"), f"--file={file}", f"--out={out}", "--overwrite"]
        command += [f"--{name}={value}" for name, value in flags.items()]
        output_of([*command, "--direct"] if case.mode == "direct" else command)
        end = json.loads(Path(out, "end.json").read_text())
    if lost := end["tables"]["operations"]["lost"]:
        sys.exit(f"iobench lost {lost} latencies in {case}")
    return float(end["facts"]["iops"])


def fio_iops(case: Case, file: Path, duration: str) -> float:
    """iobench has just left the cache warm or cold. Like iobench, fio starts with no page dirty."""
    with file.open("rb") as opened:
        os.fdatasync(opened.fileno())
    flags = {"name": "peer", "filename": file, "ioengine": FIO_ENGINES[case.engine], "rw": case.pattern}
    flags |= {"size": SIZE, "bs": BLOCK, "cpus_allowed": CPU, "runtime": duration, "time_based": 1}
    flags |= {"direct": int(case.mode == "direct"), "invalidate": 0, "output-format": "json"}
    if case.engine != "sync":
        flags |= {"iodepth": DEPTH, "iodepth_batch_submit": DEPTH}
        flags |= {"iodepth_batch_complete_min": BATCH, "iodepth_batch_complete_max": DEPTH}
    text = output_of(["fio", *(f"--{name}={value}" for name, value in flags.items())])
    job = json.loads(text[text.index("{") :])["jobs"][0]
    return float(job["read"]["iops"] + job["write"]["iops"])


def is_settled(ratios: list[float], target: float) -> bool:
    """Whether the rounds agree that the ratio lies on one side of its target, be it either."""
    return bool(ttest_1samp(np.log(ratios), np.log(target)).pvalue < RISK)


def measure(case: Case, file: Path, rounds: int, duration: str) -> bool:
    pairs: list[tuple[float, float]] = []
    ratios: list[float] = []
    while len(pairs) < rounds or (len(pairs) < MOST_ROUNDS and not is_settled(ratios, case.target)):
        pairs.append((iobench_iops(case, file, duration), fio_iops(case, file, duration)))
        ratios.append(pairs[-1][0] / pairs[-1][1])
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    first, ratio = statistics.median(ratios[:rounds]), statistics.median(ratios)
    passed = ratio >= case.target
    print(
        f"{case.mode:7}{case.engine:9}{case.pattern:10}{first:6.2f}{len(pairs):7}{ours:>10,.0f}"
        f"{theirs:>10,.0f}{ratio:7.2f}{min(ratios):7.2f} to {max(ratios):<5.2f}{case.target:7.2f}"
        f"  {'pass' if passed else 'MISS'}",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--engine", nargs="+", choices=FIO_ENGINES, default=list(FIO_ENGINES))
    parser.add_argument("--pattern", nargs="+", choices=PATTERNS, default=PATTERNS)
    parser.add_argument("--rounds", type=int, default=5, help="at least; more follow while they disagree")
    parser.add_argument("--duration", default="300ms", help="of each run (default %(default)s)")
    parser.add_argument("--dir", type=Path, default=ROOT / "build", help="on the disk to measure")
    arguments = parser.parse_args()
    if not shutil.which("fio") or not (ROOT / "build/host/iobench").exists():
        sys.exit("this needs the package fio, and `make apps`")

    cases = itertools.starmap(Case, itertools.product(arguments.mode, arguments.engine, arguments.pattern))
    print(
        f"{'median IOPS':26}{'first':>6}{'rounds':>7}{'iobench':>10}{'fio':>10}{'ratio':>7}"
        f"{'each round':>15}{'target':>8}"
    )
    with tempfile.TemporaryDirectory(dir=arguments.dir) as folder:
        passes = [measure(case, Path(folder, "data"), arguments.rounds, arguments.duration) for case in cases]
    load = f"Load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} CPUs."
    print(f"{sum(passes)} of {len(passes)} pass. {load}")
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
