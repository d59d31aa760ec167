"""Whole studies against the stand-in.

The first study installs wcrt, which is slow, so the later tests start from copies of the disks that it
leaves. WCRT_STAND_IN names a folder in which those outlast the tests.
"""

import fcntl
import json
import os
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import stand_in
from stand_in import HOST, PASSWORD

from wcrt.readers import read_all

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

TOP = Path(__file__).parents[3]
USERS_TRYBOOT = "kernel=mine.img"
STUDY = """
repeats = 1
[tunings.threaded]
cmdline = "threadirqs"
[[workloads]]
script = "netio"
options = { period = "50ms", cycles = 40 }
[[workloads]]
script = "watch"
copy = "controller"
command = ["{copied}/controller", "/tmp/s3cret.log"]
options = { duration = "3s" }
"""
SHORT_STUDY = """
repeats = 1
kernels = ["rt"]
[[workloads]]
script = "netio"
probes = "none"
options = { period = "50ms", cycles = 40 }
"""
# wcrt, saying each command as it sends it.
TELLING = """
import sys
from wcrt.cli import main
from wcrt.targets.connection import Connection
run = Connection.run
Connection.run = lambda self, *words, **rest: (
    print("SENDS", *(word for word in words if len(word) < 80), flush=True) or run(self, *words, **rest)
)
main()
"""
MOMENTS = [
    *("packages.sh download", "wcrt-kernel add", "wcrt-kernel chosen"),
    *("wcrt-kernel next rt", "wcrt-kernel next rt", "wcrt-kernel reboot", "wcrt-kernel next own"),
    *("--detach", "--follow", "--export"),
]
# Logs, runs, what packages and their tools keep, and what any boot rewrites.
MAY_DIFFER = re.compile(
    r"/var/log/|/home/pi/wcrt-runs|/var/lib/dpkg/|/var/lib/apt/extended_states|/etc/ld\.so\.cache"
    r"|/var/cache/(ldconfig|debconf)/|/var/lib/systemd/|/var/tmp/systemd-private-"
)


class Story:
    def __init__(self, pi, before):
        self.pi, self.folder, self.said = pi, pi.folder, ""
        if not before.exists():
            # Without optimising, the emulated compiler takes half as long.
            pi.run(
                f"echo {USERS_TRYBOOT} >/boot/firmware/tryboot.txt; echo CFLAGS=-O0 >>/etc/environment; sync"
            )
            pi.log_out()
            before.write_text(json.dumps([pi.files(), pi.what_booted()]))
        self.before, self.own_boot = json.loads(before.read_text())

    def start(self, command, *flags, study=None):
        if study:
            (self.folder / "study.toml").write_text(study)
            flags = ("study.toml", "--patience=15min", *flags)
        process = subprocess.Popen(
            [
                sys.executable,
                "-c",
                TELLING,
                command,
                "--target",
                HOST,
                "--ssh-config",
                self.pi.config,
                *flags,
            ],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        process.stdin.write(f"{PASSWORD}\n")
        process.stdin.close()
        return process

    def wcrt(self, *words, status=0, study=None):
        with self.start(*words, study=study) as process:
            said = "".join(print(line, end="") or line for line in process.stdout)
        assert process.returncode == status
        self.said += said
        return re.sub("SENDS .*\n", "", said)

    def differing(self):
        paths = {path for path, _ in self.pi.files().items() ^ self.before.items()}
        return sorted(path for path in paths if not MAY_DIFFER.match(path))

    def check_own_boot(self):
        assert "wcrt" not in self.pi.run("cat /proc/cmdline")
        assert not self.pi.boots[-1].is_trial and self.pi.what_booted() == self.own_boot

    def check_handed_back(self):
        self.check_own_boot()
        assert self.pi.run("cat /boot/firmware/tryboot.txt").strip() == USERS_TRYBOOT


@contextmanager
def booted(folder, before):
    pi = stand_in.StandIn(folder)
    try:
        yield Story(pi, before)
    finally:
        pi.close()
        print((folder / "console.log").read_text(errors="replace")[-3000:])


@pytest.fixture(scope="module")
def fresh(boot_board):
    if os.geteuid():
        pytest.skip("only root can make the stand-in")
    return stand_in.build()


@pytest.fixture(scope="module")
def first(fresh, tmp_path_factory):
    """The folder of a guest that has had a whole study, and is switched off."""
    folder = Path(os.environ.get("WCRT_STAND_IN") or tmp_path_factory.mktemp("first"))
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "key").exists():
            stand_in.clone(fresh, folder)
        if not (folder / "said").exists():
            program = ["-O2", "-pthread", "-o", folder / "controller", TOP / "docs/controller.c"]
            subprocess.run(["wcrt", "cc", *program], check=True)
            with booted(folder, folder / "before.json") as story:
                story.wcrt("study", "--yes", "-o", "whole", study=STUDY)
                story.check_handed_back()
                story.said += story.pi.run("journalctl -q -t sudo; sync")
            (folder / "said").write_text(story.said)
    return folder


