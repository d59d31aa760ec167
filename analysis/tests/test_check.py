import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tool_output
from run_builder import MS, US, add_writes, edit_json, make_run, make_study
from wcrt_command import refusal, wcrt

from wcrt.model.records import Column
from wcrt.model.table import Table
from wcrt.stats.figures import Bursts, bursts


def verdict(*arguments):
    ended = wcrt("check", *arguments, "--json")
    (only,) = ended.json
    assert ended.status == {"met": 0, "missed": 1, "inconclusive": 3}[only["verdict"]]
    return only


def ten_minutes(path, **details):
    return make_run(path, [400 * US] * 6000, period_ns=100 * MS, **details)


def test_met_gives_its_margin_and_what_the_evidence_still_allows(tmp_path):
    found = verdict(ten_minutes(tmp_path), "--deadline", "1ms")
    assert (found["verdict"], found["margin_us"]) == ("met", 600)
    assert found["miss_rate_bound"] == pytest.approx(3 / 6000, rel=0.01)
    assert found["stalls_per_hour_bound"] is None
    text = wcrt("check", tmp_path, "--deadline", "1ms").out
    assert all(part in text for part in ("MET", "600 µs (60%)", "1 in 2,003"))
    assert "an hour" not in text


def test_a_sample_on_the_deadline_is_no_miss(tmp_path):
    assert verdict(ten_minutes(tmp_path), "--deadline", "400us")["verdict"] == "met"
    assert verdict(tmp_path, "--deadline", "399999ns")["misses"] == 6000


def test_missed_gives_the_stalls_and_the_longest_burst_across_chunks(tmp_path):
    durations = np.full(100, 100 * US)
    durations[[3, *range(8, 33), 99]] = 5 * MS
    found = verdict(make_run(tmp_path, durations, chunk_rows=10))
    assert (found["verdict"], found["misses"], found["stalls"], found["longest_burst"]) == (
        "missed",
        27,
        3,
        25,
    )


def test_bursts_are_counted_within_each_thread():
    rows = pl.DataFrame({"duration_ns": [9, 1, 9, 1, 9, 9], "thread": [1, 2, 1, 2, 1, 2]})
    table = Table(
        "t", "t", columns=(Column(name="thread", kind="thread"),), read_rows=lambda _: rows.iter_slices(3)
    )
    assert bursts(table, 5) == Bursts(stalls=2, longest=3)


def test_a_failed_cycle_misses_any_deadline(tmp_path):
    run = make_run(tmp_path, [US, MS, MS, 9 * MS], status=[0, 1, 2, 1])
    assert verdict(run, "--deadline", "5ms")["misses"] == 3


def test_a_short_run_is_told_how_long_to_be(tmp_path):
    found = verdict(make_run(tmp_path, [US] * 5000))
    assert (found["verdict"], found["length_needed_s"]) == ("inconclusive", 600)


def test_a_rarer_rate_needs_more_samples(tmp_path):
    found = verdict(ten_minutes(tmp_path), "--miss-rate", "1e-6")
    assert (found["verdict"], found["samples_needed"]) == ("inconclusive", 2_995_731)
    assert found["length_needed_s"] == pytest.approx(299_573.1)


def test_repeats_add_their_evidence(tmp_path):
    for repeat in "ab":
        make_run(tmp_path / repeat, [US] * 3000, period_ns=100 * MS)
    assert verdict(tmp_path / "a")["verdict"] == "inconclusive"
    assert verdict(tmp_path)["verdict"] == "met"


@pytest.mark.parametrize(
    ("time", "result"),
    [("instruction-counted", "inconclusive"), ("emulated", "inconclusive"), ("virtual", "met")],
)
def test_emulated_time_is_never_met(tmp_path, time, result):
    assert verdict(ten_minutes(tmp_path, time=time))["verdict"] == result


def test_a_verdict_on_wake_up_latency_says_so(tmp_path):
    (tmp_path / "file").write_text(tool_output.cyclictest_histogram([[5] * 3000], 9))
    ended = wcrt("check", tmp_path / "file", "--deadline", "1ms", "--length", "10min")
    assert ended.status == 0 and "wake-up latency only" in ended.out


@pytest.mark.parametrize(("deadline", "result"), [("1ms", "inconclusive"), ("4us", "missed")])
def test_a_histogram_without_its_trailer_can_only_miss(tmp_path, deadline, result):
    (tmp_path / "file").write_text(tool_output.cyclictest_histogram([[5] * 3000], 9).partition("# Total")[0])
    assert verdict(tmp_path / "file", "--deadline", deadline)["verdict"] == result


def test_an_outlier_seen_only_in_the_trailer_is_a_miss(tmp_path):
    (tmp_path / "file").write_text(tool_output.cyclictest_histogram([[5] * 3000 + [20, 5000]], 9))
    found = verdict(tmp_path / "file", "--deadline", "1ms")
    assert (found["verdict"], found["misses"], found["misses_at_least"]) == ("missed", None, 1)


def test_a_study_gets_a_verdict_for_each_group_and_the_worst_status(tmp_path):
    ended = wcrt("check", make_study(tmp_path), "--json")
    assert ended.status == 1
    assert {one["label"]: one["verdict"] for one in ended.json} == {
        "stock, sync": "missed",
        "stock, uring": "missed",
        "rt, sync": "missed",
        "rt, uring": "inconclusive",
    }


