import math
import os
import signal
import subprocess
import time

import polars as pl
import pytest

from wcrt.builtin.paper import contention
from wcrt.readers import read

ROUNDING = 1e-12


@pytest.fixture
def pi(run_app, tmp_path):
    """Runs pi, and returns its run and the sums in its file."""

    def run(*args, name="run"):
        done = run_app("pi", *args, "--file", f"{name}.txt", "--out", name)
        assert done.returncode == 0, done.stderr
        lines = [line.split() for line in (tmp_path / f"{name}.txt").read_text().splitlines()]
        assert [int(number) for number, _ in lines] == list(range(len(lines)))
        return read(tmp_path / name), [float(value) for _, value in lines]

    return run


def midpoint_rule(terms):
    return math.fsum(4 / (1 + ((k + 0.5) / terms) ** 2) for k in range(terms)) / terms


@pytest.mark.parametrize("io", ["sync", "uring"])
@pytest.mark.parametrize("sharing", ["mutex", "inherit", "slots"])
def test_every_run_writes_pi_within_the_rules_error_bound(pi, sharing, io):
    run, sums = pi("--runs", 5, "--sharing", sharing, "--io", io)
    bound = 8 / (24 * 4000**2)  # max |f''| / 24 n^2
    assert len(sums) == 5
    assert all(abs(value - math.pi) <= bound for value in sums)
    assert sums == pytest.approx([midpoint_rule(4000)] * 5, abs=ROUNDING)
    assert run.tables["threads"].distribution.samples == 20
    assert ("waits" in run.tables) == (sharing != "slots")


@pytest.mark.parametrize(("threads", "terms"), [(3, 4000), (7, 10), (5, 2), (1, 1), (256, 1000)])
def test_terms_that_do_not_divide_are_each_added_once(pi, threads, terms):
    run, sums = pi("--runs", 1, "--threads", threads, "--terms", terms)
    shares = run.tables["threads"].rows("terms")["terms"]
    assert sums == pytest.approx([midpoint_rule(terms)], abs=ROUNDING)
    assert (len(shares), shares.sum()) == (threads, terms)
    assert shares.max() - shares.min() <= 1


def test_the_write_is_inside_the_timed_work(pi):
    run, _ = pi("--runs", 5, "--durable")
    runs, writes = (run.tables[name].rows() for name in ("runs", "writes"))
    assert (runs["gather_ns"] + runs["sum_ns"] + runs["write_ns"] == runs["duration_ns"]).all()
    assert (writes["start_ns"] > runs["start_ns"]).all()
    assert (writes["start_ns"] + writes["duration_ns"] <= runs["start_ns"] + runs["duration_ns"]).all()


def test_by_default_threads_have_normal_priority_and_every_core(pi):
    run, _ = pi("--runs", 1)
    placements = {(thread.policy, thread.cpus) for thread in run.threads("task")}
    assert placements == {("other", run.threads("recorder")[0].cpus)}
    assert not run.manifest.memory_locked


def test_each_thread_gets_its_own_priority(pi, needs_rt):
    run, _ = pi("--runs", 2, "--priorities", "0,10,20")
    granted = {thread.name: (thread.policy, thread.priority) for thread in run.threads("task")}
    assert granted == {"pi": ("fifo", 20), "t0": ("other", 0), "t1": ("fifo", 10), "t2": ("fifo", 20)}


def test_threads_contend_on_several_cores_and_never_on_one(pi, needs_rt):
    """At one real-time priority no thread preempts another, so every wait is between cores."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two cores")
    flags = ("--runs", 10, "--threads", 2, "--terms", 200_000, "--priority", 5)
    several, sums = pi(*flags, name="several")
    one, _ = pi(*flags, "--cpu", cpus[0], name="one")

    waits = contention.waits([several])
    assert waits.count >= 100
    assert 2 < waits.most_overtaken <= 100_000
    assert sums == pytest.approx([midpoint_rule(200_000)] * 10, abs=ROUNDING)
    assert contention.lack_of_contention([several]) is None
    assert one.tables["waits"].distribution.samples == 0
    assert "one core" in contention.lack_of_contention([one])


@pytest.mark.parametrize(("sharing", "inverted"), [("mutex", 10), ("inherit", 0)])
def test_the_inversion_and_its_cure(pi, needs_rt, sharing, inverted):
    run, sums = pi("--runs", 10, "--inversion", "--hog", "1ms", "--sharing", sharing)
    high = next(thread.tid for thread in run.threads("task") if thread.name == "t2")
    assert run.jobs.name == "urgent"
    assert run.tables["waits"].rows("thread")["thread"].to_list() == [high] * 10
    assert contention.inversions(run) == inverted
    assert sums == pytest.approx([midpoint_rule(4000)] * 10, abs=ROUNDING)


def test_no_row_is_lost_when_the_runs_outpace_the_recorder(pi):
    run, _ = pi("--runs", 20_000, "--threads", 1, "--terms", 1, "--cpu", min(os.sched_getaffinity(0)))
    assert {name: totals.lost for name, totals in run.ending.tables.items() if totals.lost} == {}
    assert run.jobs.rows("run")["run"].equals(pl.Series(range(20_000)))


def test_an_interrupted_sum_is_neither_written_nor_timed(bin_dir, tmp_path):
    command = [bin_dir / "pi", "--terms", "1000000000", "--out", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        while not (tmp_path / "run/run.json").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    run = read(tmp_path / "run")
    assert process.returncode == 128 + signal.SIGTERM
    assert run.cut_short
    assert run.jobs.distribution.samples == run.tables["threads"].distribution.samples == 0
    assert (tmp_path / "pi.out").read_text() == ""


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--threads 0", "--threads cannot be '0'"),
        ("--terms 0", "--terms cannot be '0'"),
        ("--runs 0", "--runs cannot be '0'"),
        ("--priorities 1,,2", "give numbers from 0 to 99"),
        ("--priorities 1,2,", "give numbers from 0 to 99"),
        ("--priorities 100", "give numbers from 0 to 99"),
        ("--priorities 1,2 --threads 3", "2 numbers for 3 threads"),
        ("--priorities 1,2 --priority 3", "give one"),
        ("--priorities 1,2 --policy other", "does not fit this --policy"),
        ("--priorities 0,0 --policy fifo", "does not fit this --policy"),
        ("--hog 1ms", "add --inversion"),
        ("--inversion --threads 4", "three threads"),
        ("--inversion --policy other", "needs real-time priorities"),
        ("--inversion --priorities 30,20,10", "three rising priorities"),
        ("--inversion --priority 1", "three rising priorities"),
        ("--inversion --cpu 0-1", "give --cpu just one"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(run_app, tmp_path, flags, error):
    done = run_app("pi", *flags.split())
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert error in done.stderr
