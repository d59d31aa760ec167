"""The explanation, on traces whose every microsecond is known."""

import gzip
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from run_builder import US, edit_json, make_run
from trace_builder import DISK, FUTEX, IDLE, PERIOD_US, SOCKET, STRUCK, TASK, Thread, traced_run

from wcrt import readers, report
from wcrt.diagnosis import explain, story
from wcrt.diagnosis.replay import parse_switch
from wcrt.report.charts.timeline import timeline
from wcrt.stats import validity

HOG = Thread("hog ==> [1]", 500, 9)
MIDDLE = Thread("middle", 501, 50)
OTHER = Thread("other", 502)
JOURNAL = Thread("jbd2/mmcblk0p3-8", 503)
SOFTIRQS = Thread("ksoftirqd/3", 16)


def explained(tmp_path, stall, *responses_us, **window):
    return explain(readers.read(traced_run(tmp_path / "run", stall, responses_us, **window)))


def parts_us(cycle):
    return {name: ns / US for name, ns in cycle.parts_ns.items() if ns}


def wcrt(*words):
    return subprocess.run([Path(sys.executable).with_name("wcrt"), *words], capture_output=True, text=True)


def preempted(trace):
    trace.release()
    trace.wake(49, HOG, cpu=0)
    trace.switch(50, HOG)
    trace.switch(5050, TASK, "S")
    trace.sleep(5100)


def not_preemptible(trace):
    trace.switch(-500, OTHER)
    trace.interrupt(5, 15, "arch_timer", wakes=TASK)
    trace.switch(5020, TASK, stack=("__schedule", "__cond_resched", "unmap_page_range"))
    trace.sleep(5100)


def throttled(trace):
    trace.release()
    trace.switch(50, OTHER)
    trace.switch(5050, TASK)
    trace.sleep(5100)


def throttled_before_its_release(trace):
    trace.switch(-900, MIDDLE)
    not_preemptible(trace)


def interrupted(trace):
    trace.release()
    trace.interrupt(50, 1050, "eth0")
    trace.event(1050, "irq:softirq_entry", "vec=3 [action=NET_RX]")
    trace.event(5050, "irq:softirq_exit", "vec=3 [action=NET_RX]")
    trace.sleep(5100)


def sends_over_loopback(trace):
    trace.release()
    trace.event(50, "irq:softirq_entry", "vec=3 [action=NET_RX]")
    trace.event(5050, "irq:softirq_exit", "vec=3 [action=NET_RX]")
    trace.sleep(5100)


def faulting(trace):
    trace.release()
    for us in range(50, 5050, 10):
        trace.event(us, "page-faults/period=1/")
        trace.event(us + 7, "minor-faults/period=1/")
    trace.sleep(5100)


def remote_server(trace):
    trace.release()
    trace.switch(50, OTHER, "S", SOCKET)
    trace.interrupt(5049, 5051, "eth0", wakes=TASK)
    trace.switch(5050.5, TASK)
    trace.sleep(5100)


def inverted(trace):
    trace.release()
    trace.switch(50, OTHER, "S", FUTEX)
    trace.switch(60, MIDDLE)
    trace.switch(5040, OTHER, "S")
    trace.wake(5050, TASK)
    trace.switch(5050, TASK)
    trace.sleep(5100)


def journal_on_another_cpu(trace):
    trace.release()
    trace.wake(40, JOURNAL)
    trace.switch(45, JOURNAL, cpu=0)
    trace.switch(50, IDLE, "D", ("__schedule", "jbd2_log_wait_commit", "ext4_sync_file"))
    trace.event(60, "block:block_getrq", "179,0 WS 4096 + 16 [jbd2/mmcblk0p3-8]", cpu=0)
    trace.switch(70, IDLE, "D", DISK, cpu=0)
    trace.event(75, "block:block_rq_issue", "179,0 WS 8192 () 4096 + 16 0x2,0,4 [kworker/0:1H]", cpu=0)
    trace.interrupt(4000, 4010, "mmc0", wakes=SOFTIRQS, cpu=0)
    trace.switch(4020, SOFTIRQS, cpu=0)
    trace.event(4030, "block:block_rq_complete", "179,0 WS () 4096 + 16 0x2,0,4 [0]", cpu=0)
    trace.wake(4040, JOURNAL, cpu=0)
    trace.switch(4050, JOURNAL, "S", cpu=0)
    trace.wake(5050, TASK, cpu=0)
    trace.switch(5050, TASK)
    trace.switch(5060, IDLE, "S", cpu=0)
    trace.sleep(5100)