@pytest.fixture(scope="module")
def story(first, tmp_path_factory):
    with booted(stand_in.clone(first, tmp_path_factory.mktemp("later")), first / "before.json") as story:
        story.pi.run("true")
        yield story


def test_the_doctor_and_a_refusal_change_nothing(fresh, tmp_path):
    with booted(stand_in.clone(fresh, tmp_path), tmp_path / "before.json") as story:
        said = story.wcrt("doctor")
        assert all(word in said for word in ("liburing-dev", "CONFIG_UPROBE_EVENTS", "can try stock and rt"))
        probing = SHORT_STUDY.replace('"none"', '"functions"')
        assert "cannot probe functions" in story.wcrt("study", "--yes", study=probing, status=2)
        said = story.wcrt("study", study=SHORT_STUDY, status=2)
        assert all(word in said for word in ("libssl-dev", "linux-image-rpi-v8-rt", "tryboot.txt", "--yes"))
        assert story.differing() == []


def test_a_study_covers_both_kernels_and_a_watched_program(first):
    runs = read_all([first / "whole/runs"])
    assert {
        (run.manifest.workload, run.study.kernel, "PREEMPT_RT" in run.manifest.host.version) for run in runs
    } == {(workload, kernel, kernel == "rt") for workload in ("netio", "watch") for kernel in ("stock", "rt")}
    for run in runs:
        assert run.jobs.distribution.samples and run.trace and run.probe.scope == "system"
        assert "threadirqs" in run.conditions["kernel command line"]
        assert "# CONFIG_UPROBE_EVENTS is not set" in run.system["before/config"]
        assert run.manifest.host.time == "emulated"
        assert run.manifest.workload == "netio" or run.manifest.options["user"] == "pi"
    said = (first / "said").read_text()
    logged = [line for line in said.splitlines() if "COMMAND=" in line]
    assert logged and "s3cret" not in "".join(logged) and PASSWORD not in said
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in first.glob("whole/**/*") if path.is_file()
    )


@pytest.mark.parametrize("fault", stand_in.FAULTS)
def test_a_trial_kernel_that_fails_leaves_the_users_own(story, fault):
    story.pi.fault = fault
    try:
        said = story.wcrt("study", "--yes", "-o", "faulty", study=SHORT_STUDY, status=2)
    finally:
        story.pi.fault = None
    assert "back on its own kernel" in said
    assert story.pi.boots[-2].is_trial
    story.check_handed_back()


def kill_at(story, moment, delay_s, output):
    """Returns with wcrt dead, having said whether the moment came."""
    with story.start("study", "--yes", "-o", output, study=SHORT_STUDY) as process:
        came = any(line.startswith("SENDS") and re.search(moment, line) for line in process.stdout)
        time.sleep(delay_s)
        process.kill()
    return came


def test_a_kernel_that_hangs_later_is_reset_by_the_watchdog(story):
    assert kill_at(story, "--detach", 0, "hung")
    trials = len(story.pi.boots)
    story.pi.run("echo 0 >/proc/sys/kernel/panic; (sleep 2; echo c >/proc/sysrq-trigger) >/dev/null 2>&1 &")
    while len(story.pi.boots) == trials:
        time.sleep(1)
    story.check_handed_back()


@pytest.mark.parametrize("seed", range(20))
def test_a_kill_at_any_moment_leaves_the_users_own_kernel_booting(story, seed):
    """Odd seeds cut the power at that moment. Even ones kill wcrt, and the user then reboots."""
    moment = MOMENTS[seed // 2]
    if seed // 2 < 2:
        story.pi.run("sh /home/pi/.wcrt/source/board/raspios/wcrt-kernel remove rt")
    assert kill_at(
        story, moment, random.Random(seed).uniform(0, 12 if "add" in moment else 2), f"killed-{seed}"
    )
    if seed % 2:
        story.pi.cut_power()
    else:
        story.pi.reboot()
    story.check_own_boot()


def test_uninstall_leaves_only_logs_runs_and_agreed_packages(story):
    """Even from a trial that a killed study has left, with the user's tryboot.txt set aside."""
    assert kill_at(story, "wcrt-kernel next own", 0, "last")
    said = story.wcrt("uninstall", "--yes")
    story.check_handed_back()
    packages = re.search("apt purge (.*)", said)[1]
    agreed = set(story.pi.run(f"dpkg -L {packages}").splitlines())
    assert [path for path in story.differing() if path not in agreed] == []
    assert story.pi.run("find /home/pi/wcrt-runs ! -user pi") == ""
    assert "nothing" in story.wcrt("uninstall")
