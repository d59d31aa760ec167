import csv
import json
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from run_builder import MS, US, add_cyclictest, edit_json, make_run, responses
from wcrt_command import refusal, wcrt

from wcrt import report
from wcrt.readers import read, read_all
from wcrt.report import page
from wcrt.report.charts import side_by_side
from wcrt.report.charts.binning import shared_bins
from wcrt.report.files import write_atomically
from wcrt.stats.analysis import Analysis
from wcrt.stats.timeline import timeline

FORMULA = '=HYPERLINK("x") | <b>[bold]\x1b[2J'


@pytest.fixture
def emulated(tmp_path):
    return make_run(tmp_path / "run", responses(np.random.default_rng(0), 500), time="instruction-counted")


@pytest.mark.parametrize("suffix", [".html", ".svg", ".csv", ".md", ".tex"])
def test_every_file_says_that_time_is_emulated(tmp_path, emulated, suffix):
    path = tmp_path / f"report{suffix}"
    report.write(read_all([emulated]), path)
    assert "mulated" in path.read_text()
    report.write(read_all([make_run(tmp_path / "real", [US, 2 * US])]), path)
    assert "mulated" not in path.read_text()


@pytest.mark.parametrize("command", ["stats", "compare", "check"])
def test_every_command_says_that_time_is_emulated(emulated, command):
    assert "Emulated time" in wcrt(command, emulated).out
    assert '"emulated": true' in wcrt(command, emulated, "--json").out


def test_a_narrow_terminal_loses_no_figure(tmp_path, monkeypatch):
    monkeypatch.setattr("wcrt.report.text.terminal._FITTED_WIDTH", 30)
    words = wcrt("compare", make_run(tmp_path, [7 * US] * 12_344 + [123_456 * US])).out.split()
    assert {"123,456", "12,345", "Samples"} <= set(words)


def test_pictures_and_json(tmp_path, emulated):
    starts = {"a.png": b"\x89PNG", "a.pdf": b"%PDF", "a.json": b"{"}
    assert wcrt("compare", emulated, *(f"-o{tmp_path / name}" for name in starts)).status == 0
    assert all((tmp_path / name).read_bytes().startswith(start) for name, start in starts.items())
    assert json.loads((tmp_path / "a.json").read_text())["groups"][0]["samples"] == 500


def test_one_outlier_among_a_million_is_drawn(tmp_path):
    durations = responses(np.random.default_rng(0), 1_000_000, stalls=0)
    durations[654_321] = 80 * MS
    run = read(make_run(tmp_path / "run", durations))
    assert (654_321 * MS, 80 * MS) in timeline(run.jobs).peaks.rows()
    assert shared_bins([run.jobs.distribution]).counts(run.jobs.distribution).sum() == 1_000_000
    report.write([run], tmp_path / "plot.svg")
    bars = [
        shape.get("d").replace("h", ",").replace("v", ",").strip("MZ").split(",")
        for shape in ElementTree.parse(tmp_path / "plot.svg").iter()
        if shape.get("aria-roledescription") == "rect mark"
    ]
    left, _, width, height, _ = max([float(number) for number in bar] for bar in bars)
    assert left > 350 and width >= 1.5 and height >= 8


def test_labels_stay_text(tmp_path, emulated):
    ended = wcrt(
        "compare",
        emulated,
        "--label",
        FORMULA,
        *(f"-o{tmp_path}/a.{suffix}" for suffix in ("csv", "md", "svg", "tex")),
    )
    assert "<b>[bold]" in ended.out and "\x1b" not in ended.out
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert row["Runs"].startswith("'=HYPERLINK")
    assert r"\| \<b\>\[bold\]" in (tmp_path / "a.md").read_text()
    assert r"$|$ $<$b$>${[}bold]" in (tmp_path / "a.tex").read_text()
    assert any("<b>[bold]" in text for text in ElementTree.parse(tmp_path / "a.svg").getroot().itertext())


def test_an_output_never_replaces_an_input(tmp_path, emulated):
    (tmp_path / "in.csv").write_text("latency_us\n5\n")
    assert "one of the inputs" in refusal("compare", tmp_path / "in.csv", "-o", tmp_path / "in.csv")
    assert "one of the inputs" in refusal("compare", emulated, "-o", emulated / "run.json")
    assert ".html" in refusal("compare", emulated, "-o", tmp_path / "report.docx")
    assert "cannot write" in refusal("compare", emulated, "-o", tmp_path / "in.csv/report.md")


