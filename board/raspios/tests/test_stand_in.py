"""Whole studies against the stand-in. The tests are one story, on one guest, and need to run in order."""

import os
import random
import re
import subprocess
import sys
import tempfile
import time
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
    r"|/var/cache/ldconfig/|/var/lib/systemd/|/var/tmp/systemd-private-"
)


class Story:
    def __init__(self, pi, folder):
        self.pi, self.folder, self.said = pi, folder, ""
        pi.run(f"echo {USERS_TRYBOOT} >/boot/firmware/tryboot.txt; sync")
        self.before, self.own_boot = pi.files(), pi.what_booted()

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

    def check_own_boot(self):
        assert "wcrt" not in self.pi.run("cat /proc/cmdline")
        assert not self.pi.boots[-1].is_trial and self.pi.what_booted() == self.own_boot

    def check_handed_back(self):
        self.check_own_boot()
        assert self.pi.run("cat /boot/firmware/tryboot.txt").strip() == USERS_TRYBOOT


@pytest.fixture(scope="module")
def story(boot_board):
    if os.geteuid():
        pytest.skip("only root can make the stand-in")
    with tempfile.TemporaryDirectory(prefix="wcrt-stand-in.") as folder:
        pi = stand_in.StandIn(stand_in.build(), Path(folder))
        try:
            yield Story(pi, Path(folder))
        finally:
            pi.close()
            print((pi.folder / "console.log").read_text(errors="replace")[-5000:])


def test_the_doctor_and_a_refusal_change_nothing(story):
    said = story.wcrt("doctor")
    assert all(word in said for word in ("liburing-dev", "CONFIG_UPROBE_EVENTS", "can try stock and rt"))
    probing = SHORT_STUDY.replace('"none"', '"functions"')
    assert "cannot probe functions" in story.wcrt("study", "--yes", study=probing, status=2)
    said = story.wcrt("study", study=SHORT_STUDY, status=2)
    assert all(word in said for word in ("libssl-dev", "linux-image-rpi-v8-rt", "tryboot.txt", "--yes"))
    after = story.pi.files()
    assert [path for path, _ in after.items() ^ story.before.items() if not MAY_DIFFER.match(path)] == []


def test_a_study_covers_both_kernels_and_a_watched_program(story):
    compile_ = ["wcrt", "cc", "-O2", "-pthread", "-o", story.folder / "controller", TOP / "docs/controller.c"]
    subprocess.run(compile_, check=True)
    story.wcrt("study", "--yes", "-o", "whole", study=STUDY)
    runs = read_all([story.folder / "whole/runs"])
    assert {
        (run.manifest.workload, run.study.kernel, "PREEMPT_RT" in run.manifest.host.version) for run in runs
    } == {(workload, kernel, kernel == "rt") for workload in ("netio", "watch") for kernel in ("stock", "rt")}
    for run in runs:
        assert run.jobs.distribution.samples and run.trace and run.probe.scope == "system"
        assert "threadirqs" in run.conditions["kernel command line"]
        assert "# CONFIG_UPROBE_EVENTS is not set" in run.system["before/config"]
        assert run.manifest.host.time == "emulated"
        assert run.manifest.options.get("user", "pi") == "pi"
    trial = next(boot for boot in reversed(story.pi.boots) if "wcrt/rt" in str(boot.kernel))
    assert all("wcrt/rt" in str(path) for path in (trial.initramfs, trial.tree, *trial.overlays))
    story.check_handed_back()
    logged = story.pi.run(
        "journalctl -q -t sudo | grep -c COMMAND; journalctl -q | grep -cE 's3cret|berry .HOME' || :"
    )
    assert int(logged.split()[0]) > 0 and logged.split()[1] == "0"
    assert PASSWORD not in story.said
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in story.folder.glob("whole/**/*.*") if path.is_file()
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
    story.wcrt("study", "--yes", "-o", "killed-19", study=SHORT_STUDY, status=0)
    story.check_handed_back()
    assert kill_at(story, "wcrt-kernel reboot", 0.5, "last")
    story.pi.run("true")
    said = story.wcrt("uninstall", "--yes")
    story.check_handed_back()
    packages = re.search("apt purge (.*)", said)[1]
    agreed = set(story.pi.run(f"dpkg -L {packages}").splitlines())
    differing = {path for path, _ in story.pi.files().items() ^ story.before.items()}
    assert sorted(path for path in differing - agreed if not MAY_DIFFER.match(path)) == []
    assert story.pi.run("find /home/pi/wcrt-runs ! -user pi") == ""
    assert "nothing" in story.wcrt("uninstall")