def page_locked_by_a_stranger_in_a_fault(trace):
    trace.release()
    trace.switch(50, JOURNAL, "D", (*DISK[:3], "__filemap_get_folio", "ext4_da_write_begin"))
    trace.switch(60, OTHER, "D", ("__schedule", "rt_spin_lock", "rmqueue", "handle_mm_fault"))
    trace.wake(5040, JOURNAL)
    trace.switch(5040, JOURNAL)
    trace.wake(5050, TASK)
    trace.switch(5050, TASK)
    trace.sleep(5100)


def unknown_wait(trace):
    trace.release()
    trace.switch(50, IDLE, "D", ("__schedule", "some_driver_wait"))
    trace.switch(5050, TASK)
    trace.sleep(5100)


@pytest.mark.parametrize(
    ("stall", "cause", "remedies", "words"),
    [
        (preempted, "preempted", "higher-priority isolated-cpu", "hog ==> [1] (priority 90) had the CPU"),
        (not_preemptible, "wake_up", "other-kernel isolated-cpu", "other until it reached unmap_page_range"),
        (throttled, "throttled", "isolated-cpu", "gave the CPU to other"),
        (throttled_before_its_release, "throttled", "isolated-cpu", "gave the CPU to other"),
        (interrupted, "interrupts", "isolated-cpu other-kernel", "the NET_RX softirq"),
        (sends_over_loopback, "own_cpu", "", "netio_thread was running"),
        (faulting, "page_faults", "", "minor page faults"),
        (remote_server, "network", "", "waited in sk_wait_data for the network"),
        (
            page_locked_by_a_stranger_in_a_fault,
            "lock",
            "writer-thread io-uring",
            "rmqueue for a lock held by other",
        ),
        (inverted, "lock", "priority-inheritance", "for other, which was ready to run while middle"),
        (
            journal_on_another_cpu,
            "disk",
            "writer-thread io-uring",
            "in jbd2_log_wait_commit for jbd2/mmcblk0p3-8, which waited in folio_wait_writeback for the "
            "disk. Meanwhile the disk served 1 write by jbd2/mmcblk0p3-8.",
        ),
    ],
)
def test_each_cause_is_named_sized_and_told(tmp_path, stall, cause, remedies, words):
    explanation = explained(tmp_path, stall, 5100)
    (found,) = explanation.causes
    assert (found.name, " ".join(found.remedies)) == (cause, remedies)
    assert found.worst_ns == pytest.approx(5000 * US, abs=12 * US)
    assert explanation.unexplained_share == 0
    assert words in story.sentence(explanation)


def test_time_behind_wcrts_own_thread_is_the_instrument_and_a_finding(tmp_path):
    def stall(trace):
        trace.release()
        trace.switch(50, Thread("wcrt-trace", 504, 9))
        trace.switch(5050, TASK, "S")
        trace.sleep(5100)

    run = readers.read(traced_run(tmp_path / "run", stall, [5100]))
    assert parts_us(explain(run).cycles[0])["instrument"] == 5000
    assert "instrument" in [finding.kind for finding in validity.findings(run)]


@pytest.mark.parametrize(
    ("stall", "hazards"),
    [(preempted, []), (faulting, ["page_faults"]), (inverted, ["lock"])],
)
def test_hazards_are_listed_though_no_deadline_was_missed(tmp_path, stall, hazards):
    assert [hazard.name for hazard in explained(tmp_path, stall, 5100).hazards] == hazards


