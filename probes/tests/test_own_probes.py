"""--event and --probe, and the kernel's events from inside a PID namespace."""

import subprocess
from pathlib import Path

import pytest

from wcrt import report
from wcrt.diagnosis import explain
from wcrt.readers import read

FLAGS = ["--cycles=100", "--period=2ms", "--governor=keep", "--out=run"]


def test_an_event_and_a_function_reach_the_figures_and_timelines(needs_perf, run_probe, tmp_path):
    done = run_probe("netio", *FLAGS, "--event=syscalls:sys_enter_sendto", "--probe=encrypt_now")
    assert done.returncode == 0, done.stderr
    run = read(tmp_path / "run")
    assert [mark.name for mark in explain(run).cycles[0].marks].count("encrypt_now") >= 1
    assert "syscalls:sys_enter_sendto" in {mark.name for mark in explain(run).cycles[0].marks}
    report.write([run], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "encrypt_now" in page and "syscalls:sys_enter_sendto" in page


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--event=sched:nothing", "available_events"),
        ("--event=../../trace", "available_events"),
        ("--probe=nothing_like_this", "nothing_like_this"),
        ("--probe=encrypt_now --probes=none", "need a trace"),
    ],
)
def test_what_cannot_be_probed_is_refused(needs_perf, run_probe, tmp_path, flags, message):
    done = run_probe("netio", *FLAGS, *flags.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "run").exists()


def test_a_run_in_a_pid_namespace_is_explained(needs_perf, probe_env, tmp_path):
    command = ["unshare", "--pid", "--fork", "--mount-proc", Path(__file__).parents[1] / "netio.sh", *FLAGS]
    subprocess.run(command, cwd=tmp_path, env=probe_env, check=True)
    for cycle in explain(read(tmp_path / "run")).typical:
        assert cycle.parts_ns["own_cpu"] > 0 == cycle.parts_ns["unexplained"]
    assert explain(read(tmp_path / "run")).typical
