"""Histograms, tails, the runs over time, and their worst samples."""

from collections.abc import Iterator, Mapping

from wcrt.model.group import League
from wcrt.model.run import Run
from wcrt.model.table import START
from wcrt.model.units import SECOND
from wcrt.report import league_charts, wording
from wcrt.report.section import Block, Figure, Section
from wcrt.report.sheet import Cell, Sheet, Time
from wcrt.stats.saves import during_a_save
from wcrt.stats.survey import Survey
from wcrt.stats.timeline import WORST_KEPT, Timeline, timeline

_HOW_TO_READ = (
    "On the left, how many samples took each time; the count axis is logarithmic, so a single outlier shows. "
    "On the right, how often a time was reached: a curve further left is better. Repeats are pooled."
)
_OVER_TIME = "Each line is the longest sample in its slice of the run, so no spike is averaged away."


def sections(survey: Survey) -> Iterator[Section]:
    for league in survey.ranked_leagues:
        blocks: list[Block] = [_HOW_TO_READ]
        blocks += [
            Figure(row, emulated=league.emulated) for row in league_charts.distributions(survey, league)
        ]
        timelines = {run: found for run in league.runs if (found := timeline(run.headline))}
        charts = league_charts.over_time(survey, league, timelines)
        blocks += [Figure(chart, _OVER_TIME, league.emulated) for chart in charts]
        title = wording.marked_title(survey, league.emulated, league.title)
        yield Section(title, [*blocks, _worst_samples(survey, league, timelines)])


def _worst_samples(survey: Survey, league: League, timelines: Mapping[Run, Timeline]) -> Sheet:
    rows: list[list[Cell]] = [
        [
            survey.names[run],
            Time(duration_ns),
            f"{start / SECOND:.6f} s" if run.headline.timed else f"sample {start + 1:,}",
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
    sheet = Sheet(title, ("Run", "Took", "At", "During"), rows, emulated=league.emulated, folded=True)
    return sheet.without_blank_columns()
