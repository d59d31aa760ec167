"""A run's kernel trace: what time it can be trusted for, and the scenes in it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

import polars as pl

from wcrt.diagnosis import ranges
from wcrt.diagnosis.detours import FAULT, FAULTS_LOST
from wcrt.diagnosis.probes import Probing
from wcrt.diagnosis.ranges import Range
from wcrt.diagnosis.replay import SWITCH, parse_switch, replay
from wcrt.diagnosis.scene import Episode, Event, Scene
from wcrt.model.errors import WcrtError
from wcrt.model.records import Probe
from wcrt.model.run import TaskRun
from wcrt.model.trace import LOST, Window

_TIME = pl.col("time_ns")


def windows_with(run: TaskRun, event: str) -> list[Window]:
    return [one for one in run.trace if one.coverage.kind == "kernel" and event in one.coverage.events]


class KernelTrace:
    def __init__(self, run: TaskRun) -> None:
        scheduler, faults = windows_with(run, SWITCH), windows_with(run, FAULT)
        frames = {window: window.read_events() for window in dict.fromkeys((*scheduler, *faults))}
        self.recorded = {event for window in frames for event in window.coverage.events}
        self.sees_all = all(window.coverage.scope == "system" for window in scheduler)
        self.gaps = ranges.merged(gap for window, frame in frames.items() for gap in _gaps(window, frame))
        """Where events were lost."""
        seen = [ranges.common(_covered([one]), [(0, _whole_until_ns(one, frames[one]))]) for one in scheduler]
        self.covered = ranges.without(ranges.merged(chain(*seen)), self.gaps)
        self.faults_covered = ranges.merged(chain(*map(_faults_covered, faults))) if faults else self.covered
        self.overwritten = sum(window.coverage.overwritten for window in scheduler)
        self.probing = _probing(run)
        every = [*frames.values(), *_probe_hits(run, self.covered)]
        self.events = pl.concat(every).select(Event._fields)
        if len(every) > 1:
            self.events = self.events.sort(_TIME, maintain_order=True)
        self.kernel_tids = _kernel_tids(self.events)
        self.roles = {
            self.kernel_tids.get(one.tid, one.tid): one.role for one in run.manifest.threads if one.tid
        }
        self.seen_tids = set(self.events["tid"].unique())
        # In a trace of one process, a stranger's pid is not known.
        own = {tid for frame in every for tid in frame.filter(pl.col("pid") >= 0)["tid"].unique()}
        self.own_tids = (
            None if self.sees_all else {self.kernel_tids.get(tid, tid) for tid in own} | {*self.roles}
        )

    def scenes(self, wanted: Iterable[Range]) -> Iterator[Scene]:
        times = self.events["time_ns"]
        for start_ns, end_ns in ranges.common(ranges.merged(wanted), self.covered):
            first, last = times.search_sorted(start_ns, "left"), times.search_sorted(end_ns, "right")
            events = map(Event._make, self.events[first:last].iter_rows())
            scene = Scene(start_ns, end_ns, self.own_tids, self.roles, self.recorded)
            blind = ranges.without([(start_ns, end_ns)], self.faults_covered)
            scene.without_faults = [Episode(*one, FAULTS_LOST) for one in blind]
            yield replay(scene, events, self.kernel_tids, self.probing)


def _covered(windows: Iterable[Window]) -> list[Range]:
    return ranges.merged(pair for window in windows for pair in window.coverage.covered_ns)


def _faults_covered(window: Window) -> Iterable[Range]:
    own = window.coverage.faults_covered_ns
    return window.coverage.covered_ns if own is None else own


def _probing(run: TaskRun) -> Probing:
    probe = run.probe or Probe()
    return Probing(
        probe.events,
        {one.entry: one.name for one in probe.functions},
        {one.return_: one.name for one in probe.functions if one.return_},
        probe.probe_cost_ns or 0,
    )


def _probe_hits(run: TaskRun, covered: list[Range]) -> Iterator[pl.DataFrame]:
    """Without them the probes' time is the task's own, and a finding tells of the damage."""
    for window in run.trace:
        if window.coverage.kind == "functions" and covered:
            with suppress(WcrtError):
                yield window.read_events().filter(
                    pl.any_horizontal(_TIME.is_between(*one) for one in covered)
                )


def _whole_until_ns(window: Window, events: pl.DataFrame) -> int:
    """A text whose lines were not counted may have been cut off, and proves nothing after its last event."""
    if window.coverage.lines is not None:
        return 2**62
    return int(events["time_ns"][-1]) if events.height else 0


def _gaps(window: Window, events: pl.DataFrame) -> list[Range]:
    """A CPU reports a loss once it has room again, so the gap reaches back to its last event."""
    is_loss = pl.col("event") == LOST
    if not events.select(is_loss.any()).item():
        return _covered([window]) if window.coverage.lost else []
    since = _TIME.shift(fill_value=0).over("cpu").alias("since")
    return events.select(since, _TIME, "event").filter(is_loss).select("since", _TIME).rows()


def _kernel_tids(events: pl.DataFrame) -> dict[int, int]:
    """A line numbers its thread as the workload sees it, but an event's fields as the kernel does."""
    switches = events.lazy().filter(pl.col("event") == SWITCH, pl.col("tid") > 0)
    examples = switches.group_by("tid").agg(pl.first("text")).collect()
    return {tid: parsed[0].tid for tid, text in examples.iter_rows() if (parsed := parse_switch(text))}
