import gzip
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from run_builder import MS, US, add_writes, edit_json, make_run, responses
from wcrt_command import kinds, refusal, stats_of, wcrt

from wcrt.readers import read

STORED = Path(__file__).parent / "format-1"
FIRST_CHUNK = "samples/cycles/000001.csv"


@pytest.mark.parametrize("compress", [False, True])
def test_percentiles_equal_numpys_on_the_raw_samples(tmp_path, compress):
    raw = responses(np.random.default_rng(0), 123_457)
    figures = stats_of(make_run(tmp_path, raw, chunk_rows=10_000, compress=compress))
    for key, share in {
        "p50": 0.5,
        "p90": 0.9,
        "p99": 0.99,
        "p99_9": 0.999,
        "p99_99": 0.9999,
        "max": 1,
    }.items():
        assert figures[f"{key}_us"] == np.quantile(raw, share, method="inverted_cdf") / US
    assert (figures["samples"], figures["misses"]) == (len(raw), (raw > MS).sum())


@pytest.mark.parametrize(("name", "median_us"), [("chunks", 79.957), ("summary", 71.167)])
def test_runs_that_the_first_recorder_wrote_still_open(name, median_us):
    figures = stats_of(STORED / name)
    totals = json.loads((STORED / name / "end.json").read_text())["tables"]["cycles"]
    assert (figures["samples"], figures["lost"], figures["cut_short"]) == (200, 0, False)
    assert (figures["max_us"], figures["misses"]) == (totals["max_ns"] / US, totals["misses"])
    assert figures["p50_us"] == median_us
    assert figures["deferred"][0]["until"] == "completed"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(cut=st.integers(0, 900), compress=st.booleans(), zeros=st.booleans())
def test_a_run_killed_at_any_byte_gives_whole_rows_only(tmp_path_factory, cut, compress, zeros):
    raw = list(range(100_000, 100_060))
    run = make_run(tmp_path_factory.mktemp("run"), raw, chunk_rows=30, compress=compress)
    (run / "end.json").unlink()
    last = max((run / "samples/cycles").iterdir())
    last.write_bytes(last.read_bytes()[:cut] + (b"\0" * 99 if zeros and not compress else b""))
    kept = read(run).jobs.rows()["duration_ns"].to_list()
    assert len(kept) >= 30 and kept == raw[: len(kept)]
    assert stats_of(run)["cut_short"]


def test_a_run_killed_before_its_first_row_opens(tmp_path):
    run = make_run(tmp_path / "run", [])
    (run / "end.json").write_text("")
    figures = stats_of(run)
    assert (figures["samples"], figures["max_us"]) == (0, None)
    assert kinds(figures) >= {"cut-short", "no-samples"}
    assert wcrt("stats", run).status == 0
    assert wcrt("compare", run, "-o", tmp_path / "empty.html").status == 0
    assert wcrt("check", run).status == 3


def test_the_plain_chunk_wins_over_its_unfinished_gzip(tmp_path):
    run = make_run(tmp_path, [1000, 2000])
    (run / f"{FIRST_CHUNK}.gz").write_bytes(gzip.compress(b"start_ns,duration_ns\n")[:12])
    assert stats_of(run)["samples"] == 2


def test_a_missing_chunk_hides_neither_the_worst_case_nor_the_misses(tmp_path):
    run = make_run(tmp_path, [9 * MS, 8 * MS, US, US], chunk_rows=2)
    (run / FIRST_CHUNK).unlink()
    figures = stats_of(run)
    assert (figures["samples"], figures["lost"], figures["max_us"], figures["misses"]) == (4, 2, 9000, 2)
    assert "lost-samples" in kinds(figures)


def test_unknown_keys_and_columns_are_ignored(tmp_path):
    run = make_run(tmp_path, [5000])
    edit_json(run / "run.json", novelty={"a": 1})
    (run / FIRST_CHUNK).write_text("start_ns,duration_ns,colour,status,wake_ns\n1,5000,red,0,7\n")
    assert read(run).jobs.rows().row(0) == (1, 5000, 0, 7)


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("run.json", '{"format": 3}', "upgrade wcrt"),
        ("run.json", '{"format": 1', "damaged or unfinished JSON"),
        ("run.json", "[" * 100_000, "damaged or unfinished JSON"),
        ("run.json", "[]", "no format number"),
        ("run.json", '{"format": 1, "headline": "x"}', "headline"),
        (
            "run.json",
            '{"format": 1, "headline": "..", "tables": {"..": {"measures": "x"}}}',
            "inside the run",
        ),
        (
            "run.json",
            '{"format": 1, "headline": "a", "tables": {"a": {"measures": "x", "file": "/a"}}}',
            "inside the run",
        ),
        ("end.json", '{"complete": true, "tables": {"cycles": {"rows": "many"}}}', "tables.cycles.rows"),
        ("end.json", '{"complete": true, "tables": {"cycles": {"rows": 1}}}', "more rows than"),
        (FIRST_CHUNK, "start_ns,duration_ns\n1,2\n3,x\n", "line 3"),
        (FIRST_CHUNK, "start_ns,duration_ns\n1,2\n3\n", "line 3"),
        (FIRST_CHUNK, "start_ns,duration_ns\n1,99999999999999999999\n", "line 2"),
        (FIRST_CHUNK, "1,2\n", "no column duration_ns"),
    ],
    ids=lambda value: value[:24],
)
def test_damage_is_refused_by_name(tmp_path, file, content, complaint):
    run = make_run(tmp_path, [1000, 2000])
    (run / file).write_text(content)
    assert complaint in refusal("stats", run, "--json")


