"""attach.sh, on programs that know nothing of wcrt."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from programs import SUBJECTS, build, estimated_cycles, own_cycles

from wcrt.readers import read

ATTACH = Path(__file__).parents[1] / "attach.sh"
MS = 1_000_000
RING_HITS = (4 << 20) // 48

pytestmark = pytest.mark.usefixtures("needs_perf")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder's name has a space, which tracefs cannot take in a path."""
    folder = tmp_path_factory.mktemp("programs") / "a $(folder)"
    folder.mkdir()
    linked = ["-L", folder, "-lfilter", "-Wl,-rpath,$ORIGIN"]
    build("cc", "filter.c", folder / "libfilter.so", "-shared", "-fPIC", "-s")
    build("cc", "plain.c", folder / "plain", "-g", *linked)
    build("cc", "plain.c", folder / "fixed", "-no-pie", *linked)
    build("cc", "plain.c", folder / "stripped", "-s", *linked)
    build("cc", "plain.c", folder / "copies", "-g", SUBJECTS / "copies.c", *linked)
    build("cc", "ending.c", folder / "ending")
    build("c++", "loop.cpp", folder / "loop", "-g")
    return folder


@pytest.fixture
def attach(run_probe, tmp_path, built):
    def run(flags, command="", status=0):
        program, *words = command.split() or [None]
        after = ["--", built / program, *words] if program else []
        done = run_probe(
            "attach", "--probes", "none", "--governor", "keep", "--out", "run", *flags.split(), *after
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done, tmp_path / "run"

    return run


@pytest.fixture
def running(built):
    processes = []

    def start(program, *words):
        processes.append(subprocess.Popen([built / program, *words], stdout=subprocess.DEVNULL))
        while "libfilter" not in Path(f"/proc/{processes[-1].pid}/maps").read_text():
            time.sleep(0.01)
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def durations(run):
    return read(run).jobs.rows("duration_ns")["duration_ns"]


def warning(run):
    return read(run).ending.facts.get("warning", "")


@pytest.mark.parametrize(
    ("function", "command"),
    [("update", "plain sleep 7"), ("update", "fixed sleep 7"), ("usleep", "stripped sleep 7")],
)
def test_every_call_is_timed(attach, function, command):
    done, run = attach(f"--function {function}", command)
    assert len(durations(run)) == 7
    assert durations(run).min() >= MS
    assert read(run).jobs.measures == "execution time"
    assert read(run).probe.probe_cost_ns > 0
    assert "Worst execution time" in done.stdout
    assert not warning(run)


def test_a_function_in_a_stripped_library(attach):
    _, run = attach("--function filter_sample", "plain library 5")
    assert len(durations(run)) == 5
    assert read(run).manifest.facts["binary"].endswith("/libfilter.so")


def test_a_script_that_starts_the_program(attach, built):
    script = built / "start.sh"
    script.write_text('#!/bin/sh\n"$(dirname "$0")/plain" library 3\nexit\n')
    script.chmod(0o755)
    assert "--binary" in attach("--function filter_sample", "start.sh", status=2)[0].stderr
    (built.parent / "filter.so").symlink_to(built / "libfilter.so")
    _, run = attach(f"--function filter_sample --binary {built.parent}/filter.so", "start.sh")
    assert len(durations(run)) == 3


def test_threads_that_start_later_are_followed_and_named(attach):
    _, run = attach("--function update", "plain threads 100")
    calls = read(run).jobs.rows("thread")["thread"].value_counts()
    assert calls["count"].to_list() == [100] * 4
    assert {thread.tid for thread in read(run).threads("task")} == set(calls["thread"])


def test_a_recursive_call_is_part_of_the_outermost(attach):
    _, run = attach("--function descend", "plain recurse 5")
    assert len(durations(run)) == 5
    assert durations(run).min() >= 4 * MS
    assert read(run).ending.facts["nested_calls"] == "15"


def test_calls_that_never_return_are_counted(attach):
    done, run = attach("--function attempt", "plain jump 11")
    assert len(durations(run)) == 6
    assert "5 calls never returned" in done.stdout
    assert "5 calls never returned" in read(run).ending.facts["warning"]


@pytest.mark.parametrize(
    ("function", "words"), [("prepare", "also inlined"), ("descend", "partly inlined"), ("update", "pooled")]
)
def test_the_run_keeps_a_doubt_about_the_function(attach, function, words):
    done, run = attach(f"--function {function}", "copies recurse 1")
    assert words in done.stdout
    assert words in warning(run)


def test_a_call_that_hangs_is_the_worst_case(attach):
    _, run = attach("--function update --duration 1500ms", "plain hang 20")
    totals = read(run).ending.tables["calls"]
    assert (totals.rows, totals.failed, totals.misses) == (11, 1, 1)
    assert totals.max_ns == durations(run)[-1]


def test_until_lets_exceptions_through(attach):
    _, run = attach("--function step --until __cxa_begin_catch", "loop 20 throw")
    assert len(durations(run)) == 20


def test_a_last_call_that_never_reaches_until_fails_and_says_why(attach):
    _, run = attach("--function step --until await_release", "ending linger 5")
    assert read(run).ending.tables["calls"].failed == 1
    assert "never reached --until" in warning(run)


@pytest.mark.parametrize("name", ["step", "Loop::step", "_ZN7control4Loop4stepEiRNS_5CycleE"])
def test_ways_to_name_a_method(run_app, built, name):
    assert run_app("wcrt-attach", "--dry-run", "--function", name, "--", built / "loop").returncode == 0


def test_an_overload_is_chosen_by_its_signature(attach):
    _, run = attach("--function tune(int)", "loop 1 catch-up")
    assert read(run).manifest.facts["function"] == "control::Loop::tune(int)"
    assert len(durations(run)) == 1


@pytest.mark.parametrize(
    ("flags", "command", "says"),
    [
        ("--function updte", "plain", ["there is no function updte", "Near names:\n  update\n"]),
        ("--function Loop::stop", "loop", ["no function", "control::Loop::step(int, control::Cycle&)"]),
        ("--function scale", "plain", ["scale was inlined", "Its callers:\n  update\n"]),
        ("--function scale", "fixed", ["there is no function scale", "-g"]),
        ("--function filter_samples", "stripped", ["is stripped", "Near names:\n  filter_sample\n"]),
        ("--function tune", "loop", ["fits several", "tune(int)", "tune(double)"]),
        ("--function strlen", "plain", ["one of several versions"]),
        ("--function update --until update", "plain", ["the function itself"]),
        ("--function update", "absent", ["no such program"]),
        ("--function update --binary /etc/passwd", "plain", ["not a readable executable"]),
        ("--function update", "", ["--pid or, after --"]),
        ("--function update --pid 2147483647", "", ["no program has that id"]),
        ("--function update --pid 2147483647 --cpu 0", "", ["chrt and taskset"]),
        ("", "plain", ["--function"]),
    ],
)
def test_refusals_say_which_and_leave_nothing(attach, flags, command, says):
    done, run = attach(flags, command, status=2)
    for words in says:
        assert words in done.stderr
    assert not run.exists()


@pytest.mark.parametrize("name", ["update", "scale"])
def test_a_damaged_binary_is_read_or_refused(run_app, built, tmp_path, name):
    whole, chance = (built / "plain").read_bytes(), random.Random(name)
    for number in range(60):
        damaged = bytearray(whole[: chance.randrange(len(whole))] if number % 4 == 0 else whole)
        for _ in range(40 if damaged else 0):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        done = run_app(
            "wcrt-attach",
            "--dry-run",
            "--function",
            name,
            "--binary",
            "damaged",
            "--",
            "true",
            errors="replace",
        )
        assert done.returncode == 0 or (done.returncode == 2 and "damaged" in done.stderr), number


def test_a_separate_debug_file_is_used(attach, built):
    subprocess.run(["objcopy", "--only-keep-debug", "plain", "split.debug"], cwd=built, check=True)
    subprocess.run(
        ["objcopy", "-S", "--add-gnu-debuglink=split.debug", "plain", "split"], cwd=built, check=True
    )
    assert len(durations(attach("--function update", "split sleep 3")[1])) == 3


@pytest.mark.parametrize(
    ("function", "command", "reason"),
    [("update", "plain fail 2", "failed with status 7"), ("descend", "plain sleep 2", "no call of descend")],
)
def test_a_run_that_went_wrong_says_so(attach, function, command, reason):
    _, run = attach(f"--function {function}", command, status=2)
    assert reason in read(run).ending.reason


def test_words_after_the_dashes_are_the_programs(attach):
    done, _ = attach("--function update", "plain sleep 1 --load --help --out")
    assert "word --load\nword --help\nword --out\n" in done.stdout


def test_a_started_program_gets_its_place_and_ends_with_the_run(attach):
    _, run = attach("--function update --cycles 30 --priority 7 --cpu 0", "plain sleep 1000000")
    (thread,) = read(run).threads("task")
    assert (thread.policy, thread.priority, thread.cpus) == ("fifo", 7, "0")
    assert len(durations(run)) == 30
    assert not Path(f"/proc/{read(run).manifest.pid}").exists()


@pytest.mark.parametrize(("mode", "limit"), [("hang", ""), ("deaf", "--kill-after 300ms")])
def test_a_program_behind_a_script_gets_time_to_end(attach, built, tmp_path, mode, limit):
    script = built / "wrapper.sh"
    script.write_text(f'#!/bin/sh\n"$(dirname "$0")/ending" {mode} 5\nexit\n')
    script.chmod(0o755)
    (tmp_path / "ending").symlink_to(built / "ending")
    done, run = attach(f"--function step --binary ending --cycles 5 {limit}", "wrapper.sh")
    assert ("tidied up" in done.stdout) == (mode == "hang")
    assert not Path(f"/proc/{read(run).threads('task')[0].tid}/exe").exists()


def test_a_running_process_is_left_running(attach, running, built):
    shutil.copy(built / "plain", built / "replaced")
    process = running("replaced", "threads", "1000000")
    (built / "replaced").unlink()
    _, run = attach(f"--function update --pid {process.pid} --cycles 200 --probes events")
    assert len(durations(run)) - read(run).ending.tables["calls"].failed == 200
    assert read(run).manifest.pid == process.pid
    assert read(run).jobs.rows("start_ns")["start_ns"].min() >= read(run).ending.start_ns
    traced = {tid for window in read(run).trace for tid in window.read_events()["tid"]}
    assert traced >= {thread.tid for thread in read(run).threads("task")}
    assert process.poll() is None


@pytest.fixture
def under_way(probe_env, tmp_path, running):
    """A script that is attached to a running process, the id of its app, and that process."""

    def start(*words, limit=""):
        process = running("plain", *words)
        flags = f"--probes none --governor keep --out run --function update --pid {process.pid} {limit}"
        script = subprocess.Popen([ATTACH, *flags.split()], cwd=tmp_path, env=probe_env)
        while not any(chunk.read_text().count("\n") > 1 for chunk in tmp_path.glob("run/samples/*/*.csv")):
            assert script.poll() is None
            time.sleep(0.02)
        group = Path(probe_env["WCRT_STATE"], "work/traced").read_text().split()[1]
        return script, int(group.removeprefix("wcrt_")), process

    return start


@pytest.mark.parametrize(
    ("victim", "number"), [("script", signal.SIGTERM), ("script", signal.SIGKILL), ("app", signal.SIGKILL)]
)
def test_no_way_of_ending_harms_the_process(under_way, attach, tmp_path, victim, number):
    script, app, process = under_way("sleep", "1000000")
    os.kill(script.pid if victim == "script" else app, number)
    script.wait(timeout=60)
    attach("--function update --out next", "plain sleep 1")
    assert read(tmp_path / "run").cut_short
    assert process.poll() is None
    assert not Path(f"/sys/kernel/tracing/events/wcrt_{app}").exists()


@pytest.mark.parametrize("limit", ["--duration 1h", "--cycles 1000000", ""])
def test_a_running_process_that_dies_is_not_passed_over(under_way, tmp_path, limit):
    script, _, process = under_way("sleep", "1000000", limit=limit)
    process.kill()
    assert script.wait(timeout=60) == (2 if limit else 0)
    assert read(tmp_path / "run").cut_short == bool(limit)
    assert "crashed" in (read(tmp_path / "run").ending.reason if limit else warning(tmp_path / "run"))


def hits(app):
    """The kernel's own count. Both files list the probes in the same order."""
    events = Path("/sys/kernel/tracing/uprobe_events").read_text().splitlines()
    profile = Path("/sys/kernel/tracing/uprobe_profile").read_text().splitlines()
    return sum(
        int(row.split()[-1]) for event, row in zip(events, profile, strict=False) if f"_{app}/" in event
    )


def test_dropped_hits_end_the_run(under_way, tmp_path):
    script, app, process = under_way("flood", "2000000000")
    os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})
    os.kill(app, signal.SIGSTOP)
    overflowing = hits(app) + 2 * RING_HITS
    while hits(app) < overflowing:
        time.sleep(0.1)
    os.kill(app, signal.SIGCONT)
    assert script.wait(timeout=60) == 2
    ending = json.loads((tmp_path / "run/end.json").read_text())
    assert "dropped calls" in ending["reason"]
    assert ending["tables"]["calls"]["failed"] == ending["tables"]["calls"]["lost"] == 0