def test_an_old_perfs_letter_for_an_idle_worker_is_understood():
    assert parse_switch("kworker/0:1:9 [120] W ==> swapper/0:0 [120]")[1] == "I"


def test_the_parts_are_exact(tmp_path):
    explanation = explained(tmp_path, preempted, 5100)
    assert parts_us(explanation.cycles[0]) == {"wake_up": 25, "own_cpu": 75, "preempted": 5000}
    assert parts_us(explanation.typical[0]) == {"wake_up": 25, "own_cpu": 75}


def test_a_clean_run_blames_nothing(tmp_path):
    explanation = explained(tmp_path, lambda trace: trace.ordinary_cycle(), 100)
    assert (explanation.causes, explanation.remedies) == ([], [])
    assert "Nothing stands out" in story.sentence(explanation)


def test_without_typical_cycles_ordinary_work_is_still_not_blamed(tmp_path):
    release_us = STRUCK * PERIOD_US
    explanation = explained(tmp_path, preempted, 5100, covered_us=[(release_us - 100, release_us + 5200)])
    assert not explanation.typical
    assert [cause.name for cause in explanation.causes] == ["preempted"]


def test_unlocked_memory_gets_its_remedy(tmp_path):
    run = traced_run(tmp_path / "run", faulting, [5100])
    edit_json(run / "run.json", memory_locked=False)
    assert explain(readers.read(run)).remedies == ["locked-memory"]


def test_a_stall_counts_once_and_its_backlog_goes_to_what_caused_it(tmp_path):
    def stall(trace):
        trace.release()
        trace.switch(50, HOG)
        trace.switch(25_000, TASK, "S")
        trace.switch(25_080, IDLE, "D", DISK)
        trace.interrupt(49_000, 49_000, "mmc0", wakes=TASK)
        trace.switch(49_000, TASK)
        trace.sleep(49_100)

    explanation = explained(tmp_path, stall, 25_050, 29_050, 9100)
    assert [cycle.response_ns // US for cycle in explanation.cycles[:2]] == [29_050, 100]
    assert parts_us(explanation.cycles[0]) == {"backlog": 5050, "own_cpu": 80, "disk": 23_920}
    assert [(cause.name, cause.worst_ns // US) for cause in explanation.causes[:2]] == [
        ("disk", 23_920),
        ("preempted", 5000),
    ]


def test_a_wait_with_no_known_reason_is_unexplained(tmp_path):
    explanation = explained(tmp_path, unknown_wait, 5100)
    assert parts_us(explanation.cycles[0])["unexplained"] == 5000
    assert not explanation.causes
    assert "unexplained: netio_thread waited in some_driver_wait" in story.sentence(explanation)


def test_time_outside_the_trace_is_unexplained(tmp_path):
    until_us = STRUCK * PERIOD_US + 3000
    cycle = explained(tmp_path, preempted, 5100, covered_us=[(-1000, until_us)]).cycles[0]
    assert parts_us(cycle)["unexplained"] == 2100


def test_time_in_which_events_were_lost_is_unexplained(tmp_path):
    def stall(trace):
        trace.release()
        trace.switch(50, HOG)
        trace.event(4050, "PERF_RECORD_LOST", "lost 7")
        trace.switch(5050, TASK, "S")
        trace.sleep(5100)

    explanation = explained(tmp_path, stall, 5100, lost=7)
    assert parts_us(explanation.cycles[0]) == {
        "wake_up": 25,
        "own_cpu": 75,
        "preempted": 1000,
        "unexplained": 4000,
    }
    assert "events were lost" in story.sentence(explanation)


def test_a_task_that_the_trace_never_saw_is_unexplained(tmp_path):
    run = traced_run(tmp_path / "run", preempted, [5100])
    edit_json(run / "run.json", threads=[{"role": "task", "tid": 99}])
    assert explain(readers.read(run)).unexplained_share == 1


_THREADS = st.sampled_from([TASK, IDLE, HOG, OTHER, JOURNAL, SOFTIRQS])
_NAMES = [
    *(f"irq:{kind}_{edge}" for kind in ("irq_handler", "softirq") for edge in ("entry", "exit")),
    *("page-faults", "minor-faults", "sched:sched_switch", "sched:sched_waking", "block:block_rq_issue"),
    "PERF_RECORD_SWITCH",
]
_CPUS = st.sampled_from([0, 3])
_STEPS = st.one_of(
    st.tuples(
        st.just("switch"), _THREADS, st.sampled_from("RSDIZ"), st.sampled_from([(), DISK, FUTEX]), _CPUS
    ),
    st.tuples(st.just("wake"), _THREADS, _CPUS),
    st.tuples(
        st.just("event"),
        st.sampled_from(_NAMES),
        st.sampled_from(["", "IN", "vec=4 [action=BLOCK]", "8,0 W 0 () 0 + 0 [x]"]),
        _CPUS,
    ),
)


@settings(max_examples=50, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.integers(-100, 5200), _STEPS), max_size=40), st.sampled_from(["system", "process"])
)
def test_the_slices_tile_the_cycle_whatever_the_trace_says(tmp_path, steps, scope):
    def stall(trace):
        for us, (action, *words) in sorted(steps, key=lambda step: step[0]):
            getattr(trace, action)(us, *words)

    explanation = explained(tmp_path, stall, 5100, scope=scope)
    cycle = explanation.cycles[0]
    assert (cycle.slices[0].start_ns, cycle.slices[-1].end_ns) == (cycle.span.start_ns, cycle.span.end_ns)
    assert all(one.start_ns < one.end_ns == two.start_ns for one, two in pairwise(cycle.slices))
    assert sum(detail.duration_ns for detail in story.details(cycle)) == 5100 * US
    assert story.sentence(explanation)


