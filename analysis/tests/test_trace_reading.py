import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from run_builder import BOOT_NS, US, add_window, declare_functions, edit_json, event_line, make_run
from wcrt_command import kinds, stats_of

from wcrt.model.errors import WcrtError
from wcrt.model.trace import LOST
from wcrt.readers import read
from wcrt.readers.perf_script import read_events
from wcrt.stats.functions import calls

names = st.text("ab /[]:-#0.é", min_size=1, max_size=15).map(str.strip).filter(bool)


def events_of(folder, text):
    (folder / "window.txt.gz").write_bytes(gzip.compress(text.encode()))
    return read_events(folder / "window.txt.gz")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.tuples(st.integers(0, 10**15), names, st.booleans()), max_size=8, unique_by=lambda row: row[0]
    )
)
def test_any_task_name_in_any_order(tmp_path_factory, rows):
    lines = [
        # Before a call chain, perf does not pad the name.
        line.lstrip() + "\t ffff0010 __schedule\n\n" if chained else line
        for time, comm, chained in rows
        if (line := event_line(time, "sched:sched_switch", f"prev_comm={comm} prev_pid=1", comm))
    ]
    found = events_of(tmp_path_factory.mktemp("trace"), "".join(lines))
    assert found.select("time_ns", "comm", "text", "stack").rows() == [
        (time, comm, f"prev_comm={comm} prev_pid=1", ["__schedule"] if chained else None)
        for time, comm, chained in sorted(rows)
    ]


def test_call_chains_and_lost_events(tmp_path):
    found = events_of(
        tmp_path,
        "irq/58-DMA IRQ    61/61    [002]     7.000000020: sched:sched_switch: prev_state=D\n"
        "\tffffffc0800e9b3e __schedule+0x3e ([kernel.kallsyms])\n"
        "\t           cf503 Loop::run(int, char)\n\n"
        "             :-1    -1/-1    [000]     7.000000010: PERF_RECORD_LOST lost 42\n",
    )
    assert found.rows() == [
        (7_000_000_010, 0, -1, -1, ":-1", LOST, "lost 42", None),
        (
            7_000_000_020,
            2,
            61,
            61,
            "irq/58-DMA IRQ",
            "sched:sched_switch",
            "prev_state=D",
            ["__schedule", "Loop::run(int, char)"],
        ),
    ]


def test_a_long_trace_keeps_every_chain_with_its_event(tmp_path):
    frames = "".join(f"\tffff0010 frame_{depth}\n" for depth in range(60))
    text = "".join(f"{event_line(time, 'a:b')}{frames}\n" for time in range(9000))
    assert events_of(tmp_path, text)["stack"].list.len().to_list() == [60] * 9000
    with pytest.raises(WcrtError, match="line 558,001 "):
        events_of(tmp_path, text + "garbage\n")


@pytest.mark.parametrize("line", ["garbage\n", "a 1/1 [000] 7.000001: x: in microseconds\n"])
def test_a_line_that_is_no_event_is_refused(tmp_path, line):
    with pytest.raises(WcrtError, match="line 2 "):
        events_of(tmp_path, event_line(1, "a:b") + line)


def durations_us(folder, *events):
    """Each event is a time in microseconds, `(` or `)` or `lost`, and perhaps a thread."""
    run = make_run(folder, [US] * 100, probes="functions")
    declare_functions(run, ["f"])
    names = {"(": "wcrt:f", ")": "wcrt:f__return", "lost": LOST}
    add_window(
        run, [event_line(BOOT_NS + us * US, names[what], tid=(*tid, 415)[0]) for us, what, *tid in events]
    )
    return sorted(calls(read(run))["duration_ns"] // US)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        pytest.param([(5, ")"), (1, "("), (10, "("), (17, ")")], [4, 7], id="out of order"),
        pytest.param([(1, "("), (2, "("), (4, ")"), (9, ")")], [2, 8], id="recursion"),
        pytest.param([(1, ")"), (2, "("), (4, ")"), (9, "(")], [2], id="window opens and closes mid-call"),
        pytest.param([(1, "("), (500, "lost"), (900, ")"), (901, "("), (904, ")")], [3], id="lost events"),
        pytest.param([(1, "("), (2, "(", 9), (3, ")", 9), (7, ")")], [6], id="the server's thread"),
        pytest.param([(-9, "("), (-2, ")"), (1, "("), (3, ")")], [2], id="set-up"),
    ],
)
def test_entries_pair_with_their_own_returns(tmp_path, events, expected):
    assert durations_us(tmp_path, *events) == expected


@pytest.mark.parametrize(("took_us", "too_small"), [(3, True), (30, False)])
def test_a_timing_near_the_probes_cost_is_marked(tmp_path, took_us, too_small):
    durations_us(tmp_path, (0, "("), (took_us, ")"))
    figures = stats_of(tmp_path)
    assert (figures["functions"]["f"]["max_us"], figures["functions"]["f"]["too_small"]) == (
        took_us,
        too_small,
    )
    assert "function-probes" in kinds(figures)


@pytest.mark.parametrize("inner_tid", [415, 416])
@pytest.mark.parametrize(("took_us", "too_small"), [(40, True), (50, False)])
def test_the_probes_inside_a_call_count_against_it(tmp_path, took_us, too_small, inner_tid):
    run = make_run(tmp_path, [US] * 100, probes="functions")
    edit_json(run / "run.json", threads=[{"role": "task", "name": "pi", "tid": tid} for tid in (415, 416)])
    declare_functions(run, ["outer", "inner"], cost_ns=2 * US)
    events = [(0, "outer", 415), (took_us, "outer__return", 415)]
    for tid in (inner_tid, 9):
        events += [(us, "inner" if us % 2 else "inner__return", tid) for us in range(1, 21)]
    add_window(run, [event_line(BOOT_NS + us * US, f"wcrt:{name}", tid=tid) for us, name, tid in events])
    timings = stats_of(run)["functions"]
    assert (timings["outer"]["nested_calls"], timings["inner"]["nested_calls"]) == (10, 0)
    assert timings["outer"]["too_small"] == too_small


@pytest.mark.parametrize(("covered_us", "is_partial"), [(20_000, True), (100_001, False)])
def test_function_timings_that_end_before_the_run_are_a_doubt(tmp_path, covered_us, is_partial):
    durations_us(tmp_path, (0, "("), (30, ")"))
    edit_json(tmp_path / "trace/000001.json", covered_ns=[[BOOT_NS, BOOT_NS + covered_us * US]])
    assert ("partial-functions" in kinds(stats_of(tmp_path))) == is_partial


def test_windows_line_ends_are_read_and_a_cut_off_window_is_not(tmp_path):
    run = make_run(tmp_path, [US])
    add_window(run, [event_line(BOOT_NS, "a:b").replace("\n", "\r\n"), "\tffff f\r\n", "\r\n"])
    assert read(run).trace[0].read_events().select("event", "stack").rows() == [("a:b", ["f"])]
    window = run / "trace/000001.txt.gz"
    window.write_bytes(window.read_bytes()[:-12])
    with pytest.raises(WcrtError, match="cut off"):
        read(run).trace[0].read_events()