def test_estimates_lie_on_the_programs_own_grid(attach):
    """However noisy the machine, an estimate is off by no more than a wake-up that really happened."""
    done, run = attach("--function step --period 1ms --priority 10", "loop 600 catch-up 2")
    own, estimated = own_cycles(done.stdout), estimated_cycles(run)
    assert read(run).jobs.measures == "estimated response time"
    assert estimated["thread"].to_list() == own["thread"].to_list()
    assert (estimated["start_ns"] + estimated["wake_ns"] <= own["start"]).all()
    assert (estimated["start_ns"] + estimated["duration_ns"] >= own["end"]).all()
    assert (estimated["start_ns"] >= own["release"]).all()
    assert (estimated["start_ns"] - own["release"]).median() <= (own["start"] - own["release"]).median()
    assert read(run).ending.tables["cycles"].misses >= 2 * 2 * 3


@pytest.mark.parametrize(("period", "habit"), [("1ms", "relative"), ("500us", "catch-up")])
def test_calls_off_the_period_get_no_estimate(attach, period, habit):
    done, run = attach(f"--function step --period {period} --priority 10", f"loop 400 {habit}", status=2)
    assert f"do not keep to a period of {period}" in done.stderr
    assert read(run).cut_short


def test_a_loop_that_hangs_between_calls_misses_its_releases(attach):
    _, run = attach("--function step --period 1ms --priority 10 --duration 1500ms", "ending hang 50")
    totals = read(run).ending.tables["cycles"]
    assert totals.misses >= totals.skipped > 50
    assert totals.rows - totals.skipped == 50
    assert "got no call" in warning(run)


@pytest.mark.parametrize(("flags", "command"), [("", "linger 50"), ("--duration 2s", "hang 1")])
def test_a_silence_that_may_be_no_hang_is_a_doubt(attach, flags, command):
    _, run = attach(f"--function step --period 1ms --priority 10 {flags}", f"ending {command}")
    assert "made no call in the last" in warning(run)
    assert "got no call" not in warning(run)
