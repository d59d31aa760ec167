"""The paper's claims, and how each is judged. Every threshold is far below the effect that it reports."""

import numpy as np
import polars as pl

from wcrt.builtin.claims import CannotJudgeError, Claim, Judgement, Standing
from wcrt.builtin.paper import anatomy, contention
from wcrt.builtin.paper.allocations import MB, allocations, drift_of
from wcrt.builtin.paper.counts import FUTEX_CALLS, SWITCHES, counted_per_row
from wcrt.builtin.paper.experiments import Evidence, safe_writes, spread
from wcrt.model.distribution import Distribution
from wcrt.model.group import unique
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START
from wcrt.model.units import MS, US, format_ratio, format_us
from wcrt.stats import drift

_SWITCH, _MMC = "sched:sched_switch", "mmc:mmc_request_start"
_FEWEST = 3
"""Spikes or slow writes, to speak of what causes them."""


def _us(ns: float | None) -> str:
    return f"{format_us(ns or 0)} µs"


def _median_ns(distribution: Distribution) -> int:
    return max(1, distribution.percentile_ns(50) or 0)


def _need_time(evidence: Evidence) -> None:
    if any(run.manifest.host.time == "emulated" for run in evidence.runs):
        raise CannotJudgeError("This emulator's times mean nothing.")


def _need_contention(runs: list[TaskRun]) -> None:
    if lack := contention.lack_of_contention(runs):
        raise CannotJudgeError(lack)


def _file_calls_cause_spikes(evidence: Evidence) -> Judgement:
    _need_time(evidence)
    cycles = evidence.cycles("inline")
    under = f"{(cycles[DURATION] < MS).sum():,} of {cycles.height:,} under 1,000 µs"
    ours = f"{under}; worst {_us(spread(cycles).max_ns)}"
    spikes = cycles.filter(pl.col(DURATION) > 2 * _median_ns(spread(cycles)))
    if spikes.height < _FEWEST:
        raise CannotJudgeError(f"Too few spikes ({spikes.height}): {ours}")
    excess, in_file = (
        int((spikes[column] - _median_ns(spread(cycles, column))).sum()) for column in (DURATION, "write_ns")
    )
    share = min(1, max(0, in_file / excess))
    return Judgement.of(share > 0.5, f"{ours}; file calls are {share:.0%} of {spikes.height:,} spikes")


def _writer_cuts_worst_case(evidence: Evidence) -> Judgement:
    _need_time(evidence)
    if len({run.jobs.period_ns for write in ("inline", "buffered") for run in evidence.netio(write)}) > 1:
        raise CannotJudgeError("Its two runs of netio differ in their period.")
    (inline, inline_write), (buffered, buffered_write) = (
        evidence.cycles(write).top_k(1, by=DURATION).row(0) for write in ("inline", "buffered")
    )
    worst_write = spread(evidence.safe_writes(forced=False)).max_ns
    ours = f"from {_us(inline)} to {_us(buffered)}; safe_write worst {_us(worst_write)}"
    if inline / 2 < buffered < inline * 2:
        raise CannotJudgeError(f"Too close for a maximum to tell: {ours}")
    longer, its_write = max((inline, inline_write), (buffered, buffered_write))
    if its_write < longer / 2:
        raise CannotJudgeError(f"The longer worst case was not in the write: {ours}")
    return Judgement.of(buffered < inline, ours)


def _writes_with_events(run: TaskRun) -> tuple[pl.DataFrame, bool]:
    """The traced writes, each with `switched` and `mmc`; and whether an SD card was seen at all."""
    writers = [thread.tid for thread in run.threads("writer")]
    writes = safe_writes(run).with_columns(end=pl.col(START) + pl.col(DURATION))
    parts, has_card = [writes.clear().with_columns(switched=False, mmc=False)], False
    for window in run.trace:
        if _SWITCH not in window.coverage.events or window.coverage.lost:
            continue
        events = window.read_events()
        times = {
            "switched": events.filter(pl.col("event") == _SWITCH, pl.col("tid").is_in(writers))["time_ns"],
            "mmc": events.filter(pl.col("event") == _MMC)["time_ns"],
        }
        has_card |= len(times["mmc"]) > 0 and window.coverage.scope == "system"
        for low, high in window.coverage.covered_ns:
            inside = writes.filter(pl.col(START) >= low, pl.col("end") <= high)
            parts.append(
                inside.with_columns(
                    pl.Series(name, np.searchsorted(at, inside["end"]) > np.searchsorted(at, inside[START]))
                    for name, at in times.items()
                )
            )
    return pl.concat(parts).unique(START), has_card


