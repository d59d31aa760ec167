"""Runs that allocate: the anatomy of one malloc, time against size, and drift."""

import math
from collections.abc import Iterator, Sequence

import altair as alt
import polars as pl

from wcrt.builtin.paper import anatomy
from wcrt.model.distribution import Distribution
from wcrt.model.group import Group, partition
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION
from wcrt.model.units import US
from wcrt.report.charts.theme import kernel_series, time_axis
from wcrt.report.section import Block, Figure, Section
from wcrt.report.tables.sheet import Cell, Sheet, percentile, worst
from wcrt.report.text import wording
from wcrt.stats import drift
from wcrt.stats.analysis import Analysis

MB = 1 << 20
_MEMORY_PHASES = ("malloc_ns", "touch_ns", "free_ns")
_COLUMNS = ("run", "status", "bytes", "touched", "pages", "process", *_MEMORY_PHASES)
_MOST_POINTS = 2000
_STRESS_NOTE = (
    "Memory time is malloc, the first touch and free: the part that locking and prefaulting can cure. "
    "Drift is the change in response time from the first run to the last, at equal size, "
    f"with its {drift.CONFIDENCE:.0%} interval."
)


def sections(analysis: Analysis) -> Iterator[Section]:
    groups = [group for group in analysis.groups if all(map(allocates, group.runs))]
    blocks: list[Block] = []
    headlines: list[str] = []
    for (emulated, dissected), alike in partition(
        groups, lambda group: (group.emulated, bool(group.runs[0].manifest.options.get("anatomy")))
    ).items():
        if dissected:
            blocks.append(_anatomy(alike, emulated))
            continue
        blocks += [_stress_sheet(alike, emulated), _against_size(alike, emulated)]
        drifts = [
            f"{group.marked_label}: at equal size, the time drifts by {found} over the runs."
            for group in alike
            for run in group.runs
            if (found := drift_of(run)) and found.trend is drift.Trend.DRIFTS
        ]
        headlines += wording.marked(analysis, emulated, drifts)
    if blocks:
        yield Section("Allocation", blocks, headlines)


def allocates(run: TaskRun) -> bool:
    return run.jobs.has_every_row and set(_COLUMNS) <= set(run.jobs.column_names)


def allocations(run: TaskRun) -> pl.DataFrame:
    """The runs that succeeded, in order."""
    rows = run.jobs.rows(DURATION, *_COLUMNS).filter(pl.col("status") == 0).sort("run")
    return rows.with_columns(memory_ns=pl.sum_horizontal(_MEMORY_PHASES))


def drift_of(run: TaskRun) -> drift.Drift | None:
    rows = allocations(run)
    return drift.drift(rows["bytes"].to_numpy(), rows[DURATION].to_numpy())


def specimen_name(specimen: anatomy.Specimen) -> str:
    size = f"{specimen.bytes / MB:g} MB" if specimen.bytes >= MB else f"{specimen.bytes / 1024:g} KB"
    return f"{size}, {'touched' if specimen.touched else 'untouched'}"


def thinned(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Few enough to draw: of each stretch of rows, the one in which `column` is greatest."""
    stretch = pl.int_range(pl.len()) // max(1, math.ceil(rows.height / _MOST_POINTS))
    return rows.filter(pl.int_range(pl.len()).over(stretch) == pl.col(column).arg_max().over(stretch))


def _anatomy(groups: Sequence[Group], emulated: bool) -> Block:
    rows: list[list[Cell]] = [
        [group.label, specimen_name(specimen), mark, *counts.values()]
        for group in groups
        for run in group.runs
        for specimen in anatomy.specimens(run)
        for mark, counts in zip(anatomy.MARKS, (specimen.before, specimen.during), strict=False)
    ]
    if not rows:
        return "The anatomy of malloc needs --probes functions."
    note = "Kernel events from each mark to the next. The last mark, end_alloc, comes just before free."
    columns = ("Runs", "Block", "After", *anatomy.EVENTS.values())
    return Sheet("The anatomy of one malloc", columns, rows, note, emulated)


def _stress_sheet(groups: Sequence[Group], emulated: bool) -> Sheet:
    rows: list[list[Cell]] = []
    for group in groups:
        for repeat, run in enumerate(group.runs, 1):
            done, found = allocations(run), drift_of(run)
            memory = Distribution.of(done["memory_ns"].to_numpy())
            rows.append(
                [
                    group.marked_label + (f", repeat {repeat}" if len(group.runs) > 1 else ""),
                    int(done["pages"].sum()),
                    percentile(memory, 50),
                    worst(memory),
                    worst(run.jobs.distribution),
                    str(found or f"needs {drift.FEWEST_RUNS} runs"),
                    str(found.trend if found else drift.Trend.UNCLEAR),
                ]
            )
    columns = (
        *("Runs", "Pages faulted in", "Median memory time", "Worst memory time"),
        *("Worst response time", "Drift", "Trend"),
    )
    return Sheet("Cost and drift", columns, rows, _STRESS_NOTE, emulated)


def _against_size(groups: Sequence[Group], emulated: bool) -> Figure:
    series = kernel_series((group.marked_label, group.runs[0]) for group in groups)
    points = pl.concat(
        thinned(allocations(run), "memory_ns").select(
            series=pl.lit(group.marked_label), mb=pl.col("bytes") / MB, us=pl.col("memory_ns").clip(1) / US
        )
        for group in groups
        for run in group.runs
    )
    span = (min(points["us"], default=1) / 1.5, max(points["us"], default=1) * 1.5)
    chart = alt.Chart(points, width=800, height=260).mark_point(filled=True, size=22, opacity=0.7)
    scale = alt.Scale(type="log", domain=span, nice=False)
    legend = alt.Legend(title=None, symbolOpacity=1, columns=2)
    return Figure(
        chart.encode(
            x=alt.X("mb:Q", title="Size of the block (MB)"),
            y=alt.Y("us:Q", scale=scale, axis=time_axis("Memory time", span)),
            color=series.colour().legend(legend),
            shape=series.shape().legend(legend),
        ),
        f"A point for each run; beyond {_MOST_POINTS:,} runs, for the slowest of each stretch.",
        emulated,
    )
