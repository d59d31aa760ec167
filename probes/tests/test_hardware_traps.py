"""What differs on a real host: its firmware, its idle states, its users, its containers and its libraries."""

import os
import subprocess
from pathlib import Path

import pytest

from wcrt.readers import read
from wcrt.stats import validity

TOP = Path(__file__).parents[2]
SHORT = ["--period=1ms", "--cycles=20", "--probes=none", "--governor=keep", "--out=run"]


def test_the_firmwares_throttling_makes_a_run_invalid(run_probe, tmp_path):
    shim = tmp_path / "firmware.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", shim, TOP / "probes/tests/subjects/firmware.c"], check=True
    )
    assert run_probe("netio", *SHORT, "--policy=other", LD_PRELOAD=str(shim)).returncode == 0
    assert "throttled" in [finding.kind for finding in validity.invalidating(read(tmp_path / "run"))]


@pytest.mark.emulator
def test_the_idle_limit_is_held_and_recorded(board, tmp_path):
    flags = ["--period=1ms", "--cycles=20", "--probes=none"]
    held, plain = (
        read(board.measure("netio", flags + more, tmp_path)) for more in (["--idle-latency=0us"], [])
    )
    assert (held.probe.idle_latency_ns, plain.probe.idle_latency_ns) == (0, None)
    users = tmp_path / "cyclictest.txt"
    users.write_text(
        "# /dev/cpu_dma_latency set to 0us\nT: 0 (1) P:80 I:1000 C: 99 Min: 5 Act: 6 Avg: 7 Max: 9\n"
    )
    limits = [run.conditions["idle latency limit"] for run in (held, read(users), plain)]
    assert limits[0] == limits[1] != limits[2]


def test_the_uring_worker_gets_its_priority_in_a_pid_namespace(needs_rt, bin_dir, tmp_path):
    command = [
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        bin_dir / "netio",
        "--io=uring",
        "--writer-priority=40",
    ]
    subprocess.run([*command, "--period=1ms", "--cycles=20", "--out=run"], cwd=tmp_path, check=True)
    assert [thread.priority for thread in read(tmp_path / "run").threads("io-worker")] == [40]


def test_a_watched_program_runs_as_its_user(needs_perf, run_probe):
    program = ["sh", "-c", 'echo "I am $(id -un) of $HOME"']
    flags = ["--probes=none", "--scope=process", "--governor=keep"]
    assert (
        "I am nobody of /nonexistent" in run_probe("watch", *flags, "--", *program, WCRT_USER="nobody").stdout
    )
    assert "I am root" in run_probe("watch", *flags, "--user=root", "--", *program, WCRT_USER="nobody").stdout
    assert "no user 'x y'" in run_probe("watch", *flags, "--user=x y", "--", *program).stderr


def make(tmp_path, *flags):
    command = ["make", "-n", "-C", TOP / "apps", f"BUILD={tmp_path}/build", *flags]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"MAKEFLAGS": ""})


def test_an_old_liburing_leaves_out_only_what_needs_it(tmp_path):
    (tmp_path / "liburing.h").write_text("struct io_uring;\n")
    done = make(tmp_path, f"CPPFLAGS=-I{tmp_path}")
    assert done.returncode == 0 and "netio is left out: it needs liburing-dev 2.3" in done.stderr
    assert f"-o {tmp_path}/build/wcrt-watch " in done.stdout and "uring" not in done.stdout.replace(
        str(tmp_path), ""
    )


def test_atomics_that_take_a_lock_are_refused(tmp_path):
    done = make(tmp_path, "CPPFLAGS=-U__GCC_ATOMIC_LLONG_LOCK_FREE -D__GCC_ATOMIC_LLONG_LOCK_FREE=1")
    assert done.returncode and "64-bit atomics" in done.stderr
