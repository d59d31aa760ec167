"""A run's kernel trace: what time it can be trusted for, and the scenes in it."""

from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from wcrt.diagnosis import ranges
from wcrt.diagnosis.ranges import Range
from wcrt.diagnosis.replay import FAULT, SWITCH, parse_switch, replay
from wcrt.diagnosis.scene import Event, Scene
from wcrt.model.run import TaskRun
from wcrt.model.trace import LOST, Window

_TIME = pl.col("time_ns")


def windows_with(run: TaskRun, event: str) -> list[Window]:
    return [one for one in run.trace if one.coverage.kind == "kernel" and event in one.coverage.events]


class KernelTrace:
    def __init__(self, run: TaskRun) -> None:
        scheduler, faults = windows_with(run, SWITCH), windows_with(run, FAULT)
        frames = {window: window.read_events() for window in (*scheduler, *faults)}
        self.recorded = {event for window in frames for event in window.coverage.events}
        self.sees_all = all(window.coverage.scope == "system" for window in scheduler)
        self.gaps = ranges.merged(gap for window, frame in frames.items() for gap in _gaps(window, frame))
        """Where events were lost."""
        # A text that was cut off proves nothing after its last event, whatever its JSON says.
        seen = [ranges.common(_covered([one]), [(0, _last_ns(frames[one]))]) for one in scheduler]
        covered = ranges.common(ranges.merged(chain(*seen)), _covered(faults or scheduler))
        self.covered = ranges.without(covered, self.gaps)
        self.events = pl.concat(frames.values()).select(Event._fields)
        if len(frames) > 1:
            self.events = self.events.sort(_TIME, maintain_order=True)
        self.kernel_tids = _kernel_tids(self.events)
        self.roles = {
            self.kernel_tids.get(one.tid, one.tid): one.role for one in run.manifest.threads if one.tid
        }
        self.seen_tids = set(self.events["tid"].unique())

    def scenes(self, wanted: Iterable[Range]) -> Iterator[Scene]:
        times = self.events["time_ns"]
        for start_ns, end_ns in ranges.common(ranges.merged(wanted), self.covered):
            first, last = times.search_sorted(start_ns, "left"), times.search_sorted(end_ns, "right")
            events = map(Event._make, self.events[first:last].iter_rows())
            yield replay(Scene(start_ns, end_ns, self.sees_all, self.roles), events, self.kernel_tids)


def _covered(windows: Iterable[Window]) -> list[Range]:
    return ranges.merged(pair for window in windows for pair in window.coverage.covered_ns)


def _last_ns(events: pl.DataFrame) -> int:
    return int(events["time_ns"][-1]) if events.height else 0


def _gaps(window: Window, events: pl.DataFrame) -> list[Range]:
    """A CPU reports a loss once it has room again, so the gap reaches back to its last event."""
    is_loss = pl.col("event") == LOST
    if not events.select(is_loss.any()).item():
        return _covered([window]) if window.coverage.lost else []
    since = _TIME.shift(fill_value=0).over("cpu").alias("since")
    return events.select(since, _TIME, "event").filter(is_loss).select("since", _TIME).rows()


def _kernel_tids(events: pl.DataFrame) -> dict[int, int]:
    """perf numbers threads as the workload sees them, but an event's fields as the kernel does."""
    switches = events.lazy().filter(pl.col("event") == SWITCH, pl.col("tid") > 0)
    examples = switches.group_by("tid").agg(pl.first("text")).collect()
    return {tid: parsed[0].tid for tid, text in examples.iter_rows() if (parsed := parse_switch(text))}