def test_the_command_prints_json_and_exports_for_perfetto(tmp_path):
    run = traced_run(tmp_path / "run", journal_on_another_cpu, [5100])
    found = json.loads(wcrt("explain", run, "--json", "--perfetto", tmp_path / "trace.json").stdout)
    worst = found["cycles"][0]
    assert (worst["response_us"], worst["parts_us"]["unexplained"], worst["cause"]) == (5100, 0, "disk")
    assert sum(worst["parts_us"].values()) == 5100
    assert "jbd2_log_wait_commit" in worst["details"][0]["call_chain"]
    assert worst["requests"] == [
        {"device": "179,0", "operation": "write", "bytes": 8192, "owner": JOURNAL.name}
    ]
    slices = [
        one for one in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if one["ph"] == "X"
    ]
    assert {("response time", 5100), ("write", 3955), (JOURNAL.name, 1010)} <= {
        (one["name"], one["dur"]) for one in slices
    }


def test_the_command_says_that_a_run_is_invalid(tmp_path):
    run = traced_run(tmp_path / "run", preempted, [5100])
    assert "invalid" not in wcrt("explain", run).stdout.replace(str(run), "")
    edit_json(run / "end.json", complete=False)
    assert wcrt("explain", run).stdout.startswith("invalid: ")
    assert json.loads(wcrt("explain", run, "--json").stdout)["findings"][0]["kind"] == "cut-short"


def often_interrupted(trace):
    trace.release()
    for us in range(50, 5050, 10):
        trace.interrupt(us, us + 3, "eth0")
        trace.event(us + 4, "page-faults/period=1/")
        trace.event(us + 5, "minor-faults/period=1/")
        trace.event(us + 5, "page-faults/period=1/")
        trace.event(us + 6, "minor-faults/period=1/")
    trace.sleep(5100)


