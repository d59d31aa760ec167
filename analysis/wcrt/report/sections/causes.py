"""Why the worst case happened: its cause, the worst cycles in parts, and a timeline of each."""

from collections.abc import Iterator, Sequence

from wcrt.diagnosis import Explanation, can_explain, explain, plain, story
from wcrt.diagnosis.explanation import worst_ns
from wcrt.model.errors import WcrtError
from wcrt.model.group import Group, unique
from wcrt.model.run import TaskRun
from wcrt.model.units import format_duration
from wcrt.report import selection
from wcrt.report.charts import cycles as cause_charts
from wcrt.report.charts.timeline import timeline
from wcrt.report.section import Figure, Section
from wcrt.report.tables import probes
from wcrt.report.tables.sheet import Cell, Sheet, Time
from wcrt.report.text.explanation import account, causes_sheet, cycles_sheet, hazards_sheet, main_call_chain
from wcrt.stats.analysis import Analysis
from wcrt.stats.trials import had_trials

_MOST_EXPLAINED, _MOST_TIMELINES = 8, 5
_ZOOM = "A grey line is a thread that waits. Zoom with the wheel or + and −; pan by dragging or with ← and →."
_Explained = tuple[Group, TaskRun, Explanation]


def sections(analysis: Analysis) -> Iterator[Section]:
    parts, problems = [], []
    leading = selection.leading(analysis)
    for measurement in unique([*leading, *analysis.ranked_measurements]):
        title, groups = measurement.title, measurement.groups
        by_worst = sorted(groups, key=lambda group: -max(map(worst_ns, group.runs)))
        explained, failed = _worst_runs(by_worst[: _MOST_EXPLAINED if measurement in leading else 1])
        problems += failed
        if explained and len(groups) > _MOST_EXPLAINED and measurement in leading:
            problems.append(
                f"{title}: the {_MOST_EXPLAINED} worst setups are explained here; wcrt explain takes any."
            )
        if explained:
            runs = [
                _run(analysis, *one, with_timelines=one is explained[0] and measurement in leading)
                for one in explained
            ]
            parts.append({"title": title, "summary": _summary(explained), "runs": runs})
    if parts or problems:
        yield Section("Causes", problems, template="causes.html", context={"parts": parts})


def _worst_runs(groups: Sequence[Group]) -> tuple[list[_Explained], list[str]]:
    """Each group's worst run, worst first. A damaged trace must not cost the reader the whole report."""
    explained, problems = [], []
    for group in groups:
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
    analysis: Analysis, group: Group, run: TaskRun, explanation: Explanation, *, with_timelines: bool
) -> dict[str, object]:
    """Only the worst run has several timelines, which keeps a large study's page small."""
    cycles = explanation.cycles[: _MOST_TIMELINES if with_timelines else 1]
    return {
        "title": group.label,
        "plain": plain.sentence(explanation, had_trials=had_trials(group)),
        "sentence": story.sentence(explanation, analysis.names[run] if len(group.runs) > 1 else ""),
        "notes": explanation.notes,
        "causes": causes_sheet(run, explanation),
        "hazards": hazards_sheet(run, explanation),
        "probes": probes.sheet(run, explanation),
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
                "timeline": Figure(timeline(cycle), _ZOOM, run.emulated),
                "account": account(cycle),
                "requests": story.requests(cycle.requests),
                "chain": main_call_chain(explanation, cycle),
            }
            for cycle in cycles
        ],
    }
