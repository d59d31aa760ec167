"""What the page's general sections say, and that they leave nothing out."""

import gzip

import pytest
from run_builder import MS, US, edit_json, make_run

from wcrt.readers import read_all
from wcrt.report.charts import side_by_side, theme
from wcrt.report.sections import distributions, validity, verdicts
from wcrt.report.text.answer import answers
from wcrt.stats.analysis import Analysis


def surveyed(folder):
    return Analysis(read_all([folder]))


def first_screen(analysis):
    return [(one.title, one.parts[0].headline, " ".join(one.parts[0].sentences)) for one in answers(analysis)]


def other_workload(path, durations, **more):
    run = make_run(path, durations, **more)
    edit_json(run / "run.json", workload="pi")
    return run


def miss_in_a_second_workload(folder):
    other_workload(folder / "b", [400 * MS], period_ns=100 * MS)


def miss_in_a_control(folder):
    for remedy, worst_ns in {None: 400 * MS, "a change": MS}.items():
        run = make_run(folder / str(remedy), [worst_ns], variant="trial", period_ns=100 * MS)
        edit_json(run / "study.json", subject="stock netio", stage="trial", remedy=remedy)


def miss_under_probes(folder):
    make_run(folder / "b", [400 * MS], period_ns=100 * MS, probes="functions")


@pytest.mark.parametrize("plant", [miss_in_a_second_workload, miss_in_a_control, miss_under_probes])
def test_the_page_tells_of_every_miss_that_check_counts(tmp_path, plant):
    make_run(tmp_path / "a", [MS] * 6000, period_ns=100 * MS)
    assert first_screen(surveyed(tmp_path))[0][1] == "Yes"
    plant(tmp_path)
    analysis = surveyed(tmp_path)
    assert any(
        "400 ms" in told and ("No" in reply or "missed" in told) for _, reply, told in first_screen(analysis)
    )
    (section,) = verdicts.sections(analysis)
    assert [row[1] for sheet in section.blocks if "Verdict" in sheet.columns for row in sheet.rows] == [
        "met",
        "missed",
    ]


def test_a_studys_pass_with_function_probes_is_not_counted(tmp_path):
    make_run(tmp_path / "a", [MS] * 6000, period_ns=100 * MS, variant="plain")
    make_run(tmp_path / "b", [400 * MS], period_ns=100 * MS, variant="plain", probes="functions")
    assert [reply for _, reply, _ in first_screen(surveyed(tmp_path))] == ["Yes"]


def test_beside_real_time_each_headline_and_title_says_if_it_is_emulated(tmp_path):
    make_run(tmp_path / "a", [111 * US], time="instruction-counted")
    make_run(tmp_path / "b", [222 * US])
    analysis = surveyed(tmp_path)
    marks = [("111 µs" in told, "emulated" in title) for title, _, told in first_screen(analysis)]
    assert sorted(marks) == [(False, False), (True, True)]
    titles = ["netio: response time (emulated time)", "netio: response time"]
    assert [
        side_by_side.ranking(analysis, measurement).title for measurement in analysis.measurements
    ] == titles
    assert [section.title for section in distributions.sections(analysis)] == titles


def test_an_empty_attempt_costs_no_plot_and_is_no_dot_at_zero(tmp_path):
    for name, durations in {"a": [100 * US, 700 * US], "a-cut": [], "b": [100 * US, 800 * US]}.items():
        make_run(tmp_path / name, durations, variant="netio")
    analysis = surveyed(tmp_path)
    (section,) = distributions.sections(analysis)
    (plot,) = section.blocks[-2].chart.concat
    assert plot.title.text == "stock, netio (1 run left no samples)"
    ranking = theme.spec(side_by_side.ranking(analysis, analysis.measurements[0]), emulated=False)
    assert {row["us"] for rows in ranking["datasets"].values() for row in rows} == {700, 800}


@pytest.mark.parametrize("first_kernels", [("stock",), ("stock", "rt")])
def test_kernel_options_are_listed_once_whichever_workload_met_them(tmp_path, first_kernels):
    runs = {make_run(tmp_path / f"a-{kernel}", [US], kernel=kernel): kernel for kernel in first_kernels}
    runs |= {other_workload(tmp_path / f"b-{one}", [US], kernel=one): one for one in ("stock", "rt")}
    for run, kernel in runs.items():
        (run / "system/before").mkdir(parents=True)
        config = f"CONFIG_HZ={1000 if kernel == 'rt' else 250}\n"
        (run / "system/before/config.gz").write_bytes(gzip.compress(config.encode()))
    (section,) = validity.sections(surveyed(tmp_path))
    rows = [row for block in section.blocks for row in getattr(block, "rows", [])]
    assert [row[1] for row in rows if row[0] == "CONFIG_HZ"] == ["250", "1000"]
