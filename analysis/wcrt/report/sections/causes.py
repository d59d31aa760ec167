"""Why the worst case happened: its cause, the worst cycles in parts, and a timeline of each."""

from collections.abc import Iterator, Sequence

from wcrt.diagnosis import Explanation, can_explain, explain, story
from wcrt.diagnosis.explanation import worst_ns
from wcrt.model.errors import WcrtError
from wcrt.model.group import Group
from wcrt.model.run import TaskRun
from wcrt.model.units import format_duration
from wcrt.report.charts import cycles as cause_charts
from wcrt.report.section import Figure, Section
from wcrt.report.tables import probes
from wcrt.report.tables.sheet import Cell, Sheet, Time
from wcrt.report.text.explanation import account, causes_sheet, cycles_sheet, hazards_sheet, main_call_chain
from wcrt.stats.analysis import Analysis

_Explained = tuple[Group, TaskRun, Explanation]


def headlines(analysis: Analysis) -> Iterator[str]:
    """The sentence that the page opens with, or one for each task."""
    first, *others = analysis.ranked_measurements
    siblings = [one for one in others if one.runs[0].has_siblings and one.runs[0].path == first.runs[0].path]
    for measurement in (first, *siblings):
        for group, run, explanation in _worst_runs(measurement.groups)[0][:1]:
            sentence = story.sentence(explanation, group.label if len(measurement.groups) > 1 else "")
            if explanation.max_ns < max(map(worst_ns, measurement.runs)):
                sentence = f"The very worst run has no trace. Among those that do: {sentence}"
            yield f"Task {run.task}: {sentence}" if run.has_siblings else sentence


def sections(analysis: Analysis) -> Iterator[Section]:
    parts, problems = [], []
    subjects = [(one.title, [*one.groups]) for one in analysis.ranked_measurements]
    ranked = {run for one in analysis.ranked_measurements for run in one.runs}
    subjects += [
        (f"Remedies for {proof.subject}", proof.groups)
        for proof in analysis.proofs
        if not ranked & {*proof.runs}
    ]
    for title, groups in subjects:
        explained, failed = _worst_runs(groups)
        problems += failed
        if explained:
            runs = [_run(analysis, *one, with_timelines=one is explained[0]) for one in explained]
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
    """Only the worst run has a timeline for every cycle, which keeps a large study's page small."""
    cycles = explanation.cycles if with_timelines else explanation.cycles[:1]
    return {
        "title": group.label
        if len(group.runs) == 1
        else f"{group.label} ({analysis.names.get(run, run.path.name)})",
        "sentence": story.sentence(explanation),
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
                "timeline": Figure(cause_charts.timeline(cycle), emulated=run.emulated),
                "account": account(cycle),
                "requests": story.requests(cycle.requests),
                "chain": main_call_chain(explanation, cycle),
            }
            for cycle in cycles
        ],
    }
