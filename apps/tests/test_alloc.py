import itertools
import mmap
import os
import resource
import subprocess
from pathlib import Path

import pytest

from wcrt.readers import read

MB = 1 << 20
NODE_BYTES = 8
STRAY_PAGES = 12
"""malloc's own code and data, which a process's first call faults in."""


@pytest.fixture
def alloc(run_app, tmp_path):
    """Runs alloc, and returns the rows of its runs and the lines of its file."""

    def run(*args, name="run"):
        done = run_app("alloc", *args, "--file", f"{name}.txt", "--out", name)
        assert done.returncode == 0, done.stderr
        lines = (tmp_path / f"{name}.txt").read_text().splitlines()
        return read(tmp_path / name).jobs.rows(), [tuple(map(int, line.split())) for line in lines]

    return run


def splitmix64(state):
    for step in itertools.count(1):
        z = (state + step * 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            z = (z ^ z >> shift) * factor % 2**64
        yield z ^ z >> 31


def expected_lines(seed, runs, least, most):
    """The size and the walk that the seed decides, worked out with no linked list."""
    numbers = splitmix64(seed)
    for number in range(runs):
        size = least + next(numbers) % (most - least + 1)
        order, picks = list(range(size // NODE_BYTES)), splitmix64(next(numbers))
        for at in range(len(order) - 1, 0, -1):
            other = next(picks) % (at + 1)
            order[at], order[other] = order[other], order[at]
        yield number, size, len(order), sum(step * node for step, node in enumerate(order, 1)) % 2**64


@pytest.mark.parametrize("io", ["sync", "uring"])
@pytest.mark.parametrize("process", ["fresh", "long-lived"])
def test_the_walk_visits_every_node_in_the_shuffled_order(alloc, process, io):
    rows, lines = alloc("--runs", 6, "--seed", 7, "--max-size", "32K", "--process", process, "--io", io)
    assert lines == list(expected_lines(7, 6, 40, 32 * 1024))
    assert rows["bytes"].to_list() == [size for _, size, _, _ in lines]
    assert rows["process"].n_unique() == (6 if process == "fresh" else 1)
    phases = [name for name in rows.columns[2:] if name.endswith("_ns")]
    assert (rows.select(phases).sum_horizontal() == rows["duration_ns"]).all()
    assert rows.select(phases).min_horizontal().min() >= 0


def test_a_list_of_one_node(alloc):
    assert alloc("--runs", 1, "--size", NODE_BYTES)[1] == [(0, NODE_BYTES, 1, 0)]


def test_a_fresh_process_faults_in_the_pages_that_it_touches(alloc):
    stress, _ = alloc("--runs", 5, name="stress")
    anatomy, _ = alloc("--anatomy", name="anatomy")
    assert anatomy.select("bytes", "touched").rows() == [(1024, 1024), (MB, MB), (MB, 0)]
    for rows in (stress, anatomy):
        assert (rows["pages"] - rows["touched"] // mmap.PAGESIZE).is_between(0, STRAY_PAGES).all()


def test_a_long_lived_process_comes_to_reuse_its_pages(alloc):
    """The first free raises the mmap threshold, so the second block comes from the heap and stays."""
    rows, _ = alloc("--runs", 4, "--size", "1M", "--process", "long-lived")
    assert rows["pages"][0] >= MB // mmap.PAGESIZE
    assert rows["pages"][2:].max() <= STRAY_PAGES


@pytest.mark.parametrize("process", ["fresh", "long-lived"])
def test_locked_and_prefaulted_memory_takes_no_fault(alloc, needs_rt, process):
    rows, _ = alloc("--runs", 5, "--max-size", "1M", "--memory", "locked", "--process", process)
    assert rows["pages"].to_list() == [0] * 5


def test_memory_stays_unlocked_under_a_real_time_policy(alloc, needs_rt, tmp_path):
    alloc("--runs", 1, "--size", 40, "--priority", 5)
    run = read(tmp_path / "run")
    assert (run.threads("task")[0].policy, run.manifest.memory_locked) == ("fifo", False)


def test_a_fresh_process_is_loaded_under_the_real_time_policy(run_app, needs_rt, tmp_path):
    if os.geteuid():
        pytest.skip("only root can hand a priority down")
    source = Path(__file__).with_name("policy_at_load.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", tmp_path / "policy.so"], check=True)
    done = run_app("alloc", "--runs", 2, "--size", 40, "--priority", 5, env={"LD_PRELOAD": "./policy.so"})
    assert done.stderr.split()[1:] == [str(os.SCHED_FIFO)] * 2


@pytest.mark.parametrize("process", ["fresh", "long-lived"])
def test_a_refused_malloc_fails_the_run_and_says_why(run_app, tmp_path, process):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (300 * MB, 300 * MB))

    done = run_app("alloc", "--size", "400M", "--process", process, "--out", "run", preexec_fn=limit)
    run = read(tmp_path / "run")
    assert done.returncode == 2
    assert "cannot allocate 400M" in done.stderr
    assert run.cut_short
    assert run.jobs.rows("status", "bytes").rows() == [(1, 400 * MB)]


@pytest.mark.parametrize("io", ["sync", "uring"])
@pytest.mark.parametrize("workload", ["alloc --size 40", "pi"])
def test_a_failed_write_ends_the_run_and_says_why(run_app, tmp_path, workload, io):
    done = run_app(*workload.split(), "--runs", 3, "--io", io, "--file", "/dev/full", "--out", "run")
    assert done.returncode == 2
    assert "/dev/full: No space left on device" in done.stderr
    assert not (tmp_path / "run").exists() or read(tmp_path / "run").cut_short


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--size 100000G", "of memory available"),
        ("--max-size 100000G", "of memory available"),
        ("--size 0", "--size cannot be '0'"),
        ("--min-size 8M", "is over --max-size"),
        ("--size 1M --max-size 2M", "give it alone"),
        ("--anatomy --size 1M", "its own three sizes"),
        ("--anatomy --process long-lived", "still empty"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(run_app, tmp_path, flags, error):
    done = run_app("alloc", *flags.split())
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert error in done.stderr