def _slow_writes_coincide(evidence: Evidence) -> Judgement:
    _need_time(evidence)
    traced = [_writes_with_events(run) for run in evidence.netio("buffered")]
    writes = pl.concat(rows for rows, _ in traced)
    if not writes.height:
        raise CannotJudgeError("No write lies in a kernel trace that lost nothing.")
    is_slow = pl.col(DURATION) > 5 * _median_ns(spread(writes))
    slow, others = writes.filter(is_slow), writes.filter(~is_slow)
    if not any(has_card for _, has_card in traced):
        switched = f"; the writer was switched out in {slow['switched'].sum():,}" if slow.height else ""
        raise CannotJudgeError(
            f"No SD card was traced. {slow.height:,} of {writes.height:,} writes were slow{switched}"
        )
    if slow.height < _FEWEST:
        raise CannotJudgeError(f"Only {slow.height} of {writes.height:,} writes were slow.")
    in_slow, in_others = (rows.filter("switched", "mmc").height for rows in (slow, others))
    return Judgement.of(
        in_slow > slow.height / 2 and in_others < others.height / 2,
        f"both in {in_slow:,} of {slow.height:,} slow writes, "
        f"and in {in_others:,} of {others.height:,} others",
    )


def _sync_costs_more(evidence: Evidence) -> Judgement:
    _need_time(evidence)
    cached, forced = (spread(evidence.safe_writes(forced=forced)) for forced in (False, True))
    ratio = _median_ns(forced) / _median_ns(cached)
    return Judgement.of(
        ratio >= 5,
        f"median {_us(_median_ns(forced))} against {_us(_median_ns(cached))} ({format_ratio(ratio)}); "
        f"worst {_us(forced.max_ns)}" + ("; the disk is a model" if evidence.runs[0].emulated else ""),
    )


def _mutex_is_unfair(evidence: Evidence) -> Judgement:
    runs = evidence.pi("mutex", "none")
    _need_contention(runs)
    waits = contention.waits(runs)
    if waits is None or any(run.tables["waits"].distribution.lost for run in runs):
        raise CannotJudgeError("The recorder could not keep every wait.")
    return Judgement.of(
        waits.out_of_turn > waits.count / 100,
        f"worst wait {_us(waits.worst_ns)}, overtaken {waits.worst_overtaken:,} times; "
        f"{waits.out_of_turn:,} of {waits.count:,} waits were out of turn",
    )


def _mutex_is_slower(evidence: Evidence) -> Judgement:
    _need_contention(evidence.pi("mutex", "none"))
    mutex, slots = (spread(evidence.thread_times(sharing)) for sharing in ("mutex", "slots"))
    ratio = _median_ns(mutex) / _median_ns(slots)
    ranges = (
        f"{format_us(one.percentile_ns(10) or 0)}–{_us(one.percentile_ns(90))}" for one in (mutex, slots)
    )
    ours = f"{' against '.join(ranges)} (10th to 90th percentile); medians {format_ratio(ratio)} apart"
    return Judgement.of(ratio >= 2, ours)


def _mutex_switches_more(evidence: Evidence) -> Judgement:
    both = [evidence.pi(sharing, "events") for sharing in ("mutex", "slots")]
    _need_contention(both[0])
    mutex, slots = (counted_per_row(runs, SWITCHES) for runs in both)
    if mutex is None or not slots:
        raise CannotJudgeError("perf stat did not count the context switches.")
    ours = f"{format_ratio(mutex / slots)} ({mutex:,.1f} against {slots:,.1f} a run)"
    if None not in (calls := [counted_per_row(runs, FUTEX_CALLS) for runs in both]):
        ours += f"; futex calls {calls[0]:,.1f} against {calls[1]:,.1f}"
    return Judgement.of(mutex >= 10 * slots, ours)


def _small_uses_brk(evidence: Evidence) -> Judgement:
    each = [_anatomy_matches(run) for run in evidence.anatomy()]
    holds = all(one.standing is Standing.HOLDS for one in each)
    return Judgement.of(holds, ". In another repeat, ".join(unique(one.ours for one in each)))


def _anatomy_matches(run: TaskRun) -> Judgement:
    found = {(one.bytes, one.touched): one.during for one in anatomy.specimens(run)}
    cases = [found.get(case, {}) for case in ((1024, True), (MB, True), (MB, False))]
    events = (anatomy.BRK, anatomy.MMAP, anatomy.PAGE_ALLOC)
    if any(case.get(event) is None for case in cases for event in events):
        raise CannotJudgeError("The trace lacks a case, the system calls or the page allocations.")
    brk, mmap, pages = ([case[event] or 0 for case in cases] for event in events)
    in_block = MB // int(run.manifest.facts.get("page_bytes", 4096))
    # A process's first malloc calls brk whatever its size, for glibc's own bookkeeping.
    calls_match = brk[0] > 0 and not mmap[0] and all(mmap[1:])
    return Judgement.of(
        calls_match and pages[1] >= 0.9 * in_block and pages[2] <= 0.1 * in_block,
        f"1 KB: {brk[0]} brk, {mmap[0]} mmap; 1 MB: {brk[1]} brk, {mmap[1]} mmap; "
        f"{pages[1]:,} page allocations when touched, {pages[2]:,} when not",
    )


