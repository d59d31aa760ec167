"""What the kernel did for one malloc: its events, counted between the marks in the process."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from wcrt.model.run import Run
from wcrt.model.trace import Window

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

Counts = Mapping[str, int | None]
"""By event. None where it was not recorded."""


@dataclass(frozen=True)
class Specimen:
    bytes: int
    touched: bool
    before: Counts
    """From `main_entry` to `start_alloc`."""
    during: Counts
    """From `start_alloc` to `end_alloc`."""


def specimens(run: Run) -> list[Specimen]:
    """One for each process whose three marks lie in a kernel trace that lost nothing."""
    marks = _marks(run)
    found: dict[int, Specimen] = {}
    for window in run.trace:
        if window.coverage.kind != "kernel" or window.coverage.lost or not marks:
            continue
        events = window.read_events().select("time_ns", "pid", pl.col("event").str.replace("/.*", ""))
        for process, size, touched in run.headline.rows("process", "bytes", "touched").iter_rows():
            times = marks.get(process)
            if times and any(
                low <= times[0] and times[2] <= high for low, high in window.coverage.covered_ns
            ):
                own = events.filter(pl.col("pid") == process)
                counts = (_counted(window, own, times[at], times[at + 1]) for at in (0, 1))
                found[process] = Specimen(size, touched > 0, *counts)
    return list(found.values())


def _marks(run: Run) -> dict[int, list[int]]:
    """When each process passed the marks, if it passed each once."""
    passed: dict[int, list[tuple[str, int]]] = {}
    for window in run.trace:
        if window.coverage.kind == "functions":
            events = window.read_events().select("pid", pl.col("event").str.replace(".*:", ""), "time_ns")
            for pid, name, time_ns in events.filter(pl.col("event").is_in(MARKS)).iter_rows():
                passed.setdefault(pid, []).append((name, time_ns))
    return {
        pid: [time_ns for _, time_ns in seen]
        for pid, seen in passed.items()
        if tuple(name for name, _ in seen) == MARKS
    }


def _counted(window: Window, events: pl.DataFrame, start_ns: int, end_ns: int) -> Counts:
    seen = Counter(events.filter(pl.col("time_ns").is_between(start_ns, end_ns))["event"])
    return {event: seen[event] if event in window.coverage.events else None for event in EVENTS}
