"""With default settings a script harms no program, loses no run and leaks no secret."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from programs import build

from wcrt.model.arguments import digest
from wcrt.readers import read
from wcrt.stats.validity import findings

PROBES = Path(__file__).parents[1]
QUIET = ("--probes", "none", "--governor", "keep", "--out", "run")
NORMAL = ("--policy", "other", "--period", "1ms")


def kinds(run):
    return {finding.kind for finding in findings(read(run))}


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.02)


@pytest.fixture(scope="module")
def ending(tmp_path_factory):
    return build("cc", "ending.c", tmp_path_factory.mktemp("subject") / "ending")


@pytest.fixture
def start(probe_env, tmp_path):
    started = []

    def start(script, *flags):
        command = [PROBES / f"{script}.sh", *map(str, flags)]
        started.append(
            subprocess.Popen(command, cwd=tmp_path, env=probe_env, stdout=subprocess.PIPE, text=True)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()


def test_an_exception_passes_through_a_timed_function(needs_perf, run_probe, tmp_path):
    thrower = build("c++", "thrower.cpp", tmp_path / "thrower", "-g")
    refused = run_probe("attach", *QUIET, "--function", "hand_over", "--", thrower)
    assert refused.returncode == 2 and "--until" in refused.stderr
    done = run_probe("attach", *QUIET, "--function", "step", "--", thrower)
    assert "caught 5" in done.stdout
    assert read(tmp_path / "run").jobs.distribution.samples == 6
    assert "5 calls never returned" in done.stdout


def test_a_slow_shutdown_is_waited_for(needs_perf, run_probe, ending, tmp_path):
    done = run_probe("attach", *QUIET, "--function", "step", "--cycles", 5, "--", ending, "slow", 5)
    assert "Waiting for" in done.stdout and "tidied up" in done.stdout
    assert "inlining" in kinds(tmp_path / "run")  # it was built without -g


def test_only_a_second_interrupt_kills(needs_perf, start, ending, tmp_path):
    script = start("attach", *QUIET, "--function", "step", "--", ending, "deaf", 10**6)
    wait_for((tmp_path / "run/run.json").exists, script)
    wait_for(lambda: list(tmp_path.glob("run/samples/*/*.csv")), script)
    script.terminate()
    assert any("Waiting for" in line for line in script.stdout)
    pid = read(tmp_path / "run").manifest.pid
    assert Path(f"/proc/{pid}/exe").exists()
    script.terminate()
    assert "killed" in script.communicate()[0]
    assert not Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize("keep", [[], ["--keep-args"]])
def test_the_programs_arguments_are_kept_only_when_asked(needs_perf, run_probe, ending, tmp_path, keep):
    words = ["hang", "5", "--password=hünter2"]
    run_probe("attach", *QUIET, "--function", "step", "--cycles", 5, *keep, "--", ending, *words)
    for name in ("run.json", "probe.json"):
        command = json.loads((tmp_path / "run" / name).read_text())["command"]
        assert command[command.index("--") + 1 :] == [str(ending), *(words if keep else [digest(words)])]
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("run/**/*") if path.is_file())
    assert ("hünter2".encode() in stored) == bool(keep)


def test_by_default_events_are_traced_without_the_kernels_addresses(needs_perf, run_probe, tmp_path):
    done = run_probe("alloc", "--runs", 3, "--governor", "keep", "--out", "run")
    assert read(tmp_path / "run").probe.probes == "events", done.stderr
    run_probe("alloc", "--anatomy", "--governor", "keep", "--out", "anatomy")
    text = b"".join(gzip.decompress(path.read_bytes()) for path in tmp_path.glob("*/trace/*.txt.gz")).decode()
    assert "schedule" in text and "kmem:" in text
    assert not re.search(r"ffff[0-9a-f]{12}\b", text.replace("f" * 16, ""))


def test_perf_sleeps_after_a_thread_has_ended(needs_perf, start, probe_env, tmp_path):
    script = "import os, threading\nthreading.Thread(target=input).start()\nwhile True: os.sched_yield(); "
    program = subprocess.Popen(
        ["/usr/bin/python3", "-c", script + "threading.Event().wait(0.1)"], stdin=subprocess.PIPE
    )
    try:
        wait_for(lambda: len(list(Path(f"/proc/{program.pid}/task").iterdir())) == 2, program)
        flags = ["--function=sched_yield", "--until=sem_clockwait", "--probe=getppid", "--governor=keep"]
        attached = start("attach", *flags, "--out=run", "--pid", program.pid)
        wait_for((tmp_path / "run/run.json").exists, attached)
        program.stdin.write(b"\n")
        program.stdin.flush()
        wait_for(lambda: len(list(Path(f"/proc/{program.pid}/task").iterdir())) == 1, program)
        own = f"perf record .*{probe_env['WCRT_STATE']}"
        stat = Path(f"/proc/{int(subprocess.check_output(['pgrep', '-f', own]))}/stat")
        states = [time.sleep(0.01) or stat.read_text().split()[2] for _ in range(100)]
        assert "S" in states  # one that spins is never asleep
        attached.terminate()
        attached.wait()
    finally:
        program.kill()


def test_even_a_short_run_meets_its_load(run_probe, tmp_path):
    run_probe("netio", *QUIET, *NORMAL, "--cycles", 3, "--load", "mixed", "--load-duty", 1)
    assert read(tmp_path / "run").probe.load.worked == ("load" not in kinds(tmp_path / "run"))


def test_a_load_that_rested_throughout_makes_the_run_invalid(run_probe, bin_dir, tmp_path):
    late = f'sleep 3; exec "{bin_dir}/netio" --policy other --cycles 3 --period 1ms --out "$WCRT_ATTACH_OUT"'
    run_probe("attach", *QUIET, "--self-timed", "--load", "net", "--load-duty", 1, "--", "sh", "-c", late)
    assert "load" in kinds(tmp_path / "run")


def test_a_restart_leaves_the_saved_counts_and_the_saves_are_marked(start, tmp_path):
    flags = ("--duration", "1h", "--deadline", "1us", "--save-every", "100ms", "--spool", "summary")
    script = start("netio", *QUIET, *NORMAL, *flags)
    wait_for((tmp_path / "run/saved.json").exists, script)
    left = shutil.copytree(
        tmp_path / "run", tmp_path / "left", ignore=shutil.ignore_patterns(".spool", "*.tmp")
    )
    script.terminate()
    script.wait()
    (figures,) = json.loads(subprocess.check_output(["wcrt", "stats", left, "--json"]))
    assert figures["samples"] == figures["misses"] > 0 and figures["max_us"] > 1
    assert "hung or restarted" in figures["findings"][0]["message"]
    assert not (tmp_path / "run/saved.json").exists()


@pytest.mark.parametrize("spool", [[], ["--spool", "memory"]])
def test_cycles_during_a_save_are_told_apart(run_probe, tmp_path, spool):
    run_probe("netio", *QUIET, *NORMAL, "--cycles", 1500, "--save-every", "100ms", *spool)
    (figures,) = json.loads(subprocess.check_output(["wcrt", "stats", tmp_path / "run", "--json"]))
    saves = figures["saves"]
    assert saves is None if spool else saves["during"]["samples"] + saves["others"]["samples"] == 1500


def test_a_killed_cyclictest_run_outlives_the_next_script(needs_rt, start, run_probe, tmp_path):
    if not shutil.which("cyclictest"):
        pytest.skip("needs rt-tests")
    script = start("cyclictest", "--duration", "1h", "--period", "1ms", "--out", "run")
    wait_for((tmp_path / "run/probe.json").exists, script)
    wait_for((tmp_path / "run/run.json").exists, script)
    os.kill(script.pid, signal.SIGKILL)
    assert run_probe("netio", *QUIET, *NORMAL, "--cycles", 2, "--out", "next").returncode == 0
    assert read(tmp_path / "run").cut_short
