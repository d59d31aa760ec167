"""Runs with several tasks: each is recorded, judged and explained by itself."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from programs import build

import wcrt
from wcrt.targets import emulator, payload

TOP = Path(__file__).parents[2]
HEADER = f"-I{TOP}/apps/libwcrt"
QUIET = ("--probes", "none", "--governor", "keep")
SAMPLES = {"control": 400, "sensor": 100, "logger": 10, "planner": 20}


def command(*words):
    return subprocess.run(["wcrt", *words], capture_output=True, text=True)


def by_task(*words):
    return {one["task"]: one for one in json.loads(command(*words, "--json").stdout)}


@pytest.fixture(scope="module")
def tasks(bin_dir, tmp_path_factory):
    return build("cc", "tasks.c", tmp_path_factory.mktemp("tasks") / "tasks", HEADER, bin_dir / "libwcrt.a")


@pytest.fixture
def record(tasks, run_probe, tmp_path):
    def record(*words, out="run"):
        done = run_probe("attach", *QUIET, "--self-timed", "--out", out, "--", tasks, *words)
        assert done.returncode == 0, done.stderr
        return tmp_path / out

    return record


def test_each_task_has_its_own_figures_and_deadline(record):
    run = record("late", "relaxed")
    figures = by_task("stats", run)
    assert {name: one["samples"] for name, one in figures.items()} == SAMPLES
    assert [figures[name]["period_us"] for name in SAMPLES] == [1000, 4000, None, 10_000]
    assert len(wcrt.read(run).tasks["sensor"].samples()["thread"].unique()) == 2
    checked = command("check", run)
    assert checked.returncode == 1
    assert "MISSED: run, task planner" in checked.stdout and checked.stdout.count("MISSED") == 1
    assert "Not judged, as it has no deadline: run, task logger" in checked.stdout
    assert command("check", run, "--task", "control").returncode == 3
    assert "pass --deadline" in command("check", run, "--task", "logger").stderr
    assert "control" in command("check", run, "--task", "nobody").stderr


def test_met_needs_every_task_that_has_a_deadline(record):
    ending = record("on-time", "relaxed") / "end.json"
    content = json.loads(ending.read_text())
    ending.write_text(json.dumps(content | {"end_ns": content["end_ns"] + 600 * 10**9}))
    assert wcrt.check(ending.parent, miss_rate=0.2).verdict == "met"
    assert wcrt.check(ending.parent, miss_rate=0.05).verdict == "inconclusive"  # the planner has too few


def test_a_run_holds_64_tasks_and_says_so(tasks, tmp_path):
    done = subprocess.run([tasks, "many"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("64: a run holds at most 64 tasks")
    assert [task.samples().height for task in wcrt.read(tmp_path / "runs/0001-tasks").tasks.values()] == [
        1
    ] * 64


def test_other_arguments_are_no_repeats(record, tmp_path):
    for name, word in {"a": "one", "b": "one", "c": "other"}.items():
        record("on-time", word, out=f"all/{name}")
    groups = wcrt.compare(tmp_path / "all", task="control").json["groups"]
    assert sorted(len(group["paths"]) for group in groups) == [1, 2]


@pytest.mark.parametrize(
    "harm",
    [
        lambda run: (run / "system/before/tasks").unlink(),
        lambda run: (run / "system/before/cpuinfo").write_text("processor : 0\n"),
        lambda run: [shutil.rmtree(run / "system"), (run / "probe.json").unlink()],
        lambda run: shutil.copy(TOP / "analysis/tests/format-2/end.json", run),
        lambda run: shutil.rmtree(run / "samples/cycles-2"),
    ],
)
def test_a_run_proves_that_it_is_whole(record, harm):
    run = record("on-time", "relaxed")
    assert "invalid" not in command("stats", run).stdout
    harm(run)
    told = command("stats", run)
    assert "invalid" in told.stdout or told.returncode == 2


def test_attach_times_several_functions(needs_perf, run_probe, bin_dir, tmp_path):
    build("cc", "filter.c", tmp_path / "libfilter.so", "-shared", "-fPIC")
    plain = build("cc", "plain.c", tmp_path / "plain", "-g", tmp_path / "libfilter.so")

    def attach(out, *flags):
        return run_probe("attach", *QUIET, "--out", out, *flags, "--", plain, "recurse", 5)

    attach("both", "--function", "descend", "--function", "update", "--deadline", "update=500us")
    figures = by_task("stats", tmp_path / "both")
    assert {name: (one["samples"], one["misses"]) for name, one in figures.items()} == {
        "descend": (5, None),
        "update": (20, 20),
    }
    assert "names no --function" in attach("bad", "--function", "update", "--deadline", "other=1s").stderr
    assert "one function" in attach("bad", "--function", "update", "--function", "update").stderr
    for name in ("descend", "update"):
        attach(name, "--function", name)
    gated = command("compare", tmp_path / "update", "--baseline", tmp_path / "descend")
    assert gated.returncode == 3 and "no new run was set against" in gated.stdout


@pytest.mark.emulator
def test_three_tasks_give_three_histograms_verdicts_and_explanations(board, tmp_path):
    base = emulator.build_image(print).base
    library = payload.cache(str(payload.sources()), base.name, name="payload") / "build/libwcrt.a"
    compiler = ["sh", TOP / "board/emulator/cc.sh", base / "sysroot", "-O2", HEADER]
    subprocess.run(
        [*compiler, Path(__file__).with_name("subjects") / "tasks.c", library, "-o", tmp_path / "tasks"],
        check=True,
    )
    run = board.measure("attach", ["--self-timed", "--", board.push(tmp_path / "tasks"), "late"], tmp_path)
    verdicts = {name: one["verdict"] for name, one in by_task("check", run).items()}
    assert verdicts == {"control": "inconclusive", "sensor": "inconclusive", "planner": "missed"}
    assert command("check", run).returncode == 1
    worst = {name: one["cycles"][0] for name, one in by_task("explain", run).items()}
    assert set(worst) == set(SAMPLES) and worst["planner"]["cause"] == "sleep"
    assert all(one["parts_us"]["unexplained"] <= one["response_us"] / 20 for one in worst.values())
    assert command("compare", run, "-o", tmp_path / "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text()
    assert all(f"<h2>tasks: response time of the task {name}</h2>" in page for name in SAMPLES)
