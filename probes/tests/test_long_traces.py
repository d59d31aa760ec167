"""The flight recorder keeps the worst stalls of a run that is far longer than its buffer."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from programs import build

from wcrt.diagnosis import explain
from wcrt.readers import read

PROBES = Path(__file__).parents[1]
SMALLEST = {"WCRT_TRACE_BUFFER_KB": "256"}


def stop_for(pid, seconds):
    os.kill(pid, signal.SIGSTOP)
    time.sleep(seconds)
    os.kill(pid, signal.SIGCONT)


def start(command, tmp_path, environment):
    """Returns once cycles are being recorded."""
    script = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
    while not any(chunk.stat().st_size for chunk in tmp_path.glob("run/samples/*/*.csv")):
        assert script.poll() is None
        time.sleep(0.05)
    return script, json.loads((tmp_path / "run/run.json").read_text())["pid"]


@pytest.mark.parametrize("script", ["netio", "attach"])
def test_two_early_stalls_outlive_many_turns_of_the_buffer(needs_perf, probe_env, tmp_path, script):
    flags = ["--period=1ms", "--governor=keep", "--out=run"]
    if script == "netio":
        flags += ["--cycles=5000", "--overrun=skip"]
    else:
        loop = build("c++", "loop.cpp", tmp_path / "loop")
        flags += ["--function=step", "--priority=10", "--", loop, "5000", "skip"]
    running, pid = start([PROBES / f"{script}.sh", *flags], tmp_path, probe_env | SMALLEST)
    stop_for(pid, 0.5)
    time.sleep(0.01)
    stop_for(pid, 0.6)
    assert "Kernel trace: kept" in running.communicate(timeout=120)[0]

    run = read(tmp_path / "run")
    covered_ns = sum(until - since for since, until in run.trace[0].coverage.covered_ns)
    assert covered_ns < run.length_ns / 2
    for cycle in explain(run).cycles[:2]:
        assert cycle.response_ns > 450_000_000
        assert cycle.parts_ns["signal"] > 0.9 * cycle.response_ns


def test_a_stall_that_was_overwritten_first_is_counted_and_unexplained(needs_perf, probe_env, tmp_path):
    flags = ["--period=500us", "--cycles=8000", "--overrun=skip", "--governor=keep", "--out=run"]
    running, pid = start([PROBES / "netio.sh", *flags], tmp_path, probe_env | SMALLEST)
    children = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
    (tracer,) = [int(one) for one in children if Path(f"/proc/{one}/comm").read_text() == "wcrt-trace\n"]
    os.kill(tracer, signal.SIGSTOP)
    stop_for(pid, 0.5)
    while not (tmp_path / "run/end.json").exists():
        time.sleep(0.05)
    os.kill(tracer, signal.SIGCONT)
    output = running.communicate(timeout=120)[0]

    run = read(tmp_path / "run")
    count, found = run.trace[0].coverage.overwritten, explain(run)
    assert count and f"{count} were overwritten first" in output
    assert found.cycles[0].parts_ns["unexplained"] == found.cycles[0].response_ns
    assert any("overwritten" in note for note in found.notes)


def test_a_full_buffer_covers_only_what_it_holds(needs_perf, run_probe, tmp_path):
    flags = ["--trace=all", "--period=500us", "--cycles=6000", "--governor=keep", "--out=run"]
    assert (
        "covers only the start of the run" in run_probe("netio", *flags, WCRT_TRACE_BUFFER_KB="1024").stdout
    )
    run = read(tmp_path / "run")
    until_ns = run.trace[0].coverage.covered_ns[-1][1]
    starts_ns = run.jobs.rows("start_ns")["start_ns"]
    assert starts_ns.min() < until_ns < starts_ns.max()
    assert run.trace[0].read_events()["time_ns"].max() <= until_ns
