import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
import vl_convert
from run_builder import US, edit_json, make_run

from wcrt.builtin import io
from wcrt.model.units import format_us
from wcrt.readers import read_all
from wcrt.report import page
from wcrt.report.charts import theme
from wcrt.report.section import Figure
from wcrt.report.tables import summaries
from wcrt.stats.analysis import Analysis

HOLDS, FAILS, UNJUDGED = "holds", "does not hold", "cannot be judged here"


class Study:
    """Plants runs whose figures are known."""

    def __init__(self, folder):
        self.folder, self.numbers, self.rng = folder, itertools.count(), np.random.default_rng(1)

    def add(self, table, options, typical_ns, facts=None, complete=True, samples=25, **more):
        durations = typical_ns * self.rng.lognormal(0, 0.05, samples)
        path = self.folder / f"{next(self.numbers):03}"
        make_run(path, durations, options=options, variant=f"{table} {options}", **more)
        (path / "samples/cycles").rename(path / "samples" / table)
        edit_json(path / "run.json", workload=table, headline=table, tables={table: {"measures": "time"}})
        totals = json.loads((path / "end.json").read_text())["tables"]["cycles"]
        edit_json(path / "end.json", tables={table: totals}, facts=facts or {}, complete=complete)
        edit_json(path / "study.json", study="io")

    def engine(self, engine, *rates, options=None, **more):
        usual = {
            "pattern": "randread",
            "direct": True,
            "sync": False,
            "size": 1 << 27,
            "block": 4096,
            "depth": 64,
        }
        for rate in rates:
            self.add(
                "operations",
                usual | {"engine": engine} | (options or {}),
                64e9 / rate,
                {"iops": rate},
                **more,
            )

    def four_engines(self, uring=(25_000, 26_000), **more):
        rates = {"sync": (5000, 5100), "uring": uring, "libaio": (24_000, 24_500), "posixaio": (6000, 6100)}
        for engine, repeats in rates.items():
            self.engine(engine, *repeats, **more)

    def images(self, per_write, ring, control):
        writers = {("sync", 0): 1, ("ring-per-write", 0): per_write, ("uring", 9): ring, ("sync", 9): control}
        for side, ((name, gather), factor) in itertools.product((64, 256), writers.items()):
            self.add("images", {"io": name, "side": side, "gather": gather}, side * factor * US)

    def echo(self, backend, connections, *rates):
        for rate in rates:
            facts = {"round_trips_per_s": rate, "server_cpu_ns_per_round_trip": 1e9 / rate}
            self.add(
                "round_trips", {"backend": backend, "connections": connections, "payload": 64}, 50 * US, facts
            )

    @property
    def sections(self):
        return {section.title: section for section in io.sections(Analysis(read_all([self.folder])))}

    def claim(self, words, where=""):
        """Our figures and the verdict."""
        sheet = self.sections[f"Published claims on io_uring{where}"].blocks[1]
        (row,) = (row for row in sheet.rows if words in row[0])
        return row[2:]


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.mark.parametrize(
    ("uring", "verdict"), [((25_000, 26_000), HOLDS), ((7000, 8000), FAILS), ((7000, 26_000), UNJUDGED)]
)
def test_the_verdicts_on_engines_follow_the_runs(study, uring, verdict):
    study.four_engines(uring)
    for claim in ("In random reads", "Without polling", "mean read latency"):
        assert study.claim(claim)[1] == verdict
    assert study.claim("In sequential reads")[1] == UNJUDGED


def test_unlike_runs_stay_out_of_a_claim(study):
    study.four_engines()
    study.engine("uring", 10, 10, options={"direct": False})
    study.engine("uring", 10, 10, options={"size": 1 << 20})
    study.engine("uring", 10, 10, options={"sqpoll": True})
    study.engine("uring", 10, probes="functions")
    assert study.claim("In random reads") == (
        "sync 5,050, io_uring 25,500, POSIX AIO 6,050, libaio 24,250 IOPS",
        HOLDS,
    )


def test_each_kernel_is_judged_by_itself(study):
    study.four_engines()
    study.four_engines((7000, 8000), kernel="rt")
    assert [study.claim("In random reads", where)[1] for where in (" (stock)", " (rt)")] == [HOLDS, FAILS]


def test_an_emulated_disk_settles_nothing(study):
    study.four_engines(time="instruction-counted")
    assert study.claim("In random reads")[1] == UNJUDGED