def test_a_timeline_keeps_the_shares_of_causes_that_alternate_within_a_pixel(tmp_path):
    cycle = explained(tmp_path, often_interrupted, 5100).cycles[0]
    bars = timeline(cycle).data
    drawn = (
        bars.filter(pl.col("name") != "waiting").group_by("name").agg((pl.col("to") - pl.col("from")).sum())
    )
    assert dict(drawn.rows()) == pytest.approx(parts_us(cycle))
    own = bars.filter(lane=TASK.name).sort("from")
    assert {"own_cpu", "page_faults"} <= set(own["name"][10:20])
    assert (own["from"][1:] >= own["to"][:-1]).all()
    assert bars.height < len(cycle.slices) / 5


def test_the_command_says_why_it_cannot_explain(tmp_path):
    traced = traced_run(tmp_path / "traced", preempted, [5100])
    for words, message in [
        ([make_run(tmp_path / "bare", [US])], "--probes events"),
        ([tmp_path], "holds 2 runs"),
        ([traced, "--cycle", "13"], "only the worst 12"),
        ([traced, "--perfetto", traced / "run.json"], "is a file of the run"),
    ]:
        done = wcrt("explain", *words)
        assert done.returncode == 2
        assert message in done.stderr


def test_the_report_opens_with_the_worst_case_and_its_cause(tmp_path):
    runs = [
        traced_run(tmp_path / name, stall, [us], run_options={"variant": name})
        for name, stall, us in [("calm", lambda trace: trace.ordinary_cycle(), 100), ("<b>", preempted, 5100)]
    ]
    (runs[0] / "trace/000001.txt.gz").write_text("not a trace\n")
    report.write(readers.read_all(runs), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    opening = page.partition('class="headlines"')[2].partition("</li>")[0]
    assert "&lt;b&gt; on stock: In the slowest cycle, 5 ms of 5.1 ms went to waiting while more" in opening
    assert "was 5.1 ms. Of that, 5 ms (98%) went to preemption" in page
    assert page.count('<details class="cycle"') == 5
    assert "Not explained" in page


def test_the_opening_sentence_has_the_worst_case_even_if_its_row_was_lost(tmp_path):
    run = traced_run(tmp_path / "run", preempted, [5100])
    totals = json.loads((run / "end.json").read_text())["tables"]["cycles"]
    lost = {"rows": totals["rows"] + 1, "lost": 1, "max_ns": 50_000 * US}
    edit_json(run / "end.json", tables={"cycles": totals | lost})
    sentence = story.sentence(explain(readers.read(run)))
    assert sentence.startswith(
        "The worst response time was 50 ms, but the worst that can be explained was 5.1 ms"
    )


@pytest.mark.parametrize("ends_a_line", [False, True])
def test_a_trace_cut_in_half_names_no_cause_that_it_did_not_see(tmp_path, ends_a_line):
    run = traced_run(tmp_path / "run", preempted, [5100])
    packed = run / "trace/000001.txt.gz"
    text = gzip.decompress(packed.read_bytes()).decode()
    cut = text.index(f"comm={HOG.name}")
    packed.with_suffix("").write_text(text[: text.rindex("\n", 0, cut) + 1 if ends_a_line else cut])
    packed.unlink()
    if ends_a_line:
        assert parts_us(explain(readers.read(run)).cycles[0])["unexplained"] > 5000
        edit_json(run / "trace/000001.json", lines=text.count("\n"))
    ended = wcrt("explain", run)
    assert ended.returncode == 2 and "copy it again" in ended.stderr


def test_a_spin_that_ticks_show_outlasts_their_softirqs(tmp_path):
    def spinning(trace):
        trace.release()
        for tick in (4000, 8000):
            stack = ("gic_handle_irq", "rwsem_spin_on_owner", "down_write")
            trace.event(tick, "irq:irq_handler_entry", "irq=11 name=arch_timer", stack=stack)
            trace.event(tick + 5, "irq:irq_handler_exit", "irq=11 ret=handled")
            trace.event(tick + 6, "irq:softirq_entry", "vec=9 [action=RCU]")
            trace.event(tick + 10, "irq:softirq_exit", "vec=9 [action=RCU]")
        trace.sleep(11_000)

    assert parts_us(explained(tmp_path, spinning, 11_000).cycles[0])["lock"] > 10_900
