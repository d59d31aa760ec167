"""iobench's IOPS as a ratio to fio's, for four engines and four patterns, cached and with O_DIRECT.

Both tools get the same file, CPU, depth, batching and starting state of the page cache, and run in turn.
iobench keeps every latency, and a run that lost one is an error. Needs fio and `make apps`.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median, pstdev
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
FIO_ENGINES = {"sync": "psync", "uring": "io_uring", "libaio": "libaio", "posixaio": "posixaio"}
PATTERNS = ["randread", "read", "randwrite", "write"]
MODES = ["cached", "direct"]
SIZE, BLOCK, DEPTH, BATCH = "128M", "4K", 64, 16
# A shared machine's speed wanders as much over 5 s as over 50 ms, so a longer run is no steadier, but one
# in slices is.
SLICES = 4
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


class Pair(NamedTuple):
    """The IOPS of one slice of each tool."""

    ours: float
    fio: float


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


def median_ratio(runs: Sequence[Sequence[Pair]]) -> float:
    return median(mean(pair.ours for pair in run) / mean(pair.fio for pair in run) for run in runs)


def measure(case: Case, file: Path, rounds: int, slices: int, duration: str) -> bool:
    runs = [
        [Pair(iobench_iops(case, file, duration), fio_iops(case, file, duration)) for _ in range(slices)]
        for _ in range(rounds)
    ]
    pairs = [pair for run in runs for pair in run]
    ours, theirs = (median(side) for side in zip(*pairs, strict=True))
    ratio, unsliced = median_ratio(runs), median_ratio([run[:1] for run in runs])
    noise = pstdev(pair.fio for pair in pairs) / theirs
    passed = ratio >= case.target
    print(
        f"{case.mode:7}{case.engine:9}{case.pattern:10}{ours:>10,.0f}{theirs:>10,.0f}{noise:11.0%}"
        f"{unsliced:14.3f}{ratio:7.3f}{case.target:8.2f}  {'pass' if passed else 'MISS'}",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--engine", nargs="+", choices=FIO_ENGINES, default=list(FIO_ENGINES))
    parser.add_argument("--pattern", nargs="+", choices=PATTERNS, default=PATTERNS)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each tool (default %(default)s)")
    parser.add_argument("--slices", type=int, default=SLICES, help="in a run (default %(default)s)")
    parser.add_argument(
        "--duration", default="1s", help="of a slice; less is unfair to fio (default %(default)s)"
    )
    parser.add_argument("--dir", type=Path, default=ROOT / "build", help="on the disk to measure")
    arguments = parser.parse_args()
    if not shutil.which("fio") or not (ROOT / "build/host/iobench").exists():
        sys.exit("this needs the package fio, and `make apps`")

    cases = itertools.starmap(Case, itertools.product(arguments.mode, arguments.engine, arguments.pattern))
    print(
        f"{'median IOPS':26}{'iobench':>10}{'fio':>10}{'fio varies':>11}{'first slices':>14}"
        f"{'ratio':>7}{'target':>8}"
    )
    with tempfile.TemporaryDirectory(dir=arguments.dir) as folder:
        file = Path(folder, "data")
        passes = [
            measure(case, file, arguments.rounds, arguments.slices, arguments.duration) for case in cases
        ]
    load = f"Load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} CPUs."
    print(f"{sum(passes)} of {len(passes)} pass. {load}")
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