def test_sqpoll_is_not_taken_for_the_polling_of_the_claim(study):
    study.four_engines()
    study.engine("uring", 50_000, 51_000, options={"sqpoll": True})
    assert study.claim("well ahead")[1] == UNJUDGED
    study.engine("uring", 50_000, 51_000, options={"iopoll": True})
    assert study.claim("well ahead")[1] == HOLDS


@pytest.mark.parametrize(
    ("factors", "verdict", "words"),
    [
        ((5, 0.5, 0.3), HOLDS, ["reverses the result at 2", "same batches: slower at 2 of 2"]),
        ((5, 2, 3), HOLDS, ["does not reverse", "same batches: faster at 2 of 2"]),
        ((1, 1, 1), FAILS, ["not clearly slower", "no clear difference at 2 of 2"]),
    ],
)
def test_the_tiff_answer_follows_the_runs(study, factors, verdict, words):
    study.images(*factors)
    headline = " ".join(study.sections["TIFF writing"].headlines)
    assert all(phrase in headline for phrase in words), headline
    assert study.claim("above 64×64")[1] == verdict
    assert study.claim("At 64×64")[1] != verdict


@pytest.mark.parametrize(("rate", "verdict"), [(2000, HOLDS), (500, FAILS)])
def test_echo_is_judged_at_the_most_connections(study, rate, verdict):
    for connections, uring in ((1, 1e6 / rate), (256, rate)):
        study.echo("epoll", connections, 1000, 1010)
        study.echo("uring", connections, uring, uring + 10)
    assert study.claim("epoll server")[1] == verdict


def test_every_chart_draws(study):
    study.four_engines()
    study.four_engines(options={"pattern": "write"})
    study.engine("uring", 9000, options={"depth": 4})
    study.images(5, 0.5, 0.3)
    study.echo("epoll", 1, 1000)
    study.echo("epoll", 16, 3000)
    blocks = (block for section in study.sections.values() for block in section.blocks)
    specs = [theme.spec(block.chart, emulated=False) for block in blocks if isinstance(block, Figure)]
    labels = ("25,500", "99th percentile", "256×256", "Round trips a second")
    for spec, label in zip(specs, labels, strict=True):
        assert label in vl_convert.vegalite_to_svg(spec)


def test_other_runs_get_no_section(tmp_path):
    make_run(tmp_path / "netio", [100, 200])
    assert not list(io.sections(Analysis(read_all([tmp_path]))))


def test_traced_and_untraced_runs_are_no_repeats(study):
    study.four_engines(probes="none")
    study.four_engines((7000, 8000), probes="events")
    assert study.claim("In random reads", " (probes none)")[1] == HOLDS
    assert study.claim("In random reads", " (probes events)")[1] == FAILS


def iops_by_title(runs):
    found = {one.title: one.blocks[-1] for one in io.sections(Analysis(runs)) if "File I/O" in one.title}
    return {title: [row[one.columns.index("IOPS")] for row in one.rows] for title, one in found.items()}


def two_cards(folder):
    for card, rate in {"cardA": 500, "cardB": 2000}.items():
        study = Study(folder / card)
        study.engine("sync", rate)
        study.engine("uring", 2 * rate)
    return read_all([folder / "cardA", folder / "cardB"])


@pytest.mark.parametrize("in_a_study", [True, False])
@pytest.mark.parametrize("labelled", [True, False])
def test_two_cards_are_no_repeats(tmp_path, labelled, in_a_study):
    runs = [
        replace(
            run, label=run.found_in.name[-1] if labelled else None, study=run.study if in_a_study else None
        )
        for run in two_cards(tmp_path)
    ]
    card = "" if labelled else "card"
    assert iops_by_title(runs) == {
        f"File I/O engines ({card}A)": [500, 1000],
        f"File I/O engines ({card}B)": [2000, 4000],
    }


@pytest.mark.parametrize("trait", ["release", "version"])
def test_two_builds_of_a_kernel_are_no_repeats(tmp_path, trait):
    for run in two_cards(tmp_path):
        edit_json(run.path / "run.json", host={"time": "real", trait: run.found_in.name})
    assert list(iops_by_title(read_all([tmp_path])).values()) == [[500, 1000], [2000, 4000]]


def test_a_label_for_each_engine_keeps_them_side_by_side(study):
    study.engine("sync", 500)
    study.engine("uring", 1000)
    runs = [replace(run, label=run.path.name, study=None) for run in read_all([study.folder])]
    assert iops_by_title(runs) == {"File I/O engines": [500, 1000]}