def test_a_chunk_that_unpacks_without_end_is_refused(tmp_path):
    run = make_run(tmp_path, [1000], compress=True)
    (run / f"{FIRST_CHUNK}.gz").write_bytes(gzip.compress(b"1,1\n" * 2**18) * 200)
    assert "times its size" in refusal("stats", run)


def test_column_picks_a_phase_or_another_table(tmp_path):
    run = make_run(tmp_path, [400 * US, 800 * US])
    add_writes(run, [3 * MS, 5 * MS], [1, 7])
    wake = stats_of(run, "--column", "wake_ns")
    assert (wake["measures"], wake["max_us"], wake["deadline_us"]) == ("wake-up latency", 200, None)
    assert stats_of(run, "--column", "writes.completed_ns")["max_us"] == 5000
    assert stats_of(run)["deferred"][0]["peak_backlog"] == 7
    assert "wake_ns" in refusal("stats", run, "--column", "sleep_ns")


def test_a_folder_of_runs_gives_each_once_and_in_order(tmp_path):
    for name in ("run10", "run2", "deeper/run1", ".incoming"):
        make_run(tmp_path / name, [1000])
    (tmp_path / "latest").symlink_to("run10")
    paths = [Path(run["path"]).name for run in wcrt("stats", tmp_path, "--json").json]
    assert paths == ["run1", "run2", "run10"]


def test_what_is_no_run_is_refused(tmp_path):
    assert "no such file" in refusal("stats", tmp_path / "absent")
    assert "holds no run" in refusal("stats", tmp_path)


def test_a_skipped_cycle_does_not_improve_a_phase(tmp_path):
    run = make_run(tmp_path, [8 * US, 3 * MS, 2 * MS], status=[0, 2, 2])
    (run / FIRST_CHUNK).write_text(re.sub(r",2,\d+\n", ",2,0\n", (run / FIRST_CHUNK).read_text()))
    figures = stats_of(run, "--column", "wake_ns")
    assert (figures["min_us"], figures["p50_us"]) == (2, 2000)


def test_a_phases_maximum_is_only_a_floor_when_rows_were_lost(tmp_path):
    run = make_run(tmp_path, [8 * US, 90 * MS], chunk_rows=1)
    (run / "samples/cycles/000002.csv").unlink()
    figures = stats_of(run, "--column", "wake_ns")
    assert (figures["max_us"], figures["max_at_least_us"]) == (None, 2)


def test_an_older_runs_arguments_are_concealed_on_reading(tmp_path):
    run = make_run(tmp_path / "run", [US], probes="none", options={"program": "prog --password=hunter2"})
    for name in ("run.json", "probe.json"):
        edit_json(run / name, command=["attach.sh", "--function", "f", "--", "./prog", "--password=hunter2"])
    ended = wcrt("compare", run, "--json", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "hunter2" not in ended.out + page and "--function f -- ./prog ${ARGUMENTS" in page


def test_a_stored_run_of_format_2_opens_whole():
    tasks = wcrt("stats", STORED.with_name("format-2"), "--json").json
    found = {one["task"]: (one["samples"], one["misses"], one["period_us"]) for one in tasks}
    assert found == {
        "control": (400, 0, 1000),
        "sensor": (100, 0, 4000),
        "logger": (10, None, None),
        "planner": (20, 1, 10_000),
    }
    assert not {"damaged", "damaged-trace"} & kinds(tasks[0])


def test_a_changed_digit_shows_in_format_2(tmp_path):
    chunk = shutil.copytree(STORED.with_name("format-2"), tmp_path / "run") / "samples/cycles-5/000001.csv.gz"
    text = gzip.decompress(chunk.read_bytes()).decode()
    chunk.write_bytes(gzip.compress(re.sub(r",15(\d{6}),", r",5\1,", text, count=1).encode()))
    assert "does not add up" in refusal("check", tmp_path / "run")
