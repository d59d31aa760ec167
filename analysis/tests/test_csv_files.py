import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wcrt_command import kinds, refusal, stats_of

from wcrt.readers import read
from wcrt.readers.formats import document

TICKS = "".join(f"{1000 * n + n % 7}.5,0.9\n" for n in range(30))


def saved(folder, text, encoding="utf-8"):
    (folder / "file").write_bytes(text.encode(encoding))
    return folder / "file"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("12.5\n1234.5\n7\n", "--unit us"),
        ("12.5\r\n1234.5\r\n7", "--unit us"),
        ("12,5\n7\n1234,5\n", "--unit us"),
        ("12,5\n1234,5\n7,0\n", "--unit us --decimal comma"),
        ("12.5 us\n1.2345 ms\n7000 ns\n", ""),
        ("# latency in µs\n12.5\n\n1234.5\n# a pause\n7\n", ""),
        ("Latency [µs]\n12,5\n1234,5\n7,0\n", ""),
        ("latencyMs\n1.25e-2\n1.2345\n.007\n", ""),
        ("seconds\n0.0000125\n0.0012345\n0.000007\n", ""),
        ("Bench 3\nDate;2024-05-01\n;\nNr;Latenz (µs)\n1;12,5\n;\n2;1.234,5\n3;7\n", ""),
        ('sep=,\n"note","delay (us)"\n"a, b","12.5"\n"c\nd","1,234.5"\n"","7"\n', ""),
        ("cycle\tlatency\n\tus\n0\t12.5\n1\t1 234.5\n2\t7\n", ""),
        ("cycle  latency (us)\n0   12.5\n1   1234.5\n2   7\n", ""),
        ("| n | rtt_us |\n|---|---|\n| 0 | 12.5 |\n| 1 | 1234.5 |\n| 2 | 7 |\n", ""),
        ("n,latency_us\n0,12.5\nn,latency_us\n1,1234.5\n2,7\nTotal,1254\nEnd of report\n", ""),
        ("n,latency_us\n0,12.5\n1,1234.5\nTotal,1247\nn,latency_us\n0,7\nTotal,7\n", ""),
        (",wake_us,response_us\n0,1,12.5\n1,1,1234.5\n2,1,7\n", "--column response"),
        ("0,12.5\n1,1234.5\n2,7\n", "--column 2 --unit us"),
        ("latency_us,retry_count\n12.5,3\n7,1\n1234.5,0\n", "--column latency"),
        ("timestamp_s,time_us,count\n1,12.5,3\n2,7,1\n3,1234.5,0\n", ""),
        ("load,latency_us\nidle,7\nmax,12.5\nmax,1234.5\n", ""),
        ("load,latency_us\nidle,7\nmax,1234.5\nidle,12.5\n", ""),
        ("count,latency_us\n1,12.5\n2,1234.5\n3,7\n", ""),
        ("start_ns,duration_ns,status,send_ns\n10,12500,0,1\n20,1234500,0,1\n30,7000,0,1\n", ""),
    ],
)
def test_the_same_three_samples(tmp_path, text, flags):
    figures = stats_of(saved(tmp_path, text), *flags.split())
    assert [figures[key] for key in ("samples", "min_us", "p50_us", "max_us")] == [3, 7, 12.5, 1234.5]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert stats_of(saved(tmp_path, "délai (µs)\n5\n9\n", encoding))["max_us"] == 9


@pytest.mark.parametrize(
    ("text", "flags", "complaint"),
    [
        ("12\n15\n", "", "--unit"),
        ("ticks (100 ns)\n12\n15\n", "", "--unit"),
        ("wake_us,response_us\n1,2\n3,4\n", "", "--column with one of: wake_us, response_us"),
        ("12,5\n13,5\n", "--unit us", "--decimal comma"),
        ("latency_us\n987\n1,234\n", "", "--decimal"),
        ("n;latency_us\n1;987\n2;1.234\n", "", "--decimal"),
        ("a,latency_us\n1,2\n", "--column b", "a, latency_us"),
        ("latency_us\n12\ntimeout\n15\n", "", "line 3"),
        ("timeout\n12\n15\n", "--unit us", "line 1"),
        ("latency_us\ninf\n12\n15\n", "", "line 2"),
        ("0,timeout\n1,12\n2,15\n", "--column 2 --unit us", "line 1"),
        ("n,latency_us\n1,12\n2,13\n3,1,234\n", "", "line 4"),
        ("n;latency_us\n1;12,5\n2;13.5\n", "", "line 2"),
        ("latency_s\n1e30\n", "", "100 years"),
        ("latency_us,retry_count\n5,3\n7,1\n99999,0\n", "", "call it count"),
        (TICKS, "--unit us", "timestamps"),
        (TICKS.replace(",0.9", ""), "--unit us", "timestamps"),
        ("timestamp_us\n5\n9\n", "", "timestamps"),
    ],
)
def test_what_is_ambiguous_or_broken_names_its_cure(tmp_path, text, flags, complaint):
    assert complaint in refusal("stats", saved(tmp_path, text), *flags.split())


