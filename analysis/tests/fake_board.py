"""A folder that stands for a board, behind a stand-in for ssh, and `wcrt study` run against it."""

import fcntl
import os
import pty
import shutil
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from wcrt.readers import read_all

HERE = Path(__file__).parent
STUDY = """
repeats = 2
[[workloads]]
script = "netio"
label = "-a 'b' $(touch pwned) <i>é"
probes = "none"
engines = ["sync", "uring"]
options = { period = "1ms", cycles = CYCLES, policy = "other", file = "-f $(touch pwned) 'é'" }
"""
_SWITCH = {
    "wcrt-kernel": """case $1 in
        list) echo stock; echo rt; ls "$BOARD/kernels" ;;
        add) mkdir "$BOARD/kernels/$2"; rm "$3/kernel.tar"; LC_ALL=C ls "$3" >"$BOARD/added" ;;
        remove) rmdir "$BOARD/kernels/$2" ;;
        current) cut -d' ' -f1 "$BOARD/running" ;;
        chosen) echo "wcrt.kernel=$(cat "$BOARD/chosen")" ;;
        next) shift; echo "$*" >"$BOARD/chosen" ;;
        esac""",
    "reboot": 'cp "$BOARD/chosen" "$BOARD/running"; echo again >>"$BOARD/boot_id"',
    "cat": """case ${1:-} in
        */boot_id) set -- "$BOARD/boot_id" ;;
        /proc/cmdline) set -- "$BOARD/running" ;;
        esac; exec /bin/cat "$@" """,
}


class Study:
    def __init__(self, folder, environment):
        self.folder, self.board, self.out = folder, folder / "board", folder / "out"
        self.state = Path(environment["WCRT_STATE"])
        (self.board / "bin").mkdir(parents=True)
        (self.board / "probes").symlink_to(HERE.parents[1] / "probes")
        shutil.copy(HERE / "fake_ssh.sh", folder / "ssh")
        self.environment = environment | {"BOARD": str(self.board), "PATH": f"{folder}:{os.environ['PATH']}"}
        self.processes = []

    def add_switch(self, chosen):
        (self.board / "kernels").mkdir(exist_ok=True)
        for name, text in _SWITCH.items():
            (self.board / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
            (self.board / "bin" / name).chmod(0o755)
        for name in ("chosen", "running", "boot_id"):
            (self.board / name).write_text(f"{chosen}\n")

    def start(self, *flags, cycles=50, target="pi", head="", text=STUDY, **popen):
        (self.folder / "study.toml").write_text(head + text.replace("CYCLES", str(cycles)))
        command = ["wcrt", "study", "study.toml", "--target", target, "-o", self.out, *flags]
        popen = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | popen
        self.processes.append(
            subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, **popen)
        )
        return self.processes[-1]

    def start_in_a_terminal(self, **settings):
        """Also returns the terminal's keyboard."""
        keyboard, terminal = pty.openpty()

        def take_the_terminal():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        process = self.start(stdin=terminal, start_new_session=True, preexec_fn=take_the_terminal, **settings)
        os.close(terminal)
        return process, keyboard

    def finish(self, *flags, **settings):
        process = self.start(*flags, **settings)
        return process.communicate()[0], process.returncode

    def wait_for_samples(self):
        while not any(chunk.stat().st_size for chunk in self.board.glob("runs/*/samples/*/*.csv")):
            assert self.processes[-1].poll() is None, self.processes[-1].communicate()[0]
            time.sleep(0.01)

    def starts(self):
        return (self.board / "commands").read_text().count("--detach")

    def runs(self):
        return read_all([self.out / "runs"])


@pytest.fixture
def study(tmp_path, probe_env):
    study = Study(tmp_path, probe_env)
    yield study
    for process in study.processes:
        process.kill()
    subprocess.run([study.board / "probes/netio.sh", "--stop"], env=probe_env, capture_output=True)
