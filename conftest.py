"""Fixtures for the tests of every folder: the built apps, the probe scripts and the emulated board."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

TOP = Path(__file__).parent


@pytest.fixture(scope="session")
def bin_dir():
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "apps"], cwd=TOP, check=True)
    return TOP / "build" / "host"


@pytest.fixture
def run_app(bin_dir, tmp_path):
    def run(name, *args, **popen):
        command = [bin_dir / name, *map(str, args)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, **popen)

    return run


@pytest.fixture
def probe_env(bin_dir):
    """A lock of the test's own, so that it neither waits for nor ends a run of the user's."""
    with tempfile.TemporaryDirectory(prefix="wcrt-test.", dir="/dev/shm") as state:
        yield {**os.environ, "WCRT_STATE": state, "WCRT_BIN": str(bin_dir)}


@pytest.fixture
def run_probe(probe_env, tmp_path):
    def run(script, *args, **env):
        command = [TOP / "probes" / f"{script.removesuffix('.sh')}.sh", *map(str, args)]
        return subprocess.run(
            command, cwd=tmp_path, env=probe_env | env, capture_output=True, text=True, timeout=300
        )

    return run


@pytest.fixture(scope="session")
def needs_rt(bin_dir):
    if subprocess.run([bin_dir / "netio", "--dry-run"], capture_output=True).returncode:
        pytest.skip("SCHED_FIFO is refused: run as root")


@pytest.fixture(scope="session")
def needs_perf(needs_rt):
    if (
        os.geteuid()
        or not shutil.which("perf")
        or subprocess.run(["perf", "probe", "--list"], capture_output=True).returncode
    ):
        pytest.skip("needs root and a perf that can set probes")


class EmulatedBoard:
    def __init__(self, guest, board, on_line=print):
        self.guest, self.board, self._on_line = guest, board, on_line
        self.run, self.push = board.run, board.push
        self._names = (f"test-{number}" for number in itertools.count(1))

    def boot(self, kernel):
        from wcrt.model.boot import Boot

        self.board.boot(Boot(kernel))

    def hide_probes(self, *event_systems):
        """Until the next boot, its tracing is as poor as Raspberry Pi OS's."""
        self.run("sh", self.push(TOP / "board/emulator/tests/planted/hide-probes.sh"), *event_systems)

    def measure(self, script, flags, into):
        """Runs a probe script, and returns the run's folder under `into`."""
        from wcrt.targets.board import Outcome

        name = next(self._names)
        self.board.start(f"probes/{script}.sh", name, [str(flag) for flag in flags])
        outcome, why = self.board.follow(script, name, self._on_line)
        assert outcome is Outcome.DONE, why
        self.board.fetch(script, name, into / name)
        return into / name


@contextlib.contextmanager
def emulated_board(cpus=1, kernel="rt", on_line=print):
    from wcrt.model.boot import Boot
    from wcrt.targets.kinds import Emulated

    with Emulated(cpus, print).open_guest(Boot(kernel)) as (guest, board):
        yield EmulatedBoard(guest, board, on_line)


@pytest.fixture(scope="session")
def boot_board():
    if not shutil.which("qemu-system-aarch64"):
        pytest.skip("needs qemu-system-arm")
    return emulated_board


@pytest.fixture(scope="module")
def board(boot_board):
    """The emulated board, on PREEMPT_RT. Even an idle guest takes a core, so it ends with the module."""
    with boot_board() as guest:
        yield guest
