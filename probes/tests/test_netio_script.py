import io
import json
import os
import shutil
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest

from wcrt.readers import read

SCRIPT = Path(__file__).parents[1] / "netio.sh"
PLAIN = ("--probes", "none", "--policy", "other", "--period", "1ms")


def processes_with(state):
    """Whatever a script starts inherits its environment."""
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"WCRT_STATE={state}\0".encode() in environ.read_bytes():
                found.append(environ.with_name("cmdline").read_text())
        except OSError:
            continue
    return found


def assert_nothing_left(probe_env, tmp_path, pid=None):
    assert processes_with(probe_env["WCRT_STATE"]) == []
    assert list(tmp_path.glob("wcrt-scratch.*")) == []
    if pid:
        assert not Path(f"/sys/kernel/tracing/instances/wcrt_{pid}").exists()
        assert f"wcrt_{pid}/" not in Path("/sys/kernel/tracing/uprobe_events").read_text()


def start(probe_env, tmp_path, *flags):
    """Returns once the workload has measured something."""
    process = subprocess.Popen(
        [SCRIPT, "--out", "run", "--cycles", "4000", *flags],
        cwd=tmp_path,
        env=probe_env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        # A test run in the background inherits these as ignored, and a shell cannot trap those.
        preexec_fn=lambda: [signal.signal(one, signal.SIG_DFL) for one in (signal.SIGINT, signal.SIGHUP)],
    )
    assert process.stderr.readline().startswith("progress:")
    return process


def complaints(errors):
    return [line for line in errors.splitlines() if not line.startswith("progress:")]


def test_each_cycles_probe_events_lie_within_its_span(needs_perf, run_probe, tmp_path):
    line = next(
        one.split()[0]
        for one in run_probe("netio", "--list-lines").stdout.splitlines()
        if "link_receive" in one
    )
    done = run_probe(
        "netio", "--cycles", 60, "--period", "5ms", "--write", "buffered", "--line", line, "--out", "run"
    )
    assert done.returncode == 0, done.stderr
    run = read(tmp_path / "run")
    cycles = run.jobs.rows("start_ns", "duration_ns", "wake_ns")
    first = (cycles["start_ns"] + cycles["wake_ns"]).to_numpy()
    end = (cycles["start_ns"] + cycles["duration_ns"]).to_numpy()
    events = next(window for window in run.trace if window.coverage.kind == "functions").read_events()
    for function in run.probe.functions:
        role, calls = ("writer", 6) if function.name in ("safe_write", "fopen", "fprintf") else ("task", 60)
        for name in filter(None, (function.entry, function.return_)):
            own = events.filter((events["event"] == name) & (events["tid"] == run.threads(role)[0].tid))
            times = np.sort(own["time_ns"].to_numpy())
            times = times[times >= cycles["start_ns"][0]]
            assert len(times) == calls, name
            if role == "task":
                assert ((first <= times) & (times <= end)).all(), name
    assert len(run.probe.functions) == 8
    assert run.probe.probe_cost_ns > 0
    assert f"probe cost {run.probe.probe_cost_ns}ns" in done.stdout
    assert f"events cost {run.probe.event_cost_ns}ns" in done.stdout


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_gives_one_message_and_leaves_nothing(needs_perf, probe_env, tmp_path, ending):
    process = start(probe_env, tmp_path, "--period", "2ms", "--load", "mixed", "--load-duty", "20")
    os.killpg(process.pid, ending)
    _, errors = process.communicate()
    assert process.returncode == 128 + ending
    (line,) = complaints(errors)
    assert "interrupted" in line
    run = read(tmp_path / "run")
    assert run.cut_short
    assert run.probe.outcome == "interrupted"
    assert run.jobs.distribution.samples > 0
    assert_nothing_left(probe_env, tmp_path, process.pid)


def test_a_closed_connection_is_a_hang_up(probe_env, tmp_path):
    process = start(probe_env, tmp_path, *PLAIN, "--load", "net", "--load-duty", "20")
    process.stdout.close()
    process.stderr.close()
    process.wait()
    assert "hang-up" in read(tmp_path / "run").ending.reason
    assert_nothing_left(probe_env, tmp_path)


