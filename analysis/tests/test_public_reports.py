"""Files as people post and paste them: each is read rightly, or refused with the cause."""

import pytest
import tool_output as printed
from wcrt_command import refusal, stats_of, wcrt

THREADS = [[5, 6, 88], [5, 7, 4312]]
SUMMARY = printed.cyclictest_summary(THREADS)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return tmp_path / "file"

    return save


def table(titles, row):
    return titles + "\n" + "".join(row.format(n=n, us=40 + n * 7 % 13) + "\n" for n in range(20))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("printer", printed.LESSER_KNOWN)
def test_each_tool_gives_its_extremes(saved, printer, encoding):
    figures = stats_of(saved(printer(THREADS).replace("\n", "\r\n"), encoding))
    assert (figures["min_us"], figures["max_us"]) == (5, 4312)
    assert figures["samples"] == (None if printer is printed.xenomai else 6)


@pytest.mark.parametrize("printer", printed.LESSER_KNOWN)
def test_two_runs_in_one_paste_are_refused(saved, printer):
    assert "of its own" in refusal("stats", saved(printer(THREADS) + printer([[5], [6]])))


@pytest.mark.parametrize(
    "text", [" ".join(SUMMARY.split()), SUMMARY.replace("  ", "\u00a0 "), f"Mine:\n```\n{SUMMARY}```\nIdeas?"]
)
def test_summary_lines_survive_a_web_page(saved, text):
    assert stats_of(saved(text))["max_us"] == 4312


def test_a_summary_line_that_does_not_parse_is_named(saved):
    assert "line 2" in refusal("stats", saved(SUMMARY.replace("4312", "**4312**")))


def test_the_break_value_is_the_worst_case(saved):
    path = saved(SUMMARY + "# Thread Ids: 800 801\n# Break thread: 801\n# Break value: 9001\n")
    assert stats_of(path)["max_us"] == 9001
    assert wcrt("check", path, "--deadline", "1s", "--length", "1h").status == 3


@pytest.mark.parametrize(
    ("titles", "row"),
    [
        ("second,avg_latency_us,max_us", "{n},{us},9{us}"),
        ("cycle,jitter_us,cycle_time_us", "{n},{us},9{us}"),
        ("time_s,volts", "{n}.5,3.{us}"),
        ("seq,bytes", "{n},{us}"),
    ],
)
def test_a_column_is_never_guessed(saved, titles, row):
    assert "--column" in refusal("stats", saved(table(titles, row)), "--unit", "us")


@pytest.mark.parametrize("title", ["latency_u_sec", "latency (µs)", "sec_latency"])
def test_an_inferred_unit_never_overrules_the_flag(saved, title):
    assert stats_of(saved(table(title, "{us}"), "cp1252"), "--unit", "us")["max_us"] == 52


@pytest.mark.parametrize(
    ("row", "tool"),
    [
        ("64 bytes from 127.0.0.1: icmp_seq={n} ttl=64 time=0.{us} ms", "ping"),
        ("ts: 170000000{n}.5, inner:{us}, outer:{us}", "hwlatdetect"),
        ("stress-ng: info:  [9] cyclic:   {n}.00%:  {us} ns", "stress-ng"),
    ],
)
def test_a_tool_that_is_not_read_is_named_and_no_flag_is_offered(saved, row, tool):
    message = refusal("stats", saved(table("", row)))
    assert tool in message and "save" in message and "--unit" not in message and "--column" not in message
