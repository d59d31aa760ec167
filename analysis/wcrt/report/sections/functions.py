"""Runs with function probes: a histogram for each probed function."""

from collections.abc import Iterator, Sequence

import altair as alt

from wcrt.model.group import Group, League, partition
from wcrt.report import charts, league_charts, sheets, wording
from wcrt.report.binning import shared_bins
from wcrt.report.section import Block, Figure, Section
from wcrt.stats.functions import FunctionTiming, function_timings
from wcrt.stats.survey import Survey

_CAPTION = (
    "From each function's entry to its return. In the grey band a timing is mostly the probes' own cost."
)


def sections(survey: Survey) -> Iterator[Section]:
    for league in survey.leagues:
        if not league.function_probes:
            continue
        blocks: list[Block] = [] if league in survey.ranked_leagues else [sheets.figures(survey, league)]
        timings = [(group, timing) for group in league.groups for timing in function_timings(group.runs)]
        if timings:
            by_function = partition(timings, lambda pair: pair[1].name).values()
            blocks += [
                *_figures(league, timings),
                sheets.functions(league, [pair for same in by_function for pair in same]),
            ]
        else:
            blocks.append("The trace holds no whole call of a probed function.")
        title = f"{league.runs[0].manifest.workload}: probed functions"
        yield Section(wording.marked_title(survey, league.emulated, title), blocks)


def _figures(league: League, timings: Sequence[tuple[Group, FunctionTiming]]) -> Iterator[Figure]:
    bins = shared_bins([timing.distribution for _, timing in timings], 90)
    for panel in league_charts.panels(league):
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
            chart = alt.ConcatChart(concat=plots, columns=3)
            yield Figure(
                chart.properties(title=panel.title) if panel.title else chart, _CAPTION, league.emulated
            )