@pytest.mark.parametrize(
    ("rows", "samples", "noted"),
    [
        ("send,3\ntotal,9\nsend,4\ntotal,8\n", 4, True),
        ("send,3\ntotal,9\nsend,4\n", 3, True),
        ("send,3\nsend,9\ntotal,12\n", 2, False),
    ],
)
def test_a_total_that_is_read_as_a_sample_is_noted(tmp_path, rows, samples, noted):
    figures = stats_of(saved(tmp_path, f"phase,latency_us\n{rows}"))
    assert (figures["samples"], figures["max_us"]) == (samples, 9)
    assert ("summary-labels" in kinds(figures)) == noted


@pytest.mark.parametrize("control", ["\u202e", "\u2066", "\u200f"])
def test_a_title_cannot_reorder_the_terminal(tmp_path, control):
    complaint = refusal("stats", saved(tmp_path, f"a{control}_us,délai_us\n1,2\n3,4\n"))
    assert "a\ufffd_us, délai_us" in complaint


def test_gaps_and_negative_samples_are_reported(tmp_path):
    figures = stats_of(saved(tmp_path, "n,latency_us\n1,5\n2,\n3,NaN\n4,-2\n"))
    assert (figures["samples"], figures["min_us"]) == (2, -2)
    assert kinds(figures) >= {"missing-values", "negative"}


@pytest.mark.parametrize(
    "text",
    [
        "latency_us,count\n5,90\n6,9\n40,1\n50,0\n",
        "count,latency_us\n1,40\n90,5\n9,6\n",
        "bin_low_us,bin_high_us,count\n5,6,90\n6,40,9\n40,50,1\n",
        "000005 000045\t000045\t000090\n000006 000009\t000000\t000009\n000040 000000\t000001\t000001\n",
    ],
)
def test_a_histogram_is_not_taken_for_samples(tmp_path, text):
    figures = stats_of(saved(tmp_path, text))
    assert (figures["binned_samples"], figures["max_at_least_us"]) == (100, 40)
    assert figures["samples"] is figures["max_us"] is figures["p99_us"] is None


def test_timestamps_give_the_length(tmp_path):
    assert stats_of(saved(tmp_path, "timestamp_s,latency_us\n10.0,5\n12.5,9\n"))["length_s"] == 2.5


def test_rows_survive_the_seams_between_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "_BLOCK", 1000)
    raw = np.random.default_rng(0).integers(1, 10**6, 2000)
    path = saved(tmp_path, "latency_ns\r\n" + "".join(f"{value}\r\n" for value in raw))
    assert read(path).jobs.rows().rows() == list(enumerate(raw))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(0, 10**9), min_size=1, max_size=30),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", "."), ("|", ".")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", '"']),
    st.sampled_from(["", "\ufeff", "My measurements\n\n"]),
)
def test_any_dialect(tmp_path_factory, hundredths, dialect, line_end, quote, preamble):
    separator, mark = dialect
    rows = [
        ("cycle", "latency_us"),
        *((n, f"{value // 100}{mark}{value % 100:02}") for n, value in enumerate(hundredths)),
    ]
    text = "".join(separator.join(f"{quote}{cell}{quote}" for cell in row) + line_end for row in rows)
    table = read(saved(tmp_path_factory.mktemp("csv"), preamble + text)).jobs
    assert table.rows()["duration_ns"].to_list() == [10 * value for value in hundredths]


@pytest.mark.parametrize(
    ("text", "reported"),
    [
        ("latency_us\n\n5\n9\n7\n\n\n", None),
        ("latency_us\n5\n\n9\n# remark\n7\n\n", "1 empty line "),
        ('latency_us\n5\n""\n\n9\n7\n', "2 empty lines"),
    ],
)
def test_an_empty_cell_in_the_only_column_is_reported(tmp_path, text, reported):
    (tmp_path / "in.csv").write_text(text)
    run = read(tmp_path / "in.csv")
    messages = [finding.message for finding in run.findings if finding.kind == "empty-lines"]
    assert run.jobs.distribution.samples == 3
    assert [reported in message for message in messages] == ([True] if reported else [])


def test_samples_called_max_far_down_the_file_are_no_summary(tmp_path):
    figures = stats_of(saved(tmp_path, "load,latency_us\n" + "idle,9\nidle,7\n" * 2000 + "max,5000\n" * 3))
    assert (figures["samples"], figures["max_us"]) == (4003, 5000)


def test_a_remark_on_a_failure_is_a_missing_sample(tmp_path):
    figures = stats_of(saved(tmp_path, "n,latency_us\n" + "1,5\n2,9\n" * 3 + "timeout after 5000 ms\n4,7\n"))
    assert "missing-values" in kinds(figures)