def _time_follows_size(evidence: Evidence) -> Judgement:
    _need_time(evidence)
    runs = evidence.stress()
    rows = pl.concat(map(allocations, runs))
    drifts = [found for run in runs if (found := drift_of(run))]
    correlation = drift.follows_size(rows["bytes"].to_numpy(), rows[DURATION].to_numpy())
    if len(drifts) < len(runs) or correlation is None:
        raise CannotJudgeError(f"It takes {drift.FEWEST_RUNS} runs of different sizes.")
    worst_ns, size = rows.top_k(1, by=DURATION).select(DURATION, "bytes").row(0)
    ours = (
        f"worst {worst_ns / MS:,.1f} ms at {size / MB:.1f} MB; rank correlation {correlation:.2f}; "
        f"drift {', '.join(map(str, drifts))}"
    )
    trends = {found.trend for found in drifts}
    holds = correlation >= 0.8 and drift.Trend.DRIFTS not in trends
    if holds and drift.Trend.UNCLEAR in trends:
        raise CannotJudgeError(f"Too noisy to rule drift out: {ours}")
    return Judgement.of(holds, ours)


def _probes_miss_short_work(evidence: Evidence) -> Judgement:
    _need_time(evidence)
    costs = [run.probe.probe_cost_ns for run in evidence.pi("mutex", "functions") if run.probe]
    if None in costs:
        raise CannotJudgeError("The probes' cost was not measured.")
    cost_ns = min(cost or 0 for cost in costs)
    timed_ns = _median_ns(spread(evidence.lock_calls))
    return Judgement.of(
        cost_ns > US,
        f"a pair of probes adds {_us(cost_ns)} to an empty function, "
        f"and times the median lock at {_us(timed_ns)}",
    )


CLAIMS: tuple[Claim[Evidence], ...] = (
    Claim(
        "File calls cause netio's spikes",
        "9,412 of 10,000 under 1,000 µs; worst 6,546 µs",
        "In executions of over twice the median, most of the time above the median is in the file calls.",
        _file_calls_cause_spikes,
    ),
    Claim(
        "A writer thread cuts the task's worst case",
        "to 1,048 µs; safe_write worst 51,411 µs",
        "The worst execution time is at least halved. It does not hold if that time is at least doubled. "
        "Either way, most of the longer one must be in the write.",
        _writer_cuts_worst_case,
    ),
    Claim(
        "Slow writes coincide with sched_switch and mmc_request_start",
        "stated",
        "Most writes of over five times the median contain both events, and most others do not.",
        _slow_writes_coincide,
    ),
    Claim(
        "Forcing sync costs much more",
        "Figure 3",
        "The median write takes at least five times as long.",
        _sync_costs_more,
    ),
    Claim(
        "A mutex is not fair",
        "worst wait 19,765 µs, overtaken 758 times",
        "Over 1% of the waits are out of turn: overtaken more often than there are threads.",
        _mutex_is_unfair,
    ),
    Claim(
        "A mutex is slower than slots",
        "1,000–3,000 µs against 200–600 µs",
        "The median thread takes at least twice as long, with no probes.",
        _mutex_is_slower,
    ),
    Claim(
        "A mutex causes far more context switches than slots",
        "about 45×",
        "The process has at least ten times as many.",
        _mutex_switches_more,
    ),
    Claim(
        "1 KB uses brk; 1 MB uses mmap",
        "251 page allocations when touched, none when not",
        "1 KB calls brk and not mmap. 1 MB calls mmap, and gets at least 90% of its pages if touched, "
        "at most 10% if not.",
        _small_uses_brk,
    ),
    Claim(
        "Time follows size, with no drift",
        "worst about 200 ms at 4 MB",
        f"The rank correlation is at least 0.8, no drift of {drift.NOTABLE:.0%} is found, "
        f"and one of {drift.RULED_OUT:.0%} is ruled out.",
        _time_follows_size,
    ),
    Claim(
        "Dynamic probes cannot time short work",
        "under 10 µs",
        "An entry and return probe add over 1 µs, a tenth of such work.",
        _probes_miss_short_work,
    ),
)
