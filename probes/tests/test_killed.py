"""kill -9 at any moment: earlier runs stay whole, this one opens or is absent, the next clears up."""

import contextlib
import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from wcrt.readers import read

NETIO = Path(__file__).parents[1] / "netio.sh"
UPROBES = Path("/sys/kernel/tracing/uprobe_events")
CYCLES = 150


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def proc_file(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def fingerprint(run):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in run.rglob("*") if path.is_file()}


class Lab:
    """A folder to run in, with a spool on another file system, as on a board."""

    def __init__(self, folder, memory, environment):
        self.folder, self.spool, self.environment = folder, memory, environment
        self.state = Path(environment["WCRT_STATE"])
        self.scripts = []

    def start(self, probes, cycles=CYCLES):
        flags = f"--cycles {cycles} --period 1ms --policy other --governor keep --load cpu --load-duty 1"
        self.scripts.append(
            subprocess.Popen(
                [NETIO, *flags.split(), "--probes", probes, "--spool", self.spool],
                cwd=self.folder,
                env=self.environment,
                stdout=subprocess.DEVNULL,
            )
        )
        return self.scripts[-1]

    def run_whole(self, probes):
        began = time.monotonic()
        assert self.start(probes).wait(timeout=120) == 0
        return time.monotonic() - began

    def kill(self, script, victim):
        if script.poll() is not None:
            return
        family = descendants(script.pid)
        # The app counts from when it waits at its gate.
        apps = [pid for pid in family if b"\0--stalls\0" in proc_file(pid, "cmdline")]
        doomed = {"app": apps, "script": [script.pid], "both": [script.pid, *apps]}
        if victim not in doomed:  # all at once: neither side may see the other go
            script.send_signal(signal.SIGSTOP)
        for pid in doomed.get(victim, [*family, script.pid]):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        script.wait(timeout=60)

    def runs(self):
        return sorted((self.folder / "runs").iterdir())

    def leftovers(self):
        ours = f"WCRT_STATE={self.state}\0".encode()
        pids = [entry.name for entry in Path("/proc").iterdir() if entry.name.isdigit()]
        groups = tuple(f":wcrt_{script.pid}/" for script in self.scripts)
        probes = UPROBES.read_text().splitlines() if os.access(UPROBES, os.R_OK) else []
        return [
            *(proc_file(pid, "cmdline") for pid in pids if ours in proc_file(pid, "environ")),
            *(line for line in probes if line[1:].startswith(groups)),
            *(one for script in self.scripts for one in UPROBES.parent.glob(f"instances/wcrt_{script.pid}")),
            *self.spool.iterdir(),
            *self.state.glob("work"),
            *self.folder.glob("wcrt-scratch.*"),
            *(path for junk in (".spool", ".reserve", "*.tmp") for path in self.folder.rglob(junk)),
        ]


@pytest.fixture
def lab(tmp_path, probe_env):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        lab = Lab(tmp_path, Path(memory), probe_env)
        yield lab
        for script in lab.scripts:
            lab.kill(script, "script")


def assert_opens_or_is_absent(folder):
    if not (folder / "run.json").exists():
        assert not list(folder.iterdir())
        return
    run = read(folder)
    if run.ending:
        assert run.jobs.distribution.samples == run.ending.tables["cycles"].rows
    assert run.cut_short or run.jobs.distribution.samples == CYCLES
    for window in run.trace:
        window.read_events()


def kill_at_seeded_moments(lab, probes, victims, seed):
    seconds = lab.run_whole(probes)
    (earlier,) = lab.runs()
    before = fingerprint(earlier)
    chance = random.Random(seed)
    for number, victim in enumerate(victims):
        script = lab.start(probes)
        time.sleep(seconds * (number + chance.random()) / len(victims))
        lab.kill(script, victim)

    lab.run_whole(probes)

    assert lab.leftovers() == []
    assert fingerprint(earlier) == before
    assert not read(lab.runs()[-1]).cut_short
    for folder in lab.runs():
        assert_opens_or_is_absent(folder)


@pytest.mark.parametrize("victim", ["app", "script", "both", "everything"])
def test_a_kill_at_any_moment(lab, victim):
    kill_at_seeded_moments(lab, "none", [victim] * 12, seed=victim)


def test_a_kill_at_any_moment_of_a_traced_run(lab, needs_perf):
    kill_at_seeded_moments(lab, "events", ["everything", "app", "both", "script", "everything"], seed=1)


def test_the_next_run_removes_the_probes_of_a_killed_one(lab, needs_perf):
    script = lab.start("functions", cycles=100_000)
    while not list(lab.state.glob("work/record/perf.data")):
        assert script.poll() is None
        time.sleep(0.05)
    lab.kill(script, "everything")
    assert any("/netio_task " in str(leftover) for leftover in lab.leftovers())
    lab.run_whole("none")
    assert lab.leftovers() == []


@pytest.mark.parametrize("victim", ["app", "script", "both"])
def test_what_was_spooled_outlives_the_kill(lab, victim):
    script = lab.start("none", cycles=100_000)
    spooled = 0
    while spooled < 100:
        assert script.poll() is None
        time.sleep(0.05)
        spooled = sum(chunk.read_text().count("\n") - 1 for chunk in lab.spool.glob("*/cycles/*.csv"))
    lab.kill(script, victim)
    lab.run_whole("none")

    killed = lab.runs()[0]
    assert read(killed).cut_short
    assert read(killed).jobs.distribution.samples >= spooled
    assert json.loads((killed / "probe.json").read_text())["outcome"] != "done"
    assert lab.leftovers() == []


def test_the_first_run_after_a_power_cut_clears_up(lab):
    """What a cut does: every process and all of /dev/shm go, and the next boot has another id."""
    script = lab.start("none", cycles=100_000)
    while not list(lab.folder.glob("runs/*/run.json")):
        assert script.poll() is None
        time.sleep(0.05)
    lab.kill(script, "everything")
    (cut,) = lab.runs()
    for folder in (lab.state, lab.spool, *lab.folder.glob("wcrt-scratch.*")):
        shutil.rmtree(folder)
    lab.spool.mkdir()

    lab.run_whole("none")
    assert (cut / ".reserve").exists(), "a run of this boot may be under way"

    shutil.rmtree(lab.state)
    manifest = cut / "run.json"
    manifest.write_text(manifest.read_text().replace(read(cut).manifest.host.boot_id, "earlier"))
    lab.run_whole("none")
    assert lab.leftovers() == []
    assert read(cut).cut_short
