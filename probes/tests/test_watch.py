"""probes/watch.sh on this machine, tracing only the program. How near its times are is the board's test."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import paced
import polars as pl
import programs
import pytest

from wcrt.model.errors import WcrtError
from wcrt.stats import validity
from wcrt.stats.verdict import Result, judge

WATCH = Path(__file__).parents[1] / "watch.sh"
OWN = ["--scope=process", "--governor=keep", "--out=run"]
PYTHON = "/usr/bin/python3"


@pytest.fixture(scope="module")
def subject(needs_perf, tmp_path_factory):
    return programs.build("gcc", "paced.c", tmp_path_factory.mktemp("paced") / "paced", "-s")


@pytest.fixture
def watch(needs_perf, run_probe, tmp_path):
    def run(*words, status=0):
        done = run_probe("watch", *OWN, "--probes=none", *words)
        assert done.returncode == status, done.stderr
        return paced.tasks_of(tmp_path / "run") if not status else {}, done.stdout + done.stderr

    return run


def kinds_of(task):
    return {finding.kind: finding for finding in validity.findings(task)}


def test_a_timers_job_starts_when_it_was_due_and_a_stall_stays_long(watch, subject):
    kinds = ["absolute", "skipping", "timerfd", "epoll", "signal"]
    tasks, said = watch("--", subject, 60, 9000, *kinds)
    own = paced.own_jobs(said)
    for kind in kinds:
        rows, jobs = tasks[kind].jobs.rows(), tasks[kind].jobs
        assert (jobs.period_ns, jobs.deadline_ns) == (2_000_000, 2_000_000)
        assert set(rows["start_ns"]) <= set(own[kind]["release"])
        assert paced.agreement(tasks[kind], own[kind], 0).uncovered == 0
        assert rows["duration_ns"].max() > 9_000_000
    assert tasks["absolute"].jobs.distribution.proven_ns is None
    assert tasks["skipping"].jobs.distribution.proven_ns is not None
    assert judge([tasks["absolute"]], 2_000_000).result is Result.MISSED


def test_queued_work_is_a_bound_and_proves_no_miss(watch, subject):
    tasks, said = watch("--", subject, 60, 900_000, "semaphore")
    assert tasks["feeder"].jobs.period_ns == 2_000_000
    stretch = tasks["semaphore"]
    assert (stretch.jobs.period_ns, stretch.jobs.deadline_ns) == (None, None)
    assert "Event-driven, by feeder" in kinds_of(stretch)["jobs"].message
    assert "--chain feeder,semaphore" in said
    assert stretch.account.unended_ns > 900_000_000  # it found all its later work queued
    assert any("had not ended" in one for one in judge([stretch], 800_000_000).obstacles)


def test_threads_of_one_name_are_told_apart_by_their_periods(watch):
    script = """
import select, threading, time
def loop(period):
    with open("/proc/thread-self/comm", "w") as name:
        name.write("loop")
    for _ in range(5):  # other waits must not make its survey look complete
        select.poll().poll(1)
    for _ in range(12):
        time.sleep(period)
for period in (0.2, 0.05, 0.2):
    threading.Thread(target=loop, args=(period,)).start()
