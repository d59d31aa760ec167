"""`wcrt plot` and `wcrt export`."""

import csv
from xml.etree import ElementTree

import polars as pl
import pytest
from browser import chromium, faults_in_print
from run_builder import (
    BOOT_NS,
    MS,
    TASK_TID,
    US,
    add_window,
    declare_functions,
    edit_json,
    event_line,
    make_run,
    make_study,
)
from wcrt_command import refusal, wcrt

from wcrt.readers import read_all

TITLE = "The response time of a task that talks TCP, encrypts and writes a file, on two kernels"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("saved")) as opened:
        yield opened


def drawn(path, *arguments):
    ended = wcrt("plot", *arguments, "-o", path)
    assert ended.status == 0, ended.err
    return " ".join(ElementTree.parse(path).getroot().itertext())


@pytest.mark.parametrize(
    "flags",
    [[], ["--kind=tail"], ["--kind=worst"], ["--kind=time"], ["--column=send"], ["--column=wake_ns"]],
    ids=str,
)
def test_a_figure_is_legible_in_one_column(runs, browser, tmp_path, flags):
    words = drawn(tmp_path / "a.svg", runs, "--title", TITLE, "--x-label", "Tempo", *flags)
    assert all(text in words for text in ("stock", "rt", "Tempo", "Emulated time", *TITLE.split()))
    assert ElementTree.parse(tmp_path / "a.svg").getroot().get("width") == "240.94pt"
    assert faults_in_print(browser, tmp_path / "a.svg") == []


def test_the_check_for_legibility_can_fail(browser, tmp_path):
    texts = '<text y="20" font-size="6">one</text><text y="20" font-size="12">two</text>'
    (tmp_path / "a.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="99" height="40">{texts}</svg>'
    )
    assert faults_in_print(browser, tmp_path / "a.svg") == ["small: one", "overlap: two and one"]


def test_a_pdf_has_the_width_that_was_asked_for(runs, tmp_path):
    assert "Not drawn: cyclictest" in wcrt("plot", runs, "--width=7in", "-o", tmp_path / "a.pdf").out
    assert b"/MediaBox [0 0 504 " in (tmp_path / "a.pdf").read_bytes()


def test_a_function_is_drawn_whole_or_by_thread(tmp_path):
    run = make_run(tmp_path / "run", [US] * 10, probes="functions")
    declare_functions(run, ["lock"])
    threads = {"first": (TASK_TID, 70 * US), "second": (TASK_TID + 1, 900 * US)}
    edit_json(
        run / "run.json",
        threads=[{"role": "task", "name": name, "tid": tid} for name, (tid, _) in threads.items()],
    )
    events = [("wcrt:lock", 0), ("wcrt:lock__return", 1)]
    add_window(
        run,
        [
            event_line(BOOT_NS + end * ns, event, tid=tid)
            for event, end in events
            for tid, ns in threads.values()
        ],
    )
    whole, split = (drawn(tmp_path / "a.svg", run, "--column=lock", *more) for more in ([], ["--by-thread"]))
    assert "max 900 µs" in whole and "max 70 µs" not in whole and "cost of function probes" in whole
    assert all(text in split for text in ("first", "second", "max 70 µs", "max 900 µs"))


def test_a_figure_says_when_its_run_is_invalid(tmp_path):
    (make_run(tmp_path / "run", [US, MS]) / "end.json").unlink()
    assert "Invalid" in drawn(tmp_path / "a.svg", tmp_path / "run")


@pytest.mark.parametrize(
    ("flag", "cure"),
    [
        ("--width=85", "mm"),
        ("--column=sned", "send"),
        ("--variant=x", "sync, uring"),
        ("--by-thread", "leave out"),
    ],
)
def test_a_mistake_names_its_cure(runs, tmp_path, flag, cure):
    assert cure in refusal("plot", runs, flag, "-o", tmp_path / "a.pdf")


def test_the_table_has_kernel_workload_and_engine_apart(tmp_path):
    run = make_run(tmp_path / "run", [US], kernel="rt", variant="v", options={"io": "uring"})
    wcrt("compare", run, "-o", tmp_path / "a.csv")
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert (row["Kernel"], row["Workload"], row["Engine"]) == ("rt", "netio", "uring")


@pytest.mark.parametrize(("name", "read"), [("a.csv", pl.read_csv), ("a.parquet", pl.read_parquet)])
def test_every_sample_is_exported(runs, tmp_path, name, read):
    for _ in range(2):
        assert wcrt("export", runs, "-o", tmp_path / name).status == 0
    found = read(tmp_path / name).group_by("run", "kernel", "workload").agg(pl.len(), pl.max("duration_ns"))
    assert set(found.rows()) == {
        (run.path.name, run.kernel, run.manifest.workload, one.samples, one.max_ns)
        for run in read_all([runs])
        for one in [run.jobs.distribution]
    }
    (tmp_path / name).write_text("mine")
    assert "--overwrite" in refusal("export", runs, "-o", tmp_path / name)


def test_overflows_are_exported_as_rows_and_labels_as_text(tmp_path):
    text = "# Histogram\n000005 000002\n# Max Latencies: 00900\n# Histogram Overflows: 00002\n"
    (tmp_path / "in.txt").write_text(text)
    assert wcrt("export", tmp_path / "in.txt", "--label==1+1", "-o", tmp_path / "a.csv").status == 0
    rows = pl.read_csv(tmp_path / "a.csv")
    assert rows["kept"].to_list() == ["binned", "binned", "maximum", "at least"]
    assert rows["duration_ns"][2:].to_list() == [900 * US, 6 * US] and set(rows["variant"]) == {"'=1+1"}


def test_a_tables_own_columns_do_not_clash_with_the_labels(tmp_path):
    run = make_run(tmp_path / "run", [US])
    for path in (run / "run.json", run / "samples/cycles/000001.csv"):
        path.write_text(path.read_text().replace("wake_ns", "run"))
    assert wcrt("export", run, "-o", tmp_path / "a.csv").status == 0
    assert pl.read_csv(tmp_path / "a.csv").select("run", "own_run").row(0) == ("run", US // 4)
    assert "named twice" in refusal("export", run, run, "-o", tmp_path / "a.csv")


def test_a_latex_table_says_when_its_runs_are_invalid(tmp_path):
    (make_run(tmp_path / "run", [US, MS]) / "end.json").unlink()
    wcrt("compare", tmp_path / "run", "-o", tmp_path / "a.tex")
    assert "Invalid (run)" in (tmp_path / "a.tex").read_text()
