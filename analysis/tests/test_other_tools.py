import gzip
import json
import shutil
import subprocess

import numpy as np
import pytest
import tool_output as printed
from hypothesis import given, settings
from hypothesis import strategies as st
from wcrt_command import kinds, refusal, stats_of

from wcrt.readers.formats import document

THREADS = [[5, 5, 6, 9, 31], [5, 7, 7, 8, 9000]]
threads = st.lists(
    st.lists(st.integers(1, 30) | st.integers(1, 10**6), min_size=1, max_size=20), min_size=1, max_size=4
)


def saved(folder, text, name="file"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("printer", printed.PRINTERS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(threads)
def test_what_a_tool_printed_is_read_back(tmp_path_factory, printer, threads):
    figures = stats_of(saved(tmp_path_factory.mktemp("tool"), printer(threads)))
    raw = np.concatenate(threads)
    assert (figures["samples"], figures["min_us"], figures["max_us"]) == (len(raw), raw.min(), raw.max())
    median = np.percentile(raw, 50, method="inverted_cdf")
    if printer is printed.cyclictest_summary or median >= 256:
        assert figures["p50_us"] is None or median <= figures["p50_us"] <= median * 1.016
    elif printer is printed.rtla:
        assert median <= figures["p50_us"] <= raw.max()  # it does not print the width of its buckets
    else:
        assert median <= figures["p50_us"] <= median * (1.016 if printer is printed.fio_json else 1)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("summed", [False, True])
def test_overflows_count_and_the_sum_column_does_not(tmp_path, summed, sparse):
    figures = stats_of(saved(tmp_path, printed.cyclictest_histogram(THREADS, 40, summed, sparse)))
    assert (figures["samples"], figures["overflows"], figures["max_us"]) == (10, 1, 9000)
    assert (figures["p50_us"], figures["p90_us"], figures["p99_us"]) == (7, 31, None)
    assert figures["measures"] == "wake-up latency"


def test_a_histogram_after_many_screens_of_progress(tmp_path):
    progress = ("\x1b[3A" + printed.cyclictest_summary([[5], [5]])) * 4000
    assert stats_of(saved(tmp_path, progress + printed.cyclictest_histogram(THREADS)))["p50_us"] == 7


def test_a_histogram_with_rows_elided_gives_no_percentiles(tmp_path):
    text = printed.cyclictest_histogram(THREADS).replace("000005 000002\t000001", "...")
    figures = stats_of(saved(tmp_path, text))
    assert (figures["samples"], figures["max_us"], figures["p50_us"]) == (10, 9000, None)


def test_cyclictests_negative_minimum_is_reported(tmp_path):
    text = printed.cyclictest_histogram(THREADS).replace(
        "Min Latencies: 00005", f"Min Latencies: {2**64 - 3}"
    )
    figures = stats_of(saved(tmp_path, text))
    assert figures["min_us"] == -3 and "negative" in kinds(figures)


@pytest.mark.parametrize("printer", [printed.cyclictest_histogram, printed.cyclictest_verbose])
def test_cyclictest_in_nanoseconds_takes_the_flag(tmp_path, printer):
    assert stats_of(saved(tmp_path, printer(THREADS)), "--unit", "ns")["max_us"] == 9


def test_a_stated_unit_outranks_the_flag_and_says_so(tmp_path):
    figures = stats_of(saved(tmp_path, printed.rtla(THREADS, unit="nanoseconds (ns)")), "--unit", "ms")
    assert figures["max_us"] == 9
    assert any("not applied" in finding["message"] for finding in figures["findings"])


def test_lines_that_cyclictest_skipped_count_as_lost(tmp_path):
    figures = stats_of(saved(tmp_path, "       0:       0:      12\n       0:       9:      15\n"))
    assert (figures["samples"], figures["lost"]) == (10, 8)


def test_rtla_shows_the_thread_and_offers_the_interrupt(tmp_path):
    path = saved(tmp_path, printed.rtla(THREADS))
    figures = stats_of(path)
    assert (figures["p50_us"], figures["overflows"], figures["length_s"]) == (7, 1, 601)
    assert stats_of(path, "--column", "irq")["max_us"] == 4500


def test_rtlas_wide_buckets_never_understate(tmp_path):
    assert stats_of(saved(tmp_path, printed.rtla([[3, 14, 17, 25]], width=10)))["p50_us"] == 19


@pytest.mark.parametrize(
    "printer", [printed.cyclictest_histogram, printed.cyclictest_json, printed.rtla, printed.fio_json]
)
def test_two_runs_in_one_file_are_refused(tmp_path, printer):
    assert "of its own" in refusal("stats", saved(tmp_path, printer(THREADS) + "\n" + printer([[5], [6]])))


@pytest.mark.parametrize("printer", [p for p in printed.PRINTERS if p is not printed.csv])
def test_a_cut_off_file_never_gives_a_number_that_was_not_in_it(tmp_path, printer):
    threads = [[5, 7, 123_456]]
    text = printer(threads, 9) if printer is printed.cyclictest_histogram else printer(threads)
    for length in range(max(1, len(text) - 330), len(text), 1 if len(text) < 200 else 3):
        try:
            worst_us = stats_of(saved(tmp_path, text[:length], "a_clat.1.log"))["max_us"]
        except AssertionError as refused:
            assert "wcrt: " in str(refused)
        else:
            assert worst_us in ((None, 123_456) if "Hist" in text or "RTLA" in text else (5, 7, 123_456))


def test_a_fio_log_of_unknown_age_asks_for_its_unit(tmp_path):
    path = saved(tmp_path, "1, 120, 0, 4096\n2, 340, 0, 4096\n")
    assert "--unit" in refusal("stats", path)
    assert stats_of(path, "--unit", "us")["max_us"] == 340


def test_a_fio_log_of_windows_gives_only_a_floor(tmp_path):
    figures = stats_of(saved(tmp_path, "500, 81000, 990000, 0, 0, 0\n1000, 82000, 91000, 0, 0, 0\n"))
    assert (figures["max_us"], figures["max_at_least_us"], figures["samples"]) == (None, 990, None)


@pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
def test_real_fios_log_and_json_agree(tmp_path):
    flags = [
        "--name=a",
        "--size=512k",
        "--rw=randrw",
        "--write_lat_log=a",
        "--write_bw_log=a",
        "--log_offset=1",
    ]
    command = ["fio", *flags, "--output-format=json+,normal", "--output=out"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    log, summary = stats_of(tmp_path / "a_clat.1.log"), stats_of(tmp_path / "out")
    assert (log["samples"], log["max_us"]) == (128, summary["max_us"])
    assert log["p50_us"] <= summary["p50_us"] <= log["p50_us"] * 1.016
    assert "bw log" in refusal("stats", tmp_path / "a_bw.1.log")


def test_an_fsync_longer_than_any_io_is_pointed_out(tmp_path):
    report = json.loads(printed.fio_json([[5]]))
    report["jobs"][0]["sync"] = {"total_ios": 1, "lat_ns": {"min": 10**9, "max": 10**9}}
    assert "hidden-worst" in kinds(stats_of(saved(tmp_path, json.dumps(report))))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "is empty"),
        (b"\x7fELF\0\0\0", "binary"),
        (b"PK\x03\x04sheet", "spreadsheet"),
        (b"PERFILE2", "perf.data"),
        (b"<!DOCTYPE html>\n1\n", "HTML"),
        (b'{"latency": [1, 2]}', "not cyclictest's"),
        (b"Dear reader,\nnothing here.\n", "holds no latencies"),
        (gzip.compress(b"latency_us\n" + b"12\n" * 999)[:-12], "cut off"),
        (b"\x1f\x8bnot gzip at all", "damaged gzip"),
        (gzip.compress(b"\n" * 2**20) * 4000, "more than 100,000,000 lines"),
        (gzip.compress(b"1" * 2**20) * 4000, "unpacks to over"),
        (b"latency_us\n1\n" + b"1" * 9 * 2**20, "a line of over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_holds_no_latencies_is_refused(tmp_path, content, complaint):
    (tmp_path / "file").write_bytes(content)
    assert complaint in refusal("stats", tmp_path / "file")


def test_an_enormous_file_is_refused_unread(tmp_path):
    with (tmp_path / "file").open("wb") as file:
        file.write(b"latency_us\n1\n")
        file.truncate(document.STREAM_LIMIT + 1)
    assert "the limit" in refusal("stats", tmp_path / "file")


def test_a_later_summary_does_not_hide_an_earlier_runs_worst_case(tmp_path):
    text = printed.cyclictest_summary([[5, 9000]]) + printed.cyclictest_summary([[5, 40]])
    assert "of its own" in refusal("stats", saved(tmp_path, text))
