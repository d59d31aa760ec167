"""The flight recorder on a kernel like Raspberry Pi OS's, and in a flood."""

import re

import pytest

from wcrt.diagnosis import explain
from wcrt.model.errors import WcrtError
from wcrt.readers import read
from wcrt.targets import qemu

LOADED = ["--load=mixed", "--load-duty=15", "--period=2ms"]


@pytest.mark.emulator
def test_it_needs_no_uprobes_bpf_hist_triggers_or_perf(board, tmp_path):
    board.hide_probes()
    board.board.start("probes/netio.sh", "plain", [*LOADED, "--duration=1h", "--perf=/no/perf"])
    board.run("sh", "-c", "until [ -s /data/runs/plain/run.json ]; do sleep 0.1; done; sleep 0.3")
    triggers = board.run("sh", "-c", "grep -hv '^#' /sys/kernel/tracing/instances/*/events/*/*/trigger")
    files = board.run("sh", "-c", "ls -l /proc/[0-9]*/fd/ 2>&1 || true")
    board.board.stop("netio", "plain")
    assert {line.partition(":")[0] for line in triggers.splitlines()} == {"stacktrace"}
    assert "trace_pipe_raw" in files and "bpf" not in files
    board.board.fetch("netio", "plain", tmp_path / "run")
    assert explain(read(tmp_path / "run")).unexplained_share <= 0.05
    refusal = board.board.connection.run("probes/netio.sh", "--probes=functions")
    assert (refusal.status, "CONFIG_UPROBE_EVENTS" in refusal.errors) == (2, True)


@pytest.mark.emulator
def test_a_flood_leaves_a_small_trace_that_explains_the_worst_cycle(board, tmp_path):
    flood = ["--event=raw_syscalls:sys_enter", "--event=kmem:kmem_cache_alloc", "--event=kmem:kfree"]
    run = read(board.measure("netio", ["--load=mixed", "--period=2ms", "--cycles=100", *flood], tmp_path))
    worst = explain(run).cycles[0]
    assert worst.parts_ns["unexplained"] <= worst.response_ns / 20
    assert sum(path.stat().st_size for path in (run.path / "trace").iterdir()) < 3e6
    assert re.search(r"kept \d+ of the \d+ worst stalls", (run.path / "log.txt").read_text())


def test_too_old_a_qemu_is_named_with_the_cure(tmp_path, monkeypatch):
    for name, script in ((qemu.PROGRAM, "echo QEMU emulator version 7.2.9"), ("sh", "exit 1")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    for variable in ("PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert qemu.command(1, print) == [qemu.PROGRAM]
    with pytest.raises(WcrtError, match=r"QEMU 7\.2 is too old.*install QEMU 8\.1 or later"):
        qemu.command(4, print)
