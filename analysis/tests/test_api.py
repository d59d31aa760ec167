"""`import wcrt`, as docs/python.md shows it."""

import re
import shutil
from pathlib import Path

import pytest
from run_builder import MS, US, make_run, make_study
from test_explain import preempted
from trace_builder import traced_run
from wcrt_command import stats_of

import wcrt

TOP = Path(__file__).parents[2]


def test_only_the_documented_names_are_public():
    assert dir(wcrt) == ["WcrtError", "check", "compare", "explain", "read", "run_study"]
    assert all(callable(getattr(wcrt, name)) for name in dir(wcrt))


def test_samples_and_calls_are_frames(tmp_path):
    path = make_study(tmp_path) / "rt-functions"
    task = wcrt.read(path).tasks["cycles"]
    assert task.stats() == stats_of(path)
    assert task.samples()["duration_ns"].max() == round(task.stats()["max_us"] * US)
    assert task.calls("send").height == 200 and task.calls().height == 800
    with pytest.raises(wcrt.WcrtError, match="has probes on netio_task"):
        task.calls("sned")
    with pytest.raises(wcrt.WcrtError, match="only a summary"):
        wcrt.read(tmp_path / "rt-cyclictest").tasks["wakeups"].samples()


def test_a_check_is_true_only_when_met(tmp_path):
    run = make_run(tmp_path, [400 * US] * 6000, period_ns=100 * MS)
    assert [bool(wcrt.check(run, deadline=time)) for time in ("1ms", "1us")] == [True, False]
    assert not wcrt.check(wcrt.read(run), miss_rate=1e-6)


def test_results_show_in_a_notebook_with_their_warnings_and_as_text(tmp_path):
    run = traced_run(tmp_path / "run", preempted, [5100], run_options={"time": "emulated"})
    compared = wcrt.compare(run, labels=["<b>"])
    for result in (wcrt.read(run), compared, wcrt.check(run), wcrt.explain(run)):
        html = result._repr_html_()
        assert "Emulated time" in html and "<b>" not in html
    for result in (compared, wcrt.explain(run)):
        assert "<svg" in result._repr_html_() and "Emulated time" in result.chart().to_json()


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    traced_run(tmp_path / "runs/0001-netio", preempted, [5100])
    shutil.copytree(Path(__file__).parent / "format-2", "runs/0002-controller")
    make_run(tmp_path / "runs/0003-netio", [US] * 10, kernel="rt")
    example = re.search(r"```python\n(.*?)```", (TOP / "docs/python.md").read_text(), re.DOTALL)[1]
    exec(example, {})
    assert (tmp_path / "kernels.pdf").is_file()
