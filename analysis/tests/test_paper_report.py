"""The paper's claims, on made-up runs in which each effect is planted or left out."""

import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
from run_builder import BOOT_NS, MS, US, edit_json, event_line, write_chunks, write_json

from wcrt import builtin
from wcrt.builtin import paper
from wcrt.builtin.claims import Standing, judge_all
from wcrt.builtin.paper import anatomy, contention, locks
from wcrt.builtin.paper.allocations import thinned
from wcrt.builtin.paper.counts import SWITCHES, counted_per_row
from wcrt.builtin.paper.experiments import Evidence
from wcrt.builtin.paper.judges import CLAIMS
from wcrt.model.errors import WcrtError
from wcrt.readers import read, read_all
from wcrt.report import page
from wcrt.report.charts import theme
from wcrt.report.section import Figure
from wcrt.report.tables.sheet import Sheet
from wcrt.stats.analysis import Analysis

MB = 1 << 20
WRITER, WORKERS = 20, (11, 12, 13, 14)
STEP = 100 * MS


def spans(durations, **columns):
    durations = np.asarray(durations, dtype=np.int64)
    rows = pl.DataFrame({"start_ns": BOOT_NS + STEP * np.arange(len(durations)), "duration_ns": durations})
    return rows.with_columns(
        pl.Series(name, np.resize(values, rows.height), dtype=pl.Int64) for name, values in columns.items()
    )


def save(path, workload, probes, options, tables, **probe):
    threads = [
        {"role": "task", "name": f"t{at}", "tid": tid, "cpus": "0-3"} for at, tid in enumerate(WORKERS)
    ]
    declared = {
        name: {"measures": "response time", "columns": [{"name": column} for column in rows.columns[2:]]}
        for name, rows in tables.items()
    }
    write_json(path / "run.json", {
        "format": 1, "workload": workload, "options": {"io": "sync"} | options, "host": {"time": "real"},
        "threads": [*threads, {"role": "writer", "tid": WRITER}],
        "headline": next(iter(tables)), "tables": declared,
    })  # fmt: skip
    write_json(path / "end.json", {"complete": True})
    write_json(path / "probe.json", {"probes": probes} | probe)
    write_json(path / "study.json", {"study": "paper", "kernel": "stock", "variant": path.name})
    for name, rows in tables.items():
        write_chunks(path / "samples" / name, rows, chunk_rows=250)
    return path


def trace(run, number, kind, lines, events=()):
    coverage = {"kind": kind, "scope": "system", "events": list(events), "covered_ns": [[0, 100 * BOOT_NS]]}
    write_json(run / f"trace/{number:06}.json", coverage)
    (run / f"trace/{number:06}.txt").write_text("".join(lines))


def save_netio(folder, planted):
    spikes = np.resize([5 * MS, *[0] * 49], 500)
    in_file = 50 * US + (spikes if planted else 0)
    inline = {"cycles": spans(320 * US + spikes, wake_ns=20 * US, write_ns=in_file)}
    save(folder / "inline", "netio", "events", {"write": "inline", "durable": False}, inline)

    handing_over = US if planted else 20 * MS
    cycles = spans(np.full(500, 319 * US + handing_over), wake_ns=20 * US, write_ns=handing_over)
    times = np.resize([30 * MS, *[100 * US] * 9], 50)
    for forced in (False, True):
        writes = spans(MS + times * (50 if forced and planted else 1), submitted_ns=MS)
        options = {"write": "buffered", "durable": forced}
        save(folder / f"buffered-{forced}", "netio", "events", options, {"cycles": cycles, "writes": writes})
    during_ns = 2 * MS if planted else 50 * MS
    events = ("sched:sched_switch", "mmc:mmc_request_start")
    lines = [
        event_line(BOOT_NS + write * STEP + during_ns, event, tid=WRITER)
        for write in range(0, 50, 10)
        for event in events
    ]
    trace(folder / "buffered-False", 1, "kernel", [], ["page-faults"])
    trace(folder / "buffered-False", 2, "kernel", lines, events)