def test_bad_flags(tmp_path):
    (tmp_path / "file").write_text("latency_us\n5\n")
    assert "--deadline" in refusal("check", tmp_path / "file")
    assert "a number and a unit" in refusal("check", tmp_path / "file", "--deadline", "1")
    for rate in ("0", "2", "1/0", "nan", "often"):
        assert "--miss-rate" in refusal("check", tmp_path / "file", "--deadline", "1ms", "--miss-rate", rate)


def test_a_probed_run_is_judged_unless_it_is_a_studys_side_pass(tmp_path):
    for variant, status in ((None, 1), ("netio", 0)):
        folder = tmp_path / str(variant)
        ten_minutes(folder / "plain", variant=variant)
        make_run(folder / "probed", [500 * MS], variant=variant, probes="functions")
        assert wcrt("check", folder).status == status
        assert wcrt("check", folder / "plain", folder / "probed").status == 1


@pytest.mark.parametrize(("worst_ms", "status"), [(1, 0), (400, 1)])
def test_a_miss_in_a_remedys_control_counts(tmp_path, worst_ms, status):
    ten_minutes(tmp_path / "main", variant="netio")
    for remedy, durations in {None: [worst_ms * MS], "a change": [900 * MS]}.items():
        run = make_run(
            tmp_path / str(remedy), durations, variant="trial", period_ns=100 * MS, options={"cure": remedy}
        )
        edit_json(run / "study.json", subject="stock netio", stage="trial", remedy=remedy)
    ended = wcrt("check", tmp_path)
    assert (ended.status, "MISSED: stock, netio" in ended.out) == (status, bool(status))


def test_a_copy_of_a_run_is_no_more_evidence(tmp_path):
    for name in "ab":
        shutil.copytree(Path(__file__).parent / "format-1/chunks", tmp_path / name)
    assert "is a copy of" in refusal("check", tmp_path)


def test_one_file_of_an_emulated_run_is_emulated_too(tmp_path):
    chunk = ten_minutes(tmp_path, time="instruction-counted") / "samples/cycles/000001.csv"
    found = verdict(chunk, "--column", "duration_ns", "--deadline", "1ms")
    assert (found["verdict"], found["emulated"]) == ("inconclusive", True)


def test_a_closed_pipe_is_no_missed_deadline(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(["wcrt", "check", ten_minutes(tmp_path)], stdout=writer)
    os.close(writer)
    assert ended.returncode == 2


def test_one_study_does_not_excuse_anothers_probed_runs(tmp_path):
    ten_minutes(tmp_path / "a/plain", variant="netio")
    make_run(tmp_path / "b/probed", [500 * MS], variant="netio", probes="functions")
    assert wcrt("check", tmp_path).status == 1


def redeclare(run, table, **changes):
    tables = json.loads((run / "run.json").read_text())["tables"]
    edit_json(run / "run.json", tables=tables | {table: tables[table] | changes})


def test_an_estimate_can_prove_a_miss_but_never_that_there_is_none(tmp_path):
    redeclare(ten_minutes(tmp_path), "cycles", measures="estimated response time")
    assert verdict(tmp_path)["verdict"] == "inconclusive"
    assert verdict(tmp_path, "--deadline", "100us")["verdict"] == "missed"
    edit_json(tmp_path / "end.json", facts={"calls_off_grid": "700"})
    assert verdict(tmp_path, "--deadline", "100us")["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    "facts",
    [{"warning": "10 calls never returned."}, {"warning": "It is also inlined."}, {"inlining": "unknown"}],
)
def test_calls_that_attach_could_not_see_bar_met(tmp_path, facts):
    edit_json(ten_minutes(tmp_path) / "run.json", workload="attach")
    assert verdict(tmp_path)["verdict"] == "met"
    edit_json(tmp_path / "end.json", facts=facts)
    assert verdict(tmp_path)["verdict"] == "inconclusive"


def test_a_miss_in_any_table_with_a_deadline_is_a_miss(tmp_path):
    add_writes(ten_minutes(tmp_path), [MS, 50 * MS], [1, 1])
    assert verdict(tmp_path)["verdict"] == "met"
    redeclare(tmp_path, "writes", deadline_ns=10 * MS)
    assert verdict(tmp_path)["verdict"] == "missed"
    assert "In the table writes, 1 sample missed" in wcrt("check", tmp_path).out


def test_another_variant_does_not_excuse_a_probed_one(tmp_path):
    ten_minutes(tmp_path / "plain", variant="netio sync")
    make_run(tmp_path / "probed", [500 * MS] * 50, variant="netio uring", probes="functions")
    assert wcrt("check", tmp_path).status == 1


def test_samples_outrank_a_stored_count_of_misses(tmp_path):
    redeclare(ten_minutes(tmp_path), "cycles", deadline_ns=300 * US)
    assert verdict(tmp_path)["misses"] == 6000


def test_an_unknown_length_is_inconclusive_until_it_is_given(tmp_path):
    (tmp_path / "file").write_text(tool_output.cyclictest_histogram([[5] * 3000], 9))
    for flags, result in [
        ((), "inconclusive"),
        (("--length=3s",), "inconclusive"),
        (("--length=1h",), "met"),
    ]:
        assert verdict(tmp_path / "file", "--deadline", "1ms", *flags)["verdict"] == result


@pytest.mark.parametrize("redirection", [">/dev/full", ">/dev/full 2>&1", ">&-"])
@pytest.mark.parametrize("flag", ["", "--json"])
def test_an_answer_that_cannot_be_written_is_a_failure(tmp_path, redirection, flag):
    command = f'wcrt check "$0" {flag} {redirection}'
    ended = subprocess.run(["sh", "-c", command, ten_minutes(tmp_path)], capture_output=True, text=True)
    assert ended.returncode == 2 and "Traceback" not in ended.stderr
