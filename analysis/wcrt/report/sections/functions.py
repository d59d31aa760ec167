"""Runs with function probes: a histogram for each probed function."""

from collections.abc import Iterator, Sequence

import altair as alt

from wcrt.model.group import Group, Measurement, partition
from wcrt.report.charts import distributions as charts
from wcrt.report.charts import side_by_side
from wcrt.report.charts.binning import shared_bins
from wcrt.report.section import Block, Figure, Section
from wcrt.report.tables import summaries
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis
from wcrt.stats.functions import FunctionTiming, function_timings

_CAPTION = (
    "From each function's entry to its return. In the grey band a timing is mostly the probes' own cost."
)


def sections(analysis: Analysis) -> Iterator[Section]:
    for measurement in analysis.measurements:
        if not measurement.function_probes:
            continue
        blocks: list[Block] = (
            [] if measurement in analysis.ranked_measurements else [summaries.figures(analysis, measurement)]
        )
        timings = [(group, timing) for group in measurement.groups for timing in function_timings(group.runs)]
        if timings:
            by_function = partition(timings, lambda pair: pair[1].name).values()
            blocks += [
                *_figures(analysis, measurement, timings),
                summaries.functions(measurement, [pair for same in by_function for pair in same]),
            ]
        else:
            blocks.append("The trace holds no whole call of a probed function.")
        title = f"{measurement.runs[0].manifest.workload}: probed functions"
        yield Section(wording.marked_title(analysis, measurement.emulated, title), blocks)


def _figures(
    analysis: Analysis, measurement: Measurement, timings: Sequence[tuple[Group, FunctionTiming]]
) -> Iterator[Figure]:
    bins = shared_bins([timing.distribution for _, timing in timings], 90)
    for panel in side_by_side.panels(analysis, measurement):
        names = {group: name for name, group in panel.groups.items()}
        frame = charts.Frame("time in the function", bins, panel.series, width=245, height=130)
        plots = [
            charts.histogram(
                frame,
                {names[group]: timing.distribution for group, timing in same},
                untrusted_below_ns=max(timing.trusted_from_ns or 0 for _, timing in same),
            ).properties(title=alt.Title(function, fontSize=12))
            for function, same in partition(
                (pair for pair in timings if pair[0] in names), lambda pair: pair[1].name
            ).items()
        ]
        if plots:
            chart = alt.ConcatChart(concat=plots, columns=3, description="Probed functions, histograms")
            yield Figure(
                chart.properties(title=panel.title) if panel.title else chart, _CAPTION, measurement.emulated
            )