def test_a_second_script_is_refused_and_the_first_can_be_stopped(probe_env, run_probe, tmp_path):
    assert run_probe("netio", *PLAIN, "--duration", "5m", "--detach", "--name", "first").returncode == 0
    second = run_probe("netio", *PLAIN)
    assert second.returncode == 2
    assert "another probe script is running" in second.stderr
    while not (tmp_path / "runs/first/run.json").exists():
        time.sleep(0.02)
    assert "No such run" in run_probe("netio", "--name", "other", "--stop").stdout
    run_probe("netio", "--stop")
    assert run_probe("netio", "--follow", "first").returncode == 2
    assert read(tmp_path / "runs/first").cut_short
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["first"]


def test_a_detached_run_is_followed_and_exported(probe_env, run_probe, tmp_path):
    run_probe("netio", *PLAIN, "--cycles", 300, "--detach", "--name", "a b")
    followed = run_probe("netio", "--follow", "a b")
    assert followed.returncode == 0
    assert "in 300 samples" in followed.stdout
    archive = subprocess.check_output([SCRIPT, "--export", "a b"], cwd=tmp_path, env=probe_env)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert "./end.json" in tar.getnames()
    assert run_probe("netio", "--follow", "nothing").returncode == 3


@pytest.mark.parametrize("load", ["cpu", "disk", "net", "mixed"])
def test_each_load_survives_under_busybox(probe_env, tmp_path, load):
    if not shutil.which("busybox"):
        pytest.skip("needs busybox")
    out = "-odd '$(touch pwned)' \"é\""
    command = ["busybox", "sh", SCRIPT, *PLAIN, "--cycles", "200", "--load", load, "--out", out]
    done = subprocess.run(command, cwd=tmp_path, env=probe_env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert read(tmp_path / out).probe.load.survived
    assert [path.name for path in tmp_path.iterdir()] == [out]
    assert_nothing_left(probe_env, tmp_path)


def test_a_load_that_dies_is_reported(probe_env, tmp_path):
    process = start(probe_env, tmp_path, *PLAIN, "--cycles", "1500", "--load", "net", "--load-duty", "10")
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    (load,) = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "wcrt-load\n"]
    os.kill(int(load), signal.SIGKILL)
    assert "the load died" in process.communicate()[0]
    assert read(tmp_path / "run").probe.load.survived is False


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--load heavy", "give none, mixed, cpu"),
        ("--load", "needs a value"),
        ("--perio 1ms", "unknown option"),
        ("--irq nothing-like-this:0", "no interrupt is named"),
        ("--probes functions --perf /no/perf", "linux-perf"),
        ("--probes functions --perf false", "does not run"),
        ("--file /proc/f", "cannot write /proc/f"),
        ("--out /proc/run", "cannot write /proc/run"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_nothing(probe_env, run_probe, tmp_path, flags, message):
    done = run_probe("netio", *PLAIN, *flags.split())
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert message in line
    assert list(tmp_path.glob("runs/*")) == []
    assert_nothing_left(probe_env, tmp_path)


def test_the_governor_is_set_and_restored(run_probe, tmp_path):
    policy = tmp_path / "cpufreq" / "policy0"
    policy.mkdir(parents=True)
    (policy / "scaling_governor").write_text("ondemand\n")
    (policy / "scaling_available_governors").write_text("ondemand powersave performance\n")
    for flags, governor in (((), "performance"), (("--governor", "powersave"), "powersave")):
        run_probe("netio", *PLAIN, "--cycles", 2, "--out", governor, *flags, WCRT_CPUFREQ=str(policy.parent))
        assert f"scaling_governor:{governor}" in (tmp_path / governor / "system/before/sensors").read_text()
        assert (policy / "scaling_governor").read_text() == "ondemand\n"


def test_cyclictest_is_a_run_of_wake_ups(needs_rt, run_probe, tmp_path):
    if not shutil.which("cyclictest"):
        pytest.skip("needs rt-tests")
    done = run_probe("cyclictest", "--cycles", 200, "--period", "1ms", "--out", "run")
    assert done.returncode == 0, done.stderr
    headline = read(tmp_path / "run").jobs
    assert (headline.measures, headline.distribution.samples) == ("wake-up latency", 200)
    assert (
        headline.distribution.max_ns
        == json.loads((tmp_path / "run/end.json").read_text())["tables"]["wakeups"]["max_ns"]
    )
