"""`wcrt explain` on a million real trace events, against `perf script` printing them. It needs root."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import measuring
import run_builder
from measuring import WCRT, cost_of

from wcrt import readers

TOP = Path(__file__).parents[2]
EVENTS = 1_000_000
EVENTS_PER_CYCLE = 18
ROUNDS = 3
RECORDED = ["sched:sched_switch", "sched:sched_waking", "irq:softirq_entry", "irq:softirq_exit"]
FIELDS = "comm,pid,tid,cpu,time,event,trace,ip,sym"


def record(run: Path, events: int) -> Path:
    """netio's own threads, as a probe script would trace them, but with all of perf's file kept."""
    data = run.with_suffix(".data")
    perf = ["perf", "record", "-q", "-k", "CLOCK_MONOTONIC", "--no-buildid", "-m", "64M", "-o", data]
    perf += ["--switch-events", "--kernel-callchains", f"-e{RECORDED[0]}/call-graph=fp,max-stack=24/"]
    perf += [f"-e{event}" for event in RECORDED[1:]]
    netio = [TOP / "build/host/netio", "--period", "200us", "--cycles", events // EVENTS_PER_CYCLE]
    cost_of(*perf, "--", *netio, "--write", "open", "--file", run.with_suffix(".out"), "--out", run)
    coverage = {"kind": "kernel", "scope": "process", "events": RECORDED, "covered_ns": [[0, 2**61]]}
    run_builder.write_json(run / "trace/000001.json", coverage)
    print_events(data)
    (run / "trace/000001.txt.gz").write_bytes(gzip.compress(data.with_suffix(".txt").read_bytes(), 1))
    return data


def print_events(data: Path) -> float:
    started = time.perf_counter()
    with data.with_suffix(".txt").open("wb") as text:
        script = ["perf", "script", "--ns", "--show-lost-events", "--show-switch-events", "-F", FIELDS]
        subprocess.run([*script, "-i", data], stdout=text, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def parse(run: Path) -> tuple[float, int]:
    started = time.perf_counter()
    events = readers.read(run).trace[0].read_events()
    return time.perf_counter() - started, events.height


def main(work: Path) -> int:
    if os.geteuid() or not shutil.which("perf"):
        print("explain against perf script: skipped, because it needs root and perf")
        return 0
    subprocess.run(["make", "-s", "apps"], cwd=TOP, check=True)
    card, whole, tenth = measuring.Scorecard(), work / "whole", work / "tenth"
    data = record(whole, EVENTS)
    record(tenth, EVENTS // 10)
    # In turn, so that noise falls on all alike.
    rounds = [
        (
            print_events(data),
            *(cost_of(WCRT, "explain", run, "--json").seconds for run in (whole, tenth)),
            parse(whole),
        )
        for _ in range(ROUNDS)
    ]
    printing, explaining, explaining_tenth, (parsing, count) = map(min, zip(*rounds, strict=True))
    print(f"  {count:,}: perf script {printing:.2f} s, explain {explaining:.2f} s, parsing {parsing:.2f} s")
    card.at_most("explain on a million events against perf script", explaining / printing, 2, "×")
    card.at_most("parsing a million events against perf script", parsing / printing, 1, "×")
    card.at_most(
        "explain on a million events against a tenth of them", explaining / explaining_tenth, 12, "×"
    )
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as folder:
        sys.exit(main(Path(folder)))
