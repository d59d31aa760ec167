"""The file I/O engines: throughput, cost and tails."""

from collections.abc import Iterator, Sequence

import altair as alt
import polars as pl

from wcrt.builtin.io import plots
from wcrt.builtin.io.cases import Case, Evidence, format_bytes, what_differs
from wcrt.model.group import partition, unique
from wcrt.report.charts.theme import Series
from wcrt.report.section import Block, Figure, Section
from wcrt.report.tables.sheet import Cell, Sheet, Time, percentile, worst

ENGINES = {"sync": "sync", "uring": "io_uring", "libaio": "libaio", "posixaio": "POSIX AIO", "mmap": "mmap"}
_QUEUED = ("uring", "libaio", "posixaio")
PATTERNS = {
    "randread": "random reads",
    "read": "sequential reads",
    "randwrite": "random writes",
    "write": "sequential writes",
}
RING_FLAGS = {
    "sqpoll": "SQPOLL",
    "iopoll": "IOPOLL",
    "register_file": "registered file",
    "register_buffers": "registered buffers",
}
_NOTE = (
    "Medians of the valid repeats; percentiles and the worst case pool all. "
    "Outstanding is the average number of "
    "operations submitted and not yet seen to finish. At the device is the average queue of the disk, other "
    "programs' requests included; neighbouring blocks that the kernel merged count as one. POSIX AIO's "
    "system calls are known only with --count-syscalls."
)


def sections(evidence: Evidence) -> Iterator[Section]:
    cases = evidence.of("operations")
    timed = [case for case in cases if not case["count_syscalls"]]
    if len(timed) < 2:
        return
    rated = [case for case in timed if case.median("iops")]
    blocks: list[Block] = [*_comparisons(rated, evidence.emulated), *_sweeps(rated, evidence.emulated)]
    for path, same in partition(timed, _path).items():
        blocks.append(_sheet(f"Every engine, {path}", same, evidence.emulated))
    if counted := [case for case in cases if case["count_syscalls"]]:
        blocks.append(_sheet("With the kernel counting system calls", counted, evidence.emulated))
    yield Section(evidence.titled("File I/O engines"), blocks)


def engine_of(case: Case) -> str:
    name = ENGINES.get(case["engine"], str(case["copy"] or case["engine"]))
    return ", ".join([name, *(words for flag, words in RING_FLAGS.items() if case[flag])])


def _work(case: Case) -> str:
    return PATTERNS.get(case["pattern"], "copying") + (", O_SYNC" if case["sync"] else "")


def _path(case: Case) -> str:
    return "O_DIRECT" if case["direct"] else f"{case['cache']} page cache"


def _terms(case: Case) -> str:
    return f"{_path(case)}, {format_bytes(case['block'])} blocks of a {format_bytes(case['size'])} file"


def _series(cases: Sequence[Case]) -> Series:
    """An engine has the same colour in every chart."""
    return Series(unique([*ENGINES.values(), *map(engine_of, cases)]))


def _comparisons(cases: Sequence[Case], emulated: bool) -> Iterator[Figure]:
    """Where there are several patterns: one panel each, with a row for each engine."""
    plain = (case for case in cases if not case["copy"])
    for same in partition(plain, lambda case: case.apart_from("engine", "pattern", *RING_FLAGS)).values():
        if len(unique(map(_work, same))) > 1 and len(unique(map(engine_of, same))) > 1:
            rows = [
                {"panel": _work(case), "series": engine_of(case), "rate": found.median}
                | {"low": found.low, "high": found.high}
                for case in same
                if (found := case.spread("iops"))
            ]
            chart = plots.rate_bars(pl.DataFrame(rows), "IOPS", _series(cases))
            title = alt.Title("Throughput", subtitle=f"{_terms(same[0])}, depth {same[0]['depth']}")
            caption = "Bars are medians, and lines span the repeats. Sync and mmap work at depth 1."
            yield Figure(chart.properties(title=title), caption, emulated)


def _sweeps(cases: Sequence[Case], emulated: bool) -> Iterator[Figure]:
    def held_fixed(case: Case) -> object:
        batch = case["batch"] if case.was_given("batch") else None  # iobench's own follows the depth
        return case.apart_from("engine", "depth", "batch", *RING_FLAGS), batch

    for same in partition((case for case in cases if case["engine"] in _QUEUED), held_fixed).values():
        if len({case["depth"] for case in same}) > 1:
            rows = pl.DataFrame(plots.point(case, engine_of(case), "depth", "iops") for case in same)
            chart = plots.rate_against_tail(rows, "IOPS", "depth", _series(cases))
            title = alt.Title("Throughput against latency", subtitle=f"{_work(same[0])}, {_terms(same[0])}")
            yield Figure(
                chart.properties(title=title),
                "Each point is a depth. Further right is faster; lower is safer for a deadline.",
                emulated,
            )


def _sheet(title: str, cases: Sequence[Case], emulated: bool) -> Sheet:
    notes = what_differs(cases, "engine", "pattern", "copy", "depth", "size", "block", "sync", *RING_FLAGS)
    columns = (
        "Work",
        "Engine",
        "Depth",
        "Also",
        "Invalid runs",
        "Worst",
        "99%",
        "Median",
        "IOPS",
        "CPU each",
        "System calls each",
    )
    rows: list[list[Cell]] = [
        [
            f"{_work(case)}, {format_bytes(case['block'])} of {format_bytes(case['size'])}",
            engine_of(case),
            case["depth"] if case["engine"] in _QUEUED else 1,
            notes[case],
            case.invalid,
            worst(case.distribution),
            percentile(case.distribution, 99),
            percentile(case.distribution, 50),
            case.median("iops"),
            Time(cpu_ns) if (cpu_ns := case.median("cpu_ns_per_operation")) else None,
            case.median("syscalls_per_operation"),
            case.median("depth_reached"),
            case.median("device_depth"),
        ]
        for case in sorted(cases, key=lambda case: (-case["size"], _work(case)))
    ]
    sheet = Sheet(
        title, (*columns, "Outstanding", "At the device"), rows, _NOTE, emulated, folded=len(rows) > 16
    )
    return sheet.without_blank_columns()
