"""Why the worst case happened: its cause, the worst cycles in parts, and a timeline of each."""

from collections.abc import Iterator, Sequence

from wcrt.explain import Explanation, can_explain, explain, story
from wcrt.explain.explanation import worst_ns
from wcrt.model.errors import WcrtError
from wcrt.model.group import Group, League
from wcrt.model.run import Run
from wcrt.model.units import format_duration
from wcrt.report import cause_charts
from wcrt.report.explanation import account, causes_sheet, cycles_sheet, main_call_chain
from wcrt.report.section import Figure, Section
from wcrt.report.sheet import Cell, Sheet, Time
from wcrt.stats.survey import Survey

_Explained = tuple[Group, Run, Explanation]


def headlines(survey: Survey) -> Iterator[str]:
    """The sentence that the page opens with."""
    league = survey.ranked_leagues[0]
    explained, _ = _worst_runs(league)
    if explained:
        group, _, explanation = explained[0]
        sentence = story.sentence(explanation, group.label if len(league.groups) > 1 else "")
        if explanation.max_ns < max(map(worst_ns, league.runs)):
            sentence = f"The very worst run has no trace. Among those that do: {sentence}"
        yield sentence


def sections(survey: Survey) -> Iterator[Section]:
    parts, problems = [], []
    for league in survey.ranked_leagues:
        explained, failed = _worst_runs(league)
        problems += failed
        if explained:
            runs = [_run(survey, *one, with_timelines=one is explained[0]) for one in explained]
            parts.append({"league": league, "summary": _summary(explained), "runs": runs})
    if parts or problems:
        yield Section("Causes", problems, template="causes.html", context={"parts": parts})


def _worst_runs(league: League) -> tuple[list[_Explained], list[str]]:
    """Each group's worst run, worst first. A damaged trace must not cost the reader the whole report."""
    explained, problems = [], []
    for group in league.groups:
        if run := max(filter(can_explain, group.runs), key=worst_ns, default=None):
            try:
                explanation = explain(run)
            except WcrtError as error:
                problems.append(f"Not explained: {error}")
                continue
            if explanation.cycles:
                explained.append((group, run, explanation))
    return sorted(explained, key=lambda one: -one[2].max_ns), problems


def _summary(explained: Sequence[_Explained]) -> Sheet:
    rows: list[list[Cell]] = []
    for group, _, explanation in explained:
        rule = explanation.cause_of(explanation.cycles[0])
        rows.append(
            [
                group.label,
                Time(explanation.cycles[0].response_ns),
                rule.label if rule else "nothing stands out",
                ", ".join(explanation.remedies),
                f"{explanation.unexplained_share:.1%}",
            ]
        )
    columns = ("Runs", "Worst explained", "Its cause", "Worth trying", "Unexplained")
    note = "From the worst repeat of each. The last column is a share of the time in its worst stalls."
    sheet = Sheet(
        "The worst case of each", columns, rows if len(rows) > 1 else [], note, explained[0][1].emulated
    )
    return sheet.without_blank_columns()


def _run(
    survey: Survey, group: Group, run: Run, explanation: Explanation, *, with_timelines: bool
) -> dict[str, object]:
    """Only the worst run has a timeline for every cycle, which keeps a large study's page small."""
    cycles = explanation.cycles if with_timelines else explanation.cycles[:1]
    return {
        "title": group.label if len(group.runs) == 1 else f"{group.label} ({survey.names[run]})",
        "sentence": story.sentence(explanation),
        "notes": explanation.notes,
        "causes": causes_sheet(run, explanation),
        "bars": Figure(
            cause_charts.stacked_bars(explanation),
            "The worst cycle of each of the worst stalls, in parts that add up to it.",
            run.emulated,
        ),
        "parts": cycles_sheet(run, explanation),
        "cycles": [
            {
                "time": format_duration(cycle.response_ns),
                "cause": rule.label if (rule := explanation.cause_of(cycle)) else "nothing stands out",
                "timeline": Figure(cause_charts.timeline(cycle), emulated=run.emulated),
                "account": account(cycle),
                "requests": story.requests(cycle.requests),
                "chain": main_call_chain(explanation, cycle),
            }
            for cycle in cycles
        ],
    }
