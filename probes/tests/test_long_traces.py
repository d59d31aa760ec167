"""The trace buffer keeps the worst stalls of a run that is far longer than it."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from wcrt import readers
from wcrt.diagnosis import explain

BUFFER_KB = 256
NETIO = Path(__file__).parents[1] / "netio.sh"


def stop_for_a_while(run):
    while not (run / "samples").exists():
        time.sleep(0.05)
    time.sleep(0.5)
    pid = json.loads((run / "run.json").read_text())["pid"]
    os.kill(pid, signal.SIGSTOP)
    time.sleep(1)
    os.kill(pid, signal.SIGCONT)


def test_the_worst_cycle_outlives_many_turns_of_the_buffer(needs_perf, probe_env, tmp_path):
    run = tmp_path / "run"
    flags = ["--probes", "events", "--period", "1ms", "--cycles", "6000", "--overrun", "skip", "--out", run]
    env = probe_env | {"WCRT_TRACE_BUFFER_KB": str(BUFFER_KB)}
    with subprocess.Popen(
        [NETIO, *flags], cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True
    ) as script:
        stop_for_a_while(run)
        output = script.communicate(timeout=120)[0]
    kept_kb, offered_kb = map(int, re.search(r"kept (\d+) KB of (\d+) KB", output).groups())
    assert kept_kb <= BUFFER_KB < offered_kb / 10

    worst = explain(readers.read(run)).cycles[0]
    assert worst.response_ns > 900_000_000
    assert not any(piece.note == "no trace was kept" for piece in worst.slices)


def test_a_full_buffer_covers_only_what_it_holds(needs_perf, run_probe, tmp_path):
    flags = ["--probes", "events", "--trace", "all", "--period", "500us", "--cycles", "6000", "--out", "run"]
    done = run_probe("netio", *flags, WCRT_TRACE_BUFFER_KB="4096")
    assert "covers only the start of the run" in done.stdout
    run = readers.read(tmp_path / "run")
    ((_, until_ns),) = run.trace[0].coverage.covered_ns
    starts_ns = run.jobs.rows("start_ns")["start_ns"]
    assert starts_ns.min() < until_ns < starts_ns.max()
    assert run.trace[0].read_events()["time_ns"].max() == until_ns


def test_call_chains_get_their_names(run_app, tmp_path):
    (tmp_path / "symbols").write_text(
        "ffff1000 T first\nffff2000 t second\nffff2010 d data\nffff3000 t $x\n"
        "aaaa2000 t late\t[ext4]\naaaa1000 t early\t[ext4]\n"
    )
    frames = "".join(f"\t{at} [unknown]\n" for at in ("ffff2000", "ffff3004", "aaaa1004", "aaaa2004", "10"))
    done = run_app("wcrt-trace", "symbols", "symbols", input=f"x: vec=3 ffff1004 [unknown]\ny: a\n{frames}\n")
    assert done.stdout == "x: vec=3\ny: a\n\t0 first\n\t0 second\n\t0 early\n\t0 late\n\t0 [unknown]\n\n"
