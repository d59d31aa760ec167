"""Histograms, tails, the runs over time, and their worst samples."""

from collections.abc import Iterator, Mapping

from wcrt.model.group import Measurement
from wcrt.model.run import TaskRun
from wcrt.model.table import START
from wcrt.model.units import format_moment
from wcrt.report.charts import side_by_side
from wcrt.report.section import Block, Figure, Section
from wcrt.report.tables.sheet import Cell, Sheet, Time
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis
from wcrt.stats.saves import during_a_save
from wcrt.stats.timeline import WORST_KEPT, Timeline, timeline

_HOW_TO_READ = (
    "On the left, how many samples took each time; the count axis is logarithmic, so a single outlier shows. "
    "On the right, how often a time was reached: a curve further left is better. Repeats are pooled."
)
_MOST_UNFOLDED, _MOST_DRAWN = 2, 12
_OVER_TIME = "Each line is the longest sample in its slice of the run, so no spike is averaged away."


def sections(analysis: Analysis) -> Iterator[Section]:
    for whole in analysis.ranked_measurements:
        measurement = side_by_side.extremes(whole, _MOST_DRAWN)
        blocks: list[Block] = [_HOW_TO_READ, *wording.drawn_of(measurement, whole)]
        blocks += [
            Figure(row, emulated=measurement.emulated)
            for row in side_by_side.distributions(analysis, measurement)
        ]
        timelines = {run: found for run in measurement.runs if (found := timeline(run.jobs, run.began_ns))}
        charts = side_by_side.over_time(analysis, measurement, timelines)
        blocks += [Figure(chart, _OVER_TIME, measurement.emulated) for chart in charts]
        title = wording.marked_title(analysis, measurement.emulated, measurement.title)
        blocks.append(_worst_samples(analysis, measurement, timelines))
        yield Section(title, blocks, folded=len(analysis.ranked_measurements) > _MOST_UNFOLDED)


def _worst_samples(
    analysis: Analysis, measurement: Measurement, timelines: Mapping[TaskRun, Timeline]
) -> Sheet:
    rows: list[list[Cell]] = [
        [
            analysis.names[run],
            Time(duration_ns),
            format_moment(start) if run.jobs.timed else f"sample {start + 1:,}",
            "a save of the samples" if saving else "",
        ]
        for run, found in timelines.items()
        for (start, duration_ns), saving in zip(
            found.worst.iter_rows(),
            during_a_save(run, found.worst.with_columns(found.worst[START] + found.first_ns)),
            strict=True,
        )
    ]
    title = f"The {WORST_KEPT} worst samples of each run"
    sheet = Sheet(title, ("Run", "Took", "At", "During"), rows, emulated=measurement.emulated, folded=True)
    return sheet.without_blank_columns()
