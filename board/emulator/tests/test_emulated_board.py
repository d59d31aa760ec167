"""End to end on the emulated board, and the bad days that need a machine of our own."""

import fcntl
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import termios
import zipfile
from pathlib import Path

import pytest

from wcrt.model.boot import Boot
from wcrt.model.errors import WcrtError
from wcrt.readers import read, read_all
from wcrt.stats.figures import misses
from wcrt.stats.validity import invalidating
from wcrt.targets import emulator
from wcrt.targets.board import Outcome
from wcrt.targets.connection import Connection

pytestmark = pytest.mark.emulator

TOP = Path(__file__).parents[3]
STUDY = """
repeats = 1
loads = ["mixed"]

[[workloads]]
script = "netio"
probes = "none"
engines = ["sync", "uring"]
options = { period = "2ms", cycles = 200, load-duty = 40 }
"""


@pytest.fixture(scope="module")
def wcrt_from_a_wheel(tmp_path_factory):
    if not shutil.which("qemu-system-aarch64") or not shutil.which("uv"):
        pytest.skip("needs qemu-system-arm and uv")
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(["uv", "build", "--quiet", "--wheel", "-o", folder, TOP], check=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    (folder / "study.toml").write_text(STUDY)

    def start(out):
        command = [sys.executable, "-c", "from wcrt.cli import main; main()", "study", "study.toml"]
        return subprocess.Popen(
            [*command, "--target", "emulator", "-o", out],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(folder / "site")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def guests_of(pid):
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    return [child for child in children if Path(f"/proc/{child}/comm").read_text().startswith("qemu")]


@pytest.mark.slow
def test_a_study_from_a_wheel_is_interrupted_and_resumed(wcrt_from_a_wheel, tmp_path):
    first = wcrt_from_a_wheel(tmp_path)
    assert any(line.startswith("[1/4") for line in first.stdout)
    guests = guests_of(first.pid)
    first.send_signal(signal.SIGTERM)
    assert first.communicate()[0].endswith("wcrt: interrupted\n")
    assert guests
    assert not any(Path(f"/proc/{pid}").exists() for pid in guests)

    second = wcrt_from_a_wheel(tmp_path)
    output = second.communicate()[0]
    assert second.returncode == 0, output
    assert "of them done" in output
    runs = [run for run in read_all([tmp_path / "runs"]) if not run.cut_short]
    kernels = sorted(
        (run.kernel, "PREEMPT_RT" in run.manifest.host.version, run.manifest.options["io"]) for run in runs
    )
    assert kernels == [
        ("rt", True, "sync"),
        ("rt", True, "uring"),
        ("stock", False, "sync"),
        ("stock", False, "uring"),
    ]
    assert all(run.emulated and run.jobs.distribution.samples == 200 for run in runs)
    assert "emulated time" in output
    assert "Emulated time" in (tmp_path / "report.html").read_text()


def test_function_probes_work_under_busybox(board, tmp_path):
    run = read(
        board.measure(
            "netio", ["--cycles", 20, "--period", "2ms", "--durable", "--probes=functions"], tmp_path
        )
    )
    events = {event for window in run.trace for event in window.read_events()["event"]}
    assert {"sched:sched_switch", "jbd2:jbd2_start_commit", "block:block_rq_issue"} <= events
    assert {one.name for one in run.probe.functions if one.return_ in events} == {
        "netio_task", "send", "recv", "encrypt_now", "fopen", "fprintf",
    }  # fmt: skip
    assert run.probe.event_cost_ns > 500, "counted instructions, so the same on any computer"
    assert "Time is emulated" in (run.path / "log.txt").read_text()
    assert board.run("cat", "/sys/kernel/tracing/uprobe_events") == ""


def test_a_full_disk_keeps_what_was_measured(board, tmp_path):
    board.run("mkdir", "/small")
    board.run("mount", "-t", "tmpfs", "-o", "size=600k", "tmpfs", "/small")
    flags = ["--probes", "none", "--period", "2ms", "--cycles", "500", "--payload", "4K"]
    answer = board.board.connection.run(
        "probes/netio.sh", *flags, "--file", "/small/f", "--out", "/small/run"
    )
    assert answer.status == 2
    (message,) = [line for line in answer.errors.splitlines() if not line.startswith("progress")]
    assert "No space left on device (free some space" in message
    assert "/small/f may grow by" in answer.output
    board.board.fetch("netio", "/small/run", tmp_path / "run")
    run = read(tmp_path / "run")
    assert run.cut_short
    assert run.jobs.distribution.samples == run.ending.tables["cycles"].rows > 10


def test_another_users_script_is_refused(board):
    board.board.start("probes/netio.sh", "theirs", ["--probes=none", "--duration=24h"])
    board.run("mv", "/dev/shm/wcrt-0/lock", "/dev/shm/theirs")
    answer = board.board.connection.run("probes/netio.sh", "--probes=none")
    board.run("mv", "/dev/shm/theirs", "/dev/shm/wcrt-0/lock")
    board.board.stop("netio", "theirs")
    assert (answer.status, "another user's probe script" in answer.errors) == (2, True)


def test_a_refused_io_uring_says_why(board):
    board.run("sysctl", "-w", "kernel.io_uring_disabled=2")
    answer = board.board.connection.run("./netio", "--io", "uring")
    board.run("sysctl", "-w", "kernel.io_uring_disabled=0")
    assert answer.status == 2
    assert "kernel.io_uring_disabled forbids it" in answer.errors


def test_an_interrupts_priority_is_set_and_restored(board, tmp_path):
    def priorities(tasks):
        return {line.split()[2] for line in tasks.splitlines() if "virtio" in line}

    flags = ["--probes", "none", "--cycles", 2, "--period", "2ms", "--irq", "virtio::90"]
    assert priorities(read(board.measure("netio", flags, tmp_path)).system["before/tasks"]) == {"90"}
    assert priorities(
        read(board.measure("netio", ["--probes=none", "--cycles=1"], tmp_path)).system["before/tasks"]
    ) == {"50"}


@pytest.mark.slow
def test_a_runaway_task_is_ended_and_does_not_lock_the_user_out(board):
    """On one PREEMPT_RT core it starves the network's interrupt thread."""
    flags = [
        "--probes=none",
        "--priority=99",
        "--period=10us",
        "--cycles=40000",
        "--spool=summary",
        "--file=/dev/null",
    ]
    board.board.start("probes/netio.sh", "runaway", flags)
    outcome, why = board.board.follow("netio", "runaway", print)
    assert outcome is Outcome.FAILED
    assert "a longer --period" in why
    cycles = json.loads(board.run("cat", "/data/runs/runaway/end.json"))["tables"]["cycles"]
    assert 0 < cycles["misses"] == cycles["rows"] < 40000


def test_the_guard_demotes_a_program_that_polls_and_its_run_is_invalid(board, tmp_path):
    source = Path(__file__).parent / "planted/runaway.c"
    subprocess.run(["aarch64-linux-gnu-gcc", "-Wall", "-Werror", source, "-o", tmp_path / "hog"], check=True)
    hog = board.push(tmp_path / "hog")
    board.run("dmesg", "-c")
    run = read(board.measure("attach", ["--probes=none", "--function=main", "--", hog], tmp_path))
    assert "demoted" in [finding.kind for finding in invalidating(run)]
    assert not run.cut_short
    assert board.run("dmesg").count("wcrt-guard: hog") == 1


def test_an_unknown_or_changed_host_key_is_refused(board, tmp_path):
    settings = board.guest.ssh_config
    known = settings.with_name("known_hosts")
    another = f"{emulator.HOST_ALIAS} {settings.with_name('key.pub').read_text()}"
    # Without these lines OpenSSH is left to its defaults, as for most users.
    kept = [line for line in settings.read_text().splitlines() if not re.search("Control|Strict", line)]
    (tmp_path / "config").write_text("\n".join(kept).replace(str(known), str(tmp_path / "known")))
    connection = Connection.over_ssh(emulator.HOST_ALIAS, tmp_path / "config")
    for keys, on_line in (("", None), (another, None), (another, print)):
        (tmp_path / "known").write_text(keys)
        with pytest.raises(WcrtError, match="host key is unknown or has changed"):
            connection.run("true", on_line=on_line)
    shutil.copy(known, tmp_path / "known")
    assert connection.run("true").status == 0


def test_the_kernel_switch_survives_a_reboot(board):
    board.board.boot(Boot("stock", ("audit=0",)))
    assert "PREEMPT_RT" not in board.run("uname", "-v")
    assert "audit=0" in board.run("cat", "/proc/cmdline")


def test_on_the_tasks_own_medium_only_the_counts_are_saved(board, tmp_path):
    flags = ["--probes=none", "--period=2ms", "--duration=1h", "--deadline=1us", "--save-every=1s"]
    board.board.start("probes/netio.sh", "saving", flags)
    board.run("sh", "-c", "until [ -s /data/runs/saving/saved.json ]; do sleep 0.1; done")
    board.run(
        "sh", "-c", "cp -R /data/runs/saving /data/runs/after-restart; rm /data/runs/after-restart/.spool"
    )
    board.board.stop("netio", "saving")
    board.board.fetch("netio", "after-restart", tmp_path / "run")
    left = read(tmp_path / "run").jobs
    assert left.distribution.lost == left.distribution.samples == misses(left, 1000).count > 400
    assert left.distribution.max_ns > 100_000


@pytest.mark.slow
def test_ctrl_c_in_a_terminal_switches_the_emulator_off():
    keyboard, terminal = pty.openpty()

    def take_the_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    settings = {"stdin": terminal, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(["wcrt", "emulator"], preexec_fn=take_the_terminal, **settings) as process:
        assert any("Ctrl-C switches it off" in line for line in process.stdout)
        os.write(keyboard, b"\x03")
    assert process.returncode == 128 + signal.SIGINT
