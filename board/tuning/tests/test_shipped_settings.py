"""The files that `wcrt tune` hands back: on a guest, and on a folder that stands for Raspberry Pi OS."""

import os
import subprocess
import tarfile

import pytest

from wcrt.model.boot import Boot
from wcrt.study.plan import Job
from wcrt.study.search import settings
from wcrt.targets.board import Script

FLAGS = ("--sysctl=vm.dirty_background_bytes=1048576", "--irq=virtio0-input::33", "--place=sleep=44@0")
STATE = """
cd /proc/sys/vm; cat dirty_background_bytes dirty_background_ratio /sys/devices/virtual/workqueue/cpumask
od -An -tu4 -N4 /dev/cpu_dma_latency
for pid in $(grep -l '^irq/.*virtio0-i' /proc/[0-9]*/comm | cut -d/ -f3)
do chrt -p $pid | sed -n 's/.*priority: //p'; done
"""


@pytest.fixture
def shipped(tmp_path):
    options = {"idle-latency": "0us", "workqueues": "0"}
    job = Job(Boot("rt", ("threadirqs",), 3), "", "", 1, Script("watch"), options, FLAGS, ("sleep",))
    settings.write(tmp_path / "settings", job, [], 4, ["The evidence."])
    return tmp_path / "settings"


@pytest.mark.emulator
def test_they_set_what_a_run_sets_and_undo_it(board, shipped, tmp_path):
    with tarfile.open(tmp_path / "settings.tar", "w") as tar:
        tar.add(shipped, "settings")
    board.run("tar", "-C", "/tmp", "-xf", board.push(tmp_path / "settings.tar"))
    tuning, state = "/tmp/settings/overlay/usr/sbin/wcrt-tuning", ("sh", "-c", STATE)
    before = board.run(*state).split()
    load = f"--load-command=look=({STATE}) >/tmp/new; mv /tmp/new /tmp/during; sleep 99"
    flags = ["--idle-latency=0us", "--workqueues=0", *FLAGS[:2], "--load=look", load]
    board.measure("netio", ["--period=10ms", "--cycles=50", "--probes=none", *flags], tmp_path)
    assert board.run(*state).split() == before

    board.run(tuning, "start")
    assert (
        board.run(*state).split()
        == board.run("cat", "/tmp/during").split()
        == ["1048576", "0", "1", "0", "33"]
    )
    assert "priority: 44" in board.run(tuning, "run", "sh", "-c", "sleep 2 & sleep 1; chrt -p $!")
    board.run(tuning, "stop")
    assert board.run(*state).split() == before


def test_the_undo_leaves_raspberry_pi_os_as_it_was(shipped, tmp_path):
    root, tools = tmp_path / "root", tmp_path / "bin"
    boot = root / "boot/firmware"
    boot.mkdir(parents=True)
    tools.mkdir()
    files = {
        "config.txt": "arm_64bit=1\n[cm4]\n",
        "cmdline.txt": "root=/dev/x threadirqs\n",
        "kernel8_rt.img": "",
    }
    for name, text in files.items():
        (boot / name).write_text(text)
    for tool in ("apt-get", "systemctl", "sync"):
        (tools / tool).symlink_to("/bin/true")
    env = os.environ | {"WCRT_TEST_ROOT": str(root), "PATH": f"{tools}:{os.environ['PATH']}"}
    for _ in range(2):
        subprocess.run([shipped / "install.sh"], env=env, check=True)
    assert (boot / "config.txt").read_text().count("\nkernel=kernel8_rt.img\n") == 1
    assert (boot / "cmdline.txt").read_text().split()[2:] == [
        *("threadirqs", "isolcpus=managed_irq,domain,3", "nohz_full=3", "irqaffinity=0,1,2")
    ]
    subprocess.run([shipped / "undo.sh"], env=env, check=True)
    assert {path.name: path.read_text() for path in root.rglob("*") if path.is_file()} == files
