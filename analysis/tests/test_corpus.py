"""Real files that other people published, against their known values. They are not part of the project."""

import gzip
import json
from pathlib import Path

import pytest
from wcrt_command import refusal, stats_of, wcrt

CORPUS = Path(__file__).parents[3] / "shared/corpus"
if not CORPUS.is_dir():
    pytest.skip(f"no corpus of real files at {CORPUS}", allow_module_level=True)

KEYS = (
    "max_us",
    "max_at_least_us",
    "samples",
    "binned_samples",
    "min_us",
    "p50_us",
    "p99_us",
    "p99_9_us",
    "p99_99_us",
)


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzipped"])
@pytest.mark.parametrize(
    "entry", json.loads((CORPUS / "index.json").read_text()), ids=lambda entry: entry["file"]
)
def test_true_values(tmp_path, entry, packed):
    path, truth = CORPUS / entry["file"], entry["truth"]
    if packed:
        (tmp_path / "nameless").write_bytes(gzip.compress(path.read_bytes(), 1))
        path = tmp_path / "nameless"
    if truth.get("holds_latencies") is False:
        assert "holds no latencies" in refusal("stats", path)
        assert "holds no latencies" in refusal("stats", path, "--unit", "us")
        return
    figures = stats_of(path)
    keys = [key for key in (*KEYS, "overflows") if key in truth]
    assert {key: figures[key] for key in keys} == {key: truth[key] for key in keys}
    parts = [
        table["max_us"] for name, table in figures["tables"].items() if name not in ("all", "lat", "sync")
    ]
    if expected := truth.get("per_thread_max_us") or [one["clat_max_us"] for one in truth.get("series", [])]:
        assert parts == expected
    assert figures["measures"] != "response time"


def test_files_that_tell_only_part_can_be_drawn(tmp_path):
    paths = [*CORPUS.glob("cyclictest-hist/8thread-*"), *CORPUS.glob("fio-*/*floppy*")]
    assert wcrt("compare", *paths, "-o", tmp_path / "all.html").status == 0
    assert "at least 9.99 ms" in (tmp_path / "all.html").read_text()


def test_two_pi_4_files_make_a_plot(tmp_path):
    paths = [CORPUS / f"cyclictest-hist/pi4-{kernel}-5.4-stress.txt" for kernel in ("stock", "rt")]
    ended = wcrt("compare", *paths, "--json", "-o", tmp_path / "plot.svg")
    assert ended.json["comparisons"][0]["result"] == "cannot tell"  # lone runs, whose tails differ 1.6-fold
    plot = (tmp_path / "plot.svg").read_text()
    assert all(text in plot for text in ("max 717 µs", "max 279 µs", "Wake-up latency"))
    assert "esponse time" not in plot