def last_rows(section):
    sheet = section.blocks[-1]
    return [dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows]


def test_an_invalid_repeat_keeps_its_worst_case_and_stops_its_claims(study):
    study.four_engines()
    study.engine("uring", 10, complete=False)
    study.engine("mmap", 10, complete=False, samples=0)
    ours, verdict = study.claim("In random reads")
    assert verdict == UNJUDGED and "io_uring is invalid. The run was cut short" in ours
    rows = {row["Engine"]: row for row in last_rows(study.sections["File I/O engines"])}
    assert (rows["io_uring"]["Invalid runs"], rows["io_uring"]["IOPS"]) == ("1 of 3", 25_500)
    assert rows["io_uring"]["Worst"].ns > 6e9
    assert (rows["mmap"]["Invalid runs"], rows["mmap"]["Worst"]) == ("1 of 1", None)


def test_an_invalid_echo_run_stays_in_its_table(study):
    study.echo("epoll", 1, 1000, 1010)
    study.echo("uring", 1, 2000, 2010)
    study.add("round_trips", {"backend": "uring", "connections": 1, "payload": 64}, 5e9, complete=False)
    assert study.claim("epoll server")[1] == UNJUDGED
    assert last_rows(study.sections["TCP echo"])[1]["Worst"].ns > 4e9


@pytest.mark.parametrize("samples", [25, 0])
def test_an_invalid_image_run_stops_the_tiff_answer(study, samples):
    study.images(5, 0.5, 0.3)
    study.add("images", {"io": "sync", "side": 256, "gather": 0}, 256 * US, complete=False, samples=samples)
    assert (study.claim("above 64×64")[1], study.claim("At 64×64")[1]) == (UNJUDGED, FAILS)
    section = study.sections["TIFF writing"]
    assert "invalid runs of write at 256×256" in section.headlines[0]
    assert [row["Outcome"] for row in last_rows(section)[:2]] == ["slower", "invalid"]


def test_the_tiff_section_says_which_runs_it_left_out(study):
    for durable, samples in ((True, 5), (False, 25)):
        for name, typical_ns in {"sync": 100 * US, "ring-per-write": 900 * US}.items():
            options = {"io": name, "side": 64, "gather": 0, "durable": durable}
            study.add("images", options, typical_ns, samples=samples)
    section = study.sections["TIFF writing"]
    told = "uses the runs with durable=no, and leaves out 2 runs whose worst case was"
    assert told in section.blocks[0] and told in section.headlines[-1]
    assert told in study.sections["Published claims on io_uring"].blocks[1].note


def test_a_claim_takes_the_longer_runs_and_says_so(study):
    study.four_engines((7000, 8000), options={"size": 1 << 21}, samples=5)
    study.four_engines()
    assert study.claim("In random reads")[1] == HOLDS
    note = study.sections["Published claims on io_uring"].blocks[1].note
    assert "random reads uses the runs with size=134217728, and leaves out 8 runs" in note


@pytest.mark.parametrize("kernels", [("stock",), ("stock", "rt")])
def test_reads_are_not_ranked_against_writes(study, kernels):
    for kernel, (pattern, rate) in itertools.product(kernels, {"read": 9000, "write": 90}.items()):
        study.engine("sync", rate, rate, options={"pattern": pattern}, kernel=kernel)
    analysis = Analysis(read_all([study.folder]))
    pairs = [row[:2] for row in summaries.contrasts(analysis, analysis.measurements[0]).rows]
    assert len(pairs) == 2 * (len(kernels) - 1)
    assert all(new.removeprefix("rt") == old.removeprefix("stock") for new, old in pairs)
    worst_cases = page.render(analysis).partition('<section id="worst-cases">')[2].partition("</section>")[0]
    assert "<figure>" not in worst_cases
    assert worst_cases.count('<span class="badge') == len(pairs)
    assert all(format_us(run.jobs.distribution.max_ns) in worst_cases for run in analysis.runs)


@pytest.mark.parametrize(("batches", "given"), [((2, 32), False), ((1, 1), True)])
def test_a_sweep_holds_the_batch_fixed_or_leaves_it_to_iobench(study, batches, given):
    for depth, batch in zip((4, 64), batches, strict=True):
        study.engine("uring", 100 * depth, options={"depth": depth, "batch": batch})
    for manifest in study.folder.glob("*/run.json") if given else ():
        edit_json(manifest, command=["iobench", "--batch=1"])
    assert isinstance(study.sections["File I/O engines"].blocks[0], Figure)