def save_pi(folder, planted):
    for sharing, cost in {"mutex": 20 if planted else 1, "slots": 1}.items():
        tables = {
            "runs": spans([MS] * 10),
            "many": spans([MS] * 401),
            "threads": spans([cost * 100 * US] * 40, thread=WORKERS, run=np.arange(40) // 4),
        }
        if sharing == "mutex":
            overtaken = np.resize([0, 4, 758 if planted else 3, 1], 400)
            tables["waits"] = spans(US + 1000 * overtaken, thread=WORKERS, run=0, overtaken=overtaken)
        options = {"sharing": sharing, "inversion": False}
        save(folder / f"{sharing}-timed", "pi", "none", options, tables)
        counted = save(folder / f"{sharing}-counted", "pi", "events", options, tables)
        write_json(counted / "counts.json", {"events": {SWITCHES: 50 * cost}})
    functions = [{"name": "pi_lock", "entry": "w:pi_lock", "return": "w:pi_lock__return"}]
    probed = save(
        folder / "probed", "pi", "functions", {"sharing": "mutex", "inversion": False}, tables,
        functions=functions, probe_cost_ns=8 * US if planted else 200,
    )  # fmt: skip
    trace(probed, 1, "functions", [
        event_line(BOOT_NS + offset, event, tid=tid)
        for tid in WORKERS
        for offset, event in ((0, "w:pi_lock"), (4 * US, "w:pi_lock__return"))
    ])  # fmt: skip


def allocation_rows(sizes, times, touched):
    count = np.arange(len(sizes))
    return spans(
        times, run=count, status=0, bytes=sizes, touched=touched, pages=np.asarray(touched) // 4096,
        process=500 + count, malloc_ns=US, touch_ns=np.asarray(times) // 10, free_ns=US,
    )  # fmt: skip


def save_alloc(folder, planted):
    sizes = np.random.default_rng(1).integers(40, 4 * MB, 300)
    times = (MS + 40 * sizes) * np.linspace(1, 1 if planted else 1.5, 300)
    options = {"anatomy": False, "process": "fresh", "memory": "unlocked"}
    save(folder / "stress", "alloc", "none", options, {"runs": allocation_rows(sizes, times, sizes)})

    rows = allocation_rows([1024, MB, MB], [MS] * 3, [1024, MB, 0])
    run = save(folder / "anatomy", "alloc", "functions", options | {"anatomy": True}, {"runs": rows})
    during = (
        [anatomy.BRK, anatomy.BRK],
        [anatomy.MMAP, *[anatomy.PAGE_ALLOC, "page-faults/period=1/"] * 257],
        [anatomy.MMAP, *[anatomy.PAGE_ALLOC] * (2 if planted else 257)],
    )

    def line(case, offset, event, process=None):
        pid = process or 500 + case
        return re.sub(r"412/\d+", f"{pid}/{pid}", event_line(BOOT_NS + case * STEP + offset, event))

    marks = [line(case, at * MS, f"w:{mark}") for case in range(3) for at, mark in enumerate(anatomy.MARKS)]
    events = [line(case, MS + 1 + at, event) for case in range(3) for at, event in enumerate(during[case])]
    strays = [line(0, 5, anatomy.MMAP), line(0, 3 * MS, anatomy.MMAP), line(0, MS + 5, anatomy.MMAP, 999)]
    trace(run, 1, "functions", marks)
    trace(run, 2, "kernel", events + strays, [anatomy.BRK, anatomy.MMAP, anatomy.PAGE_ALLOC])
    trace(run, 3, "kernel", [line for line in events if "page-faults" in line], ["page-faults"])


def make_paper(folder, planted=True):
    for save_runs in (save_netio, save_pi, save_alloc):
        save_runs(folder, planted)
    return folder


def judged(folder):
    return {claim.statement: found for claim, found in judge_all(CLAIMS, Evidence(read_all([folder])))}


def unjudged(folder):
    return {claim for claim, found in judged(folder).items() if found.standing is Standing.UNJUDGED}


def test_every_claim_holds_where_its_effect_is_planted(tmp_path):
    found = judged(make_paper(tmp_path))
    assert {one.standing for one in found.values()} == {Standing.HOLDS}
    ours = " | ".join(one.ours for one in found.values())
    for figures in (
        "490 of 500 under 1,000 µs; worst 5,300 µs; file calls are 100%",
        "from 5,300 µs to 300 µs; safe_write worst 30,000 µs",
        "both in 5 of 5 slow writes, and in 0 of 45 others",
        "median 5,000 µs against 100 µs (50×)",
        "worst wait 759 µs, overtaken 758 times; 100 of 400 waits",
        "20× (100.0 against 5.0 a run)",
        "1 KB: 2 brk, 0 mmap; 1 MB: 0 brk, 1 mmap; 257 page allocations when touched, 2 when not",
    ):
        assert figures in ours


def test_every_claim_fails_where_its_effect_is_absent(tmp_path):
    assert {one.standing for one in judged(make_paper(tmp_path, planted=False)).values()} == {Standing.FAILS}


@pytest.mark.parametrize(
    ("written", "instead", "told"),
    [
        ('"0-3"', '"0"', "On one core"),
        ('"real"', '"instruction-counted"', "an emulated one"),
        ('"headline": "runs"', '"headline": "many"', "hardly met at the lock (400 waits in 401 runs)"),
    ],
)
def test_nothing_is_concluded_from_threads_that_do_not_contend(tmp_path, written, instead, told):
    for path in make_paper(tmp_path).glob("mutex-*/run.json"):
        path.write_text(path.read_text().replace(written, instead))
    assert unjudged(tmp_path) == {claim.statement for claim in CLAIMS if "mutex" in claim.statement}
    (section,) = locks.sections(Analysis(read_all([tmp_path])))
    assert told in section.headlines[0]


def test_a_writer_thread_gets_no_credit_for_a_spike_that_was_elsewhere(tmp_path):
    elsewhere = spans([30 * MS, *[300 * US] * 99], wake_ns=0, write_ns=50 * US)
    write_chunks(make_paper(tmp_path) / "inline/samples/cycles", pl.concat([elsewhere] * 5), chunk_rows=250)
    assert unjudged(tmp_path) == {"A writer thread cuts the task's worst case"}


def test_without_spikes_nothing_causes_them(tmp_path):
    ripple = np.resize([60 * US, 0, 0, 0], 500)
    calm = spans(300 * US + ripple, wake_ns=0, write_ns=50 * US + ripple)
    write_chunks(make_paper(tmp_path) / "inline/samples/cycles", calm, chunk_rows=250)
    assert "File calls cause netio's spikes" in unjudged(tmp_path)


def test_without_an_sd_card_the_coincidence_is_not_judged(tmp_path):
    text = make_paper(tmp_path) / "buffered-False/trace/000002.txt"
    text.write_text(text.read_text().replace("mmc:mmc_request_start", "block:block_rq_issue"))
    assert unjudged(tmp_path) == {"Slow writes coincide with sched_switch and mmc_request_start"}


def test_a_trace_that_lost_events_gives_no_anatomy(tmp_path):
    edit_json(make_paper(tmp_path) / "anatomy/trace/000002.json", lost=1)
    assert unjudged(tmp_path) == {"1 KB uses brk; 1 MB uses mmap"}


def test_anatomy_counts_only_its_own_process_between_the_marks(tmp_path):
    save_alloc(tmp_path, planted=True)
    small, touched, _ = anatomy.specimens(read(tmp_path / "anatomy"))
    assert (small.before[anatomy.MMAP], small.during[anatomy.MMAP]) == (1, 0)
    assert touched.during["page-faults"] == 257
    assert touched.during["kmem:kmalloc"] is None


def test_a_run_cut_short_costs_only_its_claim_and_its_figure(tmp_path):
    (make_paper(tmp_path) / "stress/end.json").unlink()
    assert unjudged(tmp_path) == {"Time follows size, with no drift"}
    (section,) = paper.sections(Analysis(read_all([tmp_path])))
    assert sum(isinstance(block, Figure) for block in section.blocks) == 6
    assert section.blocks[-1].startswith("Figure 7 cannot be drawn. Its run of alloc is invalid.")


def test_the_page_has_seven_figures_and_reports_failing_claims(tmp_path):
    html = page.render(Analysis(read_all([make_paper(tmp_path, planted=False)])), builtin.sections)
    assert all(f'"Figure {number}. ' in html for number in range(1, 8))
    assert html.count('class="badge does-not-hold"') == len(CLAIMS)
    assert "the time drifts by +" in html


def test_other_studies_get_no_paper_section(tmp_path):
    for path in make_paper(tmp_path).glob("*/study.json"):
        edit_json(path, study="mine")
    assert not list(paper.sections(Analysis(read_all([tmp_path]))))


@pytest.mark.parametrize(("middle_starts_ns", "inverted"), [(10, 1), (6 * MS, 0)])
def test_a_wait_is_inverted_if_the_middle_thread_ran_inside_it(tmp_path, middle_starts_ns, inverted):
    waits = spans([5 * MS], thread=WORKERS[2], run=0, overtaken=0)
    threads = spans([MS] * 3, thread=WORKERS[:3], run=0).with_columns(
        start_ns=BOOT_NS + pl.Series([5, middle_starts_ns, -5])
    )
    run = save(tmp_path / "run", "pi", "none", {}, {"urgent": waits, "threads": threads, "waits": waits})
    ranked = [{"role": "task", "tid": tid, "priority": 10 + at} for at, tid in enumerate(WORKERS[:3])]
    edit_json(run / "run.json", threads=ranked)
    assert contention.inversions(read(run)) == inverted


def test_damaged_counts_are_named(tmp_path):
    save_pi(tmp_path, planted=True)
    (tmp_path / "mutex-counted/counts.json").write_text(json.dumps({"events": {SWITCHES: -1}}))
    with pytest.raises(WcrtError, match=r"counts\.json"):
        counted_per_row([read(tmp_path / "mutex-counted")], SWITCHES)


def test_thinning_keeps_the_outlier():
    rows = pl.DataFrame({"time": np.ones(50_000, np.int64)}).with_row_index()
    rows[31_337, "time"] = 9
    kept = thinned(rows, "time")
    assert kept.height <= 2000
    assert 31_337 in kept["index"]


@theme.unchecked()
def paper_section(*folders, baseline=()):
    (section,) = paper.sections(Analysis(read_all(folders), baseline=read_all(baseline)))
    return section


def claim_tables(section):
    return {one.title: one.rows for one in section.blocks if isinstance(one, Sheet) and not one.folded}


def another_inline_run(folder, **study):
    cycles = {"cycles": spans([900 * MS] * 20, wake_ns=0, write_ns=0)}
    run = save(folder / "other", "netio", "events", {"write": "inline", "durable": False}, cycles)
    edit_json(run / "study.json", **{"variant": "inline"} | study)
    return run


def test_remedies_and_baselines_stay_out_of_the_claims(tmp_path):
    expected = claim_tables(paper_section(make_paper(tmp_path / "new")))
    old = another_inline_run(tmp_path / "old")
    assert claim_tables(paper_section(tmp_path / "new", baseline=[old])) == expected
    another_inline_run(tmp_path / "new", stage="trial", subject="inline", remedy="priority 95")
    assert claim_tables(paper_section(tmp_path / "new")) == expected


def test_quick_runs_give_way_to_full_ones(tmp_path):
    expected = claim_tables(paper_section(make_paper(tmp_path)))
    another_inline_run(tmp_path, settings="quick")
    section = paper_section(tmp_path)
    assert claim_tables(section) == expected
    assert "leaves out 1 run" in section.blocks[2]


def test_two_variants_are_no_repeats(tmp_path):
    another_inline_run(make_paper(tmp_path), variant="inline, at another period")
    assert "File calls cause netio's spikes" in unjudged(tmp_path)


def test_a_quick_worst_case_is_not_set_against_a_full_one(tmp_path):
    manifest = make_paper(tmp_path) / "inline/run.json"
    manifest.write_text(manifest.read_text().replace('"measures"', '"period_ns": 10000000, "measures"'))
    assert unjudged(tmp_path) == {"A writer thread cuts the task's worst case"}


def test_each_release_and_each_folder_is_judged_by_itself(tmp_path):
    (expected,) = claim_tables(paper_section(make_paper(tmp_path / "a"))).values()
    other = another_inline_run(tmp_path / "b")
    assert claim_tables(paper_section(tmp_path / "a", other))["The claims, with kernel stock, a"] == expected
    edit_json(other / "run.json", host={"time": "real", "release": "6.13"})
    tables = claim_tables(paper_section(tmp_path))
    assert tables["The claims, with kernel stock"] == expected
    assert "The claims, with kernel stock, 6.13" in tables


def test_figure_7_draws_every_repeat(tmp_path):
    shutil.copytree(make_paper(tmp_path) / "stress", tmp_path / "stress-2")
    rows = allocation_rows([MB] * 300, [*[MS] * 299, 987 * MS], [MB] * 300)
    write_chunks(tmp_path / "stress-2/samples/runs", rows, chunk_rows=250)
    (points,) = theme.spec(paper_section(tmp_path).blocks[-1].chart, emulated=False)["datasets"].values()
    assert max(point["us"] for point in points) == 987_000


def test_the_anatomy_must_match_in_every_repeat(tmp_path):
    save_alloc(tmp_path / "a", planted=True)
    save_alloc(tmp_path / "b", planted=False)
    assert judged(tmp_path)["1 KB uses brk; 1 MB uses mmap"].standing is Standing.FAILS


def test_a_kernel_that_is_not_drawn_leaves_the_legend_for_the_caption(tmp_path):
    make_paper(tmp_path / "a")
    for path in make_paper(tmp_path / "b").glob("*/study.json"):
        edit_json(path, kernel="rt")
    for run in ("inline", "stress"):
        (tmp_path / "a" / run / "end.json").unlink()
    drawn = [block for block in paper_section(tmp_path).blocks if isinstance(block, Figure)]
    for number, figure in enumerate(drawn, 1):
        spec = json.dumps(theme.spec(figure.chart, emulated=False))
        assert ("Not drawn: kernel stock. Its run of" in figure.caption) == (number in (1, 7))
        assert ("kernel stock" not in spec) == (theme.COLOURS[0] not in spec) == (number in (1, 7))
