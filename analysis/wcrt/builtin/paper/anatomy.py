"""What the kernel did for one malloc: its events, counted between the marks in the process."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from wcrt.model.records import Coverage
from wcrt.model.run import TaskRun

BRK, MMAP, PAGE_ALLOC = "syscalls:sys_enter_brk", "syscalls:sys_enter_mmap", "kmem:mm_page_alloc"
EVENTS = {
    BRK: "brk",
    MMAP: "mmap",
    "kmem:kmalloc": "kmalloc",
    "kmem:kmem_cache_alloc": "Cache allocations",
    PAGE_ALLOC: "Page allocations",
    "page-faults": "Faults",
}
MARKS = ("main_entry", "start_alloc", "end_alloc")
_BARE_EVENT = pl.col("event").str.replace("/.*", "")

Counts = Mapping[str, int | None]
"""By event. None where no window that lost nothing covers it."""


@dataclass(frozen=True)
class Specimen:
    bytes: int
    touched: bool
    before: Counts
    """From `main_entry` to `start_alloc`."""
    during: Counts
    """From `start_alloc` to `end_alloc`."""


def specimens(run: TaskRun) -> list[Specimen]:
    """One for each process, of one thread, that passed the three marks."""
    marks = _marks(run)
    windows = [
        (window.coverage, window.read_events().select("time_ns", "tid", _BARE_EVENT))
        for window in run.trace
        if marks and window.coverage.kind == "kernel" and not window.coverage.lost
    ]
    return [
        Specimen(size, touched > 0, *(_counted(windows, process, *span) for span in pairwise(marks[process])))
        for process, size, touched in run.jobs.rows("process", "bytes", "touched").iter_rows()
        if process in marks
    ]


def _marks(run: TaskRun) -> dict[int, list[int]]:
    """When each process passed the marks, if it passed each once."""
    passed: dict[int, list[tuple[str, int]]] = {}
    for window in run.trace:
        if window.coverage.kind == "functions":
            events = window.read_events().select("tid", pl.col("event").str.replace(".*:", ""), "time_ns")
            for pid, name, time_ns in events.filter(pl.col("event").is_in(MARKS)).iter_rows():
                passed.setdefault(pid, []).append((name, time_ns))
    return {
        pid: [time_ns for _, time_ns in seen]
        for pid, seen in passed.items()
        if tuple(name for name, _ in seen) == MARKS
    }


def _counted(
    windows: Sequence[tuple[Coverage, pl.DataFrame]], pid: int, start_ns: int, end_ns: int
) -> Counts:
    counts: dict[str, int | None] = dict.fromkeys(EVENTS)
    for coverage, events in windows:
        if any(low <= start_ns and end_ns <= high for low, high in coverage.covered_ns):
            own = events.filter(pl.col("tid") == pid, pl.col("time_ns").is_between(start_ns, end_ns))
            seen = Counter(own["event"])
            counts |= {event: seen[event] for event in EVENTS if event in coverage.events}
    return counts