@pytest.mark.parametrize(
    ("step", "survivor"), [("write", b"old"), ("sync", b"old"), ("rename", b"old"), ("after", b"new")]
)
def test_a_kill_leaves_the_old_report_or_the_new(tmp_path, step, survivor):
    path = tmp_path / "report.html"
    path.write_bytes(b"old")
    victim = Path(__file__).with_name("killed_writer.py")
    assert subprocess.run([sys.executable, victim, step, path], check=False).returncode < 0
    assert path.read_bytes()[:3] == survivor
    write_atomically(path, b"next")
    assert [file.name for file in tmp_path.iterdir()] == ["report.html"]


def test_ctrl_c_gives_one_line(emulated, monkeypatch):
    monkeypatch.setattr("wcrt.readers.read_all", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    ended = wcrt("stats", emulated)
    assert (ended.status, ended.err.strip()) == (130, "wcrt: interrupted")


def test_help_needs_no_heavy_import():
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", "import wcrt.cli"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not {"polars", "numpy", "altair", "scipy"} & set(ended.stderr.split())


def test_the_title_names_every_workload_but_the_yardstick(tmp_path):
    make_run(tmp_path / "a", [US])
    add_cyclictest(make_run(tmp_path / "b", []), [9 * US])
    assert page.title(Analysis(read_all([tmp_path]))) == "Worst-case response time of netio"
    other = make_run(tmp_path / "c", [US]) / "run.json"
    other.write_text(other.read_text().replace('"netio"', '"pi"').replace("response time", "time of a run"))
    assert page.title(Analysis(read_all([tmp_path]))) == "Worst cases of netio and pi"


def texts_in(picture):
    return " ".join(ElementTree.parse(picture).getroot().itertext())


def test_a_picture_draws_every_workload_that_its_title_counts(tmp_path):
    for worst_us, workload in enumerate(["netio", "pi", "alloc"], 701):
        edit_json(make_run(tmp_path / workload, [US, worst_us * US]) / "run.json", workload=workload)
    report.write(read_all([tmp_path]), tmp_path / "plot.svg")
    assert all(f"max {us} µs" in texts_in(tmp_path / "plot.svg") for us in (701, 702, 703))


@pytest.mark.parametrize("probes", ["events", "functions"])
def test_a_picture_says_when_probes_slowed_its_runs(tmp_path, probes):
    report.write([read(make_run(tmp_path / "run", [US], probes=probes))], tmp_path / "plot.svg")
    assert ("probes slowed" in texts_in(tmp_path / "plot.svg")) == (probes == "functions")


def test_a_kernel_has_one_colour_in_every_chart(tmp_path):
    for kernel in ("stock", "rt"):
        make_run(tmp_path / kernel, [US], kernel=kernel, variant="netio")
    for variant in ("a", "b"):
        edit_json(
            make_run(tmp_path / variant, [US], kernel="rt", variant=variant) / "run.json", workload="pi"
        )
    both, alone = Analysis(read_all([tmp_path])), Analysis(read_all([tmp_path / "rt"]))
    drawn = {
        (group.kernel, panel.series.colour_of(name))
        for analysis in (both, alone)
        for measurement in analysis.measurements
        for panel in side_by_side.panels(analysis, measurement)
        for name, group in panel.groups.items()
    }
    assert len(drawn) == len({colour for _, colour in drawn}) == 2
    bars = side_by_side.ranking(alone, alone.measurements[0]).layer[0]
    assert ("rt", bars.data["colour"].item()) in drawn


@pytest.mark.parametrize("suffix", report.FORMATS)
def test_an_output_replaces_only_an_earlier_one_unless_told_to(tmp_path, emulated, suffix):
    path = tmp_path / f"mine{suffix}"
    path.write_text("### Runs, and notes of my own\n")
    assert "--overwrite" in refusal("compare", emulated, "-o", path)
    assert path.read_text() == "### Runs, and notes of my own\n"
    repeat = make_run(tmp_path / "repeat", [US], time="instruction-counted")
    assert wcrt("compare", emulated, repeat, "--label=a", "-o", path, "--overwrite").status == 0
    assert wcrt("compare", emulated, "-o", path).status == 0


def test_no_output_replaces_another_runs_manifest(tmp_path, emulated):
    manifest = make_run(tmp_path / "other", [US]) / "run.json"
    assert "--overwrite" in refusal("compare", emulated, "-o", manifest)
    assert "--overwrite" in refusal("explain", emulated, "--perfetto", manifest)
