import shutil

import numpy as np
import polars as pl
import pytest
from run_builder import MS, US, edit_json, make_run, write_chunks

from wcrt.model.units import format_duration
from wcrt.readers import read, read_all
from wcrt.report import export, page
from wcrt.report.tables import remedy_trials
from wcrt.report.text.answer import answers
from wcrt.stats.analysis import Analysis
from wcrt.stats.differences import differences
from wcrt.stats.trials import backlog_grows

CYCLES = 2000


def add_writes(path, backlog):
    rows = pl.DataFrame({"start_ns": np.arange(len(backlog)) * MS, "duration_ns": 9 * MS, "backlog": backlog})
    write_chunks(path / "samples" / "writes", rows)
    tables = read(path).manifest.model_dump()["tables"]
    writes = {"measures": "time until completed", "waited": False, "columns": [{"name": "backlog"}]}
    edit_json(path / "run.json", tables=tables | {"writes": writes})


def trial(folder, stage, remedy, stall_ns, backlog=None):
    for repeat in range(1, 6):
        random = np.random.default_rng([repeat, len(stage), len(remedy or "")])
        durations = random.integers(100 * US, 120 * US, CYCLES)
        durations[::100] = stall_ns * random.uniform(0.8, 1.2, CYCLES // 100)
        path = folder / f"{stage}-{remedy}-{repeat}"
        variant = f"netio, {stage} with {remedy}"
        make_run(path, durations, variant=variant, repeat=repeat, options={"cure": remedy})
        edit_json(path / "study.json", subject="rt netio", stage=stage, remedy=remedy)
        if backlog is not None:
            add_writes(path, backlog)


@pytest.fixture
def tried(tmp_path):
    make_run(tmp_path / "first", np.full(CYCLES, MS), variant="netio")
    trial(tmp_path, "trial", None, 20 * MS)
    trial(tmp_path, "trial", "useless", 20 * MS)
    trial(tmp_path, "trial", "harmful", 60 * MS)
    trial(tmp_path, "trial", "good", MS, np.full(200, 10))
    trial(tmp_path, "trial", "too good", 200 * US, np.arange(1, 201))
    return tmp_path


def test_remedies_are_ranked_and_a_growing_backlog_disqualifies(tried):
    analysis = Analysis(read_all([tried]))
    results = [(one["remedy"], one["result"]) for one in export.analysis_json(analysis)["remedies"]]
    assert results == [
        ("good", "better"),
        ("useless", "cannot tell"),
        ("harmful", "worse"),
        ("too good", "disqualified"),
    ]
    assert "yet to be confirmed" in remedy_trials.sentence(analysis.proofs[0])
    assert [(group.variant, len(group.runs)) for group in analysis.groups] == [("netio", 6)]


@pytest.mark.parametrize(
    ("stall_ns", "words"),
    [(MS, "is good. In 5 fresh runs"), (MS, "up to 9 ms until completed"), (22 * MS, "did not confirm")],
)
def test_the_winner_stands_or_falls_by_fresh_runs(tried, stall_ns, words):
    trial(tried, "confirmation", None, 20 * MS)
    trial(tried, "confirmation", "good", stall_ns, np.full(200, 10))
    assert words in remedy_trials.sentence(Analysis(read_all([tried])).proofs[0])


def test_the_controls_count_in_the_headline_and_the_cure_is_among_the_setups(tried):
    trial(tried, "confirmation", None, 40 * MS)
    trial(tried, "confirmation", "good", 500 * US, np.full(200, 10))
    analysis = Analysis(read_all([tried]), deadline_ns=2 * MS)
    unchanged, cured = analysis.groups
    assert (len(unchanged.runs), cured.variant, len(cured.runs)) == (11, "netio with good", 10)
    assert unchanged.distribution.max_ns > 40 * MS and cured in analysis.verdicts
    (answer,) = answers(analysis)
    assert f"took {format_duration(unchanged.distribution.max_ns)}" in answer.parts[0].sentences[-1]
    assert "netio with good on stock" in answer.parts[1].sentences[0]
    assert "remedy" in [one.what for one in differences(analysis.measurements[0])]
    assert page.subtitle(analysis).endswith("36 runs")


@pytest.mark.parametrize(
    ("backlog", "grows"),
    [
        (np.ones(400, int), False),
        (np.r_[np.ones(300, int), np.arange(1, 101)], False),
        (np.arange(400) % 50 + 1, False),
        (np.arange(400) // 20 + 1, True),
        (np.minimum(np.arange(400) * 8 + 1, 256), True),
    ],
)
def test_a_burst_is_not_growth_but_a_queue_that_stays_full_is(tmp_path, backlog, grows):
    make_run(tmp_path, np.full(10, US), options={"queue": 256})
    add_writes(tmp_path, backlog)
    assert backlog_grows(read(tmp_path)) == grows


def empty_attempt(folder, remedy):
    path = make_run(folder / f"trial-{remedy}-cut", [], variant=f"trial {remedy}")
    edit_json(path / "study.json", subject="rt netio", stage="trial", remedy=remedy)
    (path / "end.json").unlink()


def rows_by_change(folder):
    (sheet,) = remedy_trials.sheets(Analysis(read_all([folder])).proofs[0])
    return {row[0]: dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows}


def test_an_empty_attempt_is_shown_but_is_no_repeat(tried):
    before = rows_by_change(tried)
    for remedy in (None, "harmful", "never ran"):
        empty_attempt(tried, remedy)
    after = rows_by_change(tried)
    assert [after[change]["Tail"] for change in before] == [row["Tail"] for row in before.values()]
    assert (after["good"]["Result"], after["harmful"]["Result"]) == ("better", "disqualified")
    assert after["none"]["Why"] == "1 attempt left no samples."
    assert after["none"]["Worst of each repeat"].count(None) == 1
    assert (after["never ran"]["Worst"], after["never ran"]["Tail"]) == (None, None)


def test_an_empty_attempt_does_not_make_a_trial_whole(tried):
    shutil.rmtree(tried / "trial-None-5")
    empty_attempt(tried, None)
    assert not any(one.is_whole for one in Analysis(read_all([tried])).proofs[0].trials)
