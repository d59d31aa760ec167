import json
import mmap

import pytest

from wcrt.builtin.paper import anatomy
from wcrt.readers import read
from wcrt.stats import functions


@pytest.fixture
def measure(run_probe, tmp_path):
    def run(script, *args):
        done = run_probe(
            script,
            *(() if "--probes" in args else ("--probes", "functions")),
            *args,
            "--file",
            "results",
            "--out",
            "run",
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return read(tmp_path / "run"), done.stdout

    return run


@pytest.mark.parametrize("io", ["sync", "uring"])
def test_pi_probes_every_call_of_the_lock_and_counts_with_perf_stat(measure, needs_perf, tmp_path, io):
    run, said = measure("pi", "--terms", 40, "--io", io)
    calls = dict(functions.calls(run)["function"].value_counts().rows())
    counts = json.loads((run.path / "counts.json").read_text())["events"]
    assert calls == {"pi_task": 10, "pi_lock": 400}
    assert len((tmp_path / "results").read_text().splitlines()) == 10
    # In each run, every thread but the last to arrive sleeps at the barrier.
    assert set(counts) == {"context-switches", "syscalls:sys_enter_futex"}
    assert min(counts.values()) >= 20
    assert f"context-switches: {counts['context-switches']}\n" in said


def test_pi_without_probes_has_all_its_runs_and_no_perf(measure):
    run, _ = measure("pi", "--probes", "none", "--threads", 1, "--terms", 1)
    assert run.jobs.distribution.samples == 1000
    assert not run.trace
    assert not (run.path / "counts.json").exists()


@pytest.mark.parametrize("io", ["sync", "uring"])
def test_the_anatomy_shows_the_system_calls_and_the_pages_that_were_touched(measure, needs_perf, io):
    run, said = measure("alloc", "--anatomy", "--io", io)
    found = anatomy.specimens(run)
    small, touched, untouched = (specimen.during for specimen in found)
    pages = (1 << 20) // mmap.PAGESIZE
    assert small[anatomy.BRK] > 0
    assert [case[anatomy.MMAP] for case in (small, touched, untouched)] == [0, 1, 1]
    assert touched["page-faults"] - untouched["page-faults"] == pytest.approx(pages, abs=4)
    assert touched[anatomy.PAGE_ALLOC] >= pages
    assert untouched[anatomy.PAGE_ALLOC] < pages / 4

    printed = [list(map(int, line.split()[-6:])) for line in said.splitlines() if " start_alloc " in line]
    assert printed == [list(specimen.during.values()) for specimen in found]


def test_an_anatomy_without_probes_says_so_and_prints_no_zeros(measure):
    _, said = measure("alloc", "--anatomy", "--probes", "none")
    assert "No anatomy: it needs --probes functions" in said
    assert "start_alloc" not in said


def test_the_stress_runs_under_probes(measure, needs_perf):
    run, _ = measure("alloc", "--runs", 3, "--max-size", "64K")
    assert functions.calls(run)["function"].to_list() == ["alloc_task"] * 3