"""
    wishes = [
        "--wait=loop=clock_nanosleep:absolute",
        "--period=loop#1=200ms",
        "--deadline=loop=3s",
        "--deadline=loop#2=2s",
    ]
    tasks, _ = watch(*wishes, "--", "sh", "-c", f"{PYTHON} -c '{script}'; true")
    assert tasks["loop#1"].jobs.period_ns == 200_000_000
    assert [tasks[f"loop#{n}"].deadline_ns for n in (1, 2)] == [3_000_000_000, 2_000_000_000]
    assert [len(tasks[f"loop#{n}"].threads("task")) for n in (1, 2)] == [2, 1]


def test_the_user_can_choose_the_wait(watch):
    script = "import select, time\nfor _ in range(10): time.sleep(0.03); select.poll().poll(1)"
    tasks, _ = watch(
        "--wait=python3=poll" if os.uname().machine == "x86_64" else "--wait=ppoll",
        "--",
        PYTHON,
        "-c",
        script,
    )
    assert "poll)" in tasks["python3"].account.found
    assert tasks["python3"].jobs.distribution.min_ns > 30_000_000


def test_a_polling_loop_is_sent_to_the_library(watch, tmp_path):
    _, said = watch("--duration=1s", "--", PYTHON, "-c", "while True: pass", status=2)
    assert "wcrt.h" in said
    with pytest.raises(WcrtError, match="no thread showed any jobs"):
        paced.tasks_of(tmp_path / "run")


def test_a_hang_is_the_worst_case(watch):
    script = "import signal, time\nfor _ in range(10): time.sleep(0.01)\nsignal.pause()"
    tasks, _ = watch("--duration=3s", "--deadline=500ms", "--", PYTHON, "-c", script)
    assert tasks["python3"].jobs.rows().filter(pl.col("status") == 1)["duration_ns"].item() > 500_000_000


def test_a_name_that_no_thread_has_makes_the_run_invalid(watch, subject):
    tasks, _ = watch("--deadline=absolut=1ms", "--chain=absolute,none", "--", subject, 10, 100, "absolute")
    (flaw,) = validity.invalidating(tasks["absolute"])
    assert "absolut=1ms names no thread" in flaw.message
    assert "no thread named none" in flaw.message


@pytest.mark.parametrize(
    ("word", "cure"),
    [
        ("--deadline=a=1", "with its unit"),
        ("--period=fast", "with its unit"),
        ("--wait=fsync", "read:3"),
        ("--chain=alone", "2 to 7 threads"),
        ("--chain=a,,b", "2 to 7 threads"),
        ("--chain=a,b=soon", "with its unit"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(watch, tmp_path, word, cure):
    assert cure in watch(word, "--", "true", status=2)[1]
    assert not (tmp_path / "run").exists()


def test_a_running_process_is_left_alone_and_lost_events_are_counted(subject, probe_env, tmp_path):
    program = subprocess.Popen([subject, "100000", "10", "absolute"], env={"PERIOD_US": "500"})
    try:
        words = [WATCH, *OWN, "--probes=none", "--buffer=16K", f"--pid={program.pid}"]
        script = subprocess.Popen(words, cwd=tmp_path, env=probe_env)
        while not (tmp_path / "run/run.json").exists():
            assert script.poll() is None
            time.sleep(0.05)
        instance = Path(probe_env["WCRT_STATE"], "work/traced").read_text().split()[1]
        for number in (signal.SIGSTOP, signal.SIGCONT):
            time.sleep(0.5)
            os.kill(int(instance.removeprefix("wcrt_")), number)
        time.sleep(0.5)
        script.terminate()
        script.wait()
        assert program.poll() is None
    finally:
        program.kill()
    assert json.loads((tmp_path / "run/end.json").read_text())["watch"]["lost_events"] > 0
    assert "events were lost" in kinds_of(paced.tasks_of(tmp_path / "run")["absolute"])["warning"].message
    assert not Path("/sys/kernel/tracing/instances", instance).exists()


@pytest.mark.parametrize(
    ("body", "sign"),
    [
        ("time.sleep(0.02); select.poll().poll(10)", "waits about as often"),
        ("time.sleep(0.5 if i == 30 else 0.02)", "may hide there"),
        ("time.sleep(0.1 if i < 14 else 0.01)", "did not keep the period"),
        ("time.sleep(0.1) if i < 14 else select.poll().poll(10)", "left this wait"),
    ],
)
def test_a_doubtful_choice_cannot_meet_a_deadline(watch, body, sign):
    tasks, _ = watch("--", PYTHON, "-c", f"import select, time\nfor i in range(40): {body}")
    finding = kinds_of(next(iter(tasks.values())))["unmeasured"]
    assert sign in finding.message
    assert validity.bars_met(finding)
