"""An explanation as JSON, as tables and in the terminal."""

from collections.abc import Sequence
from dataclasses import asdict

from wcrt.diagnosis import Explanation, story
from wcrt.diagnosis.causes import Cause
from wcrt.diagnosis.cycle import Cycle, part_for, total_ns
from wcrt.diagnosis.rules import LABELS
from wcrt.model.run import EMULATED, Severity, TaskRun
from wcrt.model.units import counted, format_duration, format_moment, to_us
from wcrt.report.tables import probes
from wcrt.report.tables.sheet import Cell, Sheet, Time
from wcrt.stats import validity

_LEAST_SHOWN_SHARE = 0.01
_MOST_DETAILS = 4


def as_json(run: TaskRun, explanation: Explanation) -> dict[str, object]:
    return {
        "path": str(run.path),
        "measures": explanation.measures,
        "emulated": run.emulated,
        "task": run.task,
        "summary": story.sentence(explanation),
        "causes": [_cause_json(cause) for cause in explanation.causes],
        "remedies": explanation.remedies,
        "hazards": [
            {"hazard": one.name, "cycles": one.cycles, "examples": list(one.examples)}
            for one in explanation.hazards
        ],
        "typical": {
            "cycles": len(explanation.typical),
            "response_us": to_us(explanation.typical_response_ns),
            "parts_us": {rule.name: to_us(ns) for rule, ns in explanation.typical_ns.items()},
        },
        "cycles": [_cycle_json(run, explanation, cycle) for cycle in explanation.cycles],
        "notes": list(explanation.notes),
        "findings": [asdict(finding) for finding in validity.findings(run)],
    }


def _cause_json(cause: Cause) -> dict[str, object]:
    return {
        "cause": cause.name,
        "share": round(cause.share, 4),
        "worst_us": to_us(cause.worst_ns),
        "mean_us": to_us(cause.mean_ns),
        "cycles": cause.cycles,
        "culprits_us": {name: to_us(ns) for name, ns in cause.culprits},
        "remedies": list(cause.remedies),
    }


def _cycle_json(run: TaskRun, explanation: Explanation, cycle: Cycle) -> dict[str, object]:
    rule = explanation.cause_of(cycle)
    return {
        "start_ns": cycle.span.start_ns,
        "is_bound": cycle.span.is_bound,
        "stages_us": {name: to_us(ns) for name, ns in cycle.stages_ns.items()},
        "response_us": to_us(cycle.response_ns),
        "cause": rule and rule.name,
        "parts_us": {name: to_us(ns) for name, ns in cycle.parts_ns.items()},
        "details": [
            {
                "cause": detail.rule.name,
                "backlog": detail.is_backlog,
                "phase": detail.phase,
                "time_us": to_us(detail.duration_ns),
                "story": detail.story,
                "call_chain": list(detail.call_chain),
            }
            for detail in story.details(cycle)
        ],
        "probes": {name: probes.count(cycle, name) for name in probes.names(run)},
        "requests": [
            {"device": one.device, "operation": one.operation, "bytes": one.size, "owner": one.owner or None}
            for one in cycle.requests
        ],
    }


def causes_sheet(run: TaskRun, explanation: Explanation) -> Sheet:
    rows: list[list[Cell]] = [
        [
            cause.label,
            f"{cause.share:.0%}",
            Time(cause.worst_ns),
            Time(cause.typical_ns),
            cause.cycles,
            ", ".join(name for name, _ in cause.culprits[:3]),
            ", ".join(cause.remedies),
        ]
        for cause in explanation.causes
    ]
    columns = ("Cause", "Share", "Most added", "Typical", "Stalls", "Who", "Worth trying")
    note = (
        f"Shares are of the time that the {counted(len(explanation.cycles), 'worst stall')} took "
        f"over a typical {format_duration(explanation.typical_response_ns)}. "
        f"Of their whole time {explanation.unexplained_share:.1%} is unexplained."
    )
    return Sheet("Causes", columns, rows, note, run.emulated).without_blank_columns()


def hazards_sheet(run: TaskRun, explanation: Explanation) -> Sheet:
    rows: list[list[Cell]] = [[one.label, one.cycles, "; ".join(one.examples)] for one in explanation.hazards]
    seen = len({cycle.span for cycle in (*explanation.cycles, *explanation.typical)})
    note = f"What the real-time thread did, in {counted(seen, 'traced cycle')}, that can stall it one day."
    return Sheet("Hazards", ("Hazard", "Cycles", "Such as"), rows, note, run.emulated)


def cycles_sheet(run: TaskRun, explanation: Explanation) -> Sheet:
    cycles = explanation.cycles
    used = [name for name in LABELS if name == "unexplained" or any(one.parts_ns[name] for one in cycles)]
    began_ns = run.began_ns
    rows: list[list[Cell]] = [
        [
            number,
            format_moment(cycle.span.start_ns - began_ns) if began_ns else "",
            Time(cycle.response_ns),
            *(Time(cycle.parts_ns[name]) for name in used),
        ]
        for number, cycle in enumerate(cycles, 1)
    ]
    columns = ("#", "At", "Whole", *(name.replace("_", " ") for name in used))
    title = "The worst cycle of each of the worst stalls"
    return Sheet(title, columns, rows, emulated=run.emulated, folded=True).without_blank_columns()


def account(cycle: Cycle) -> list[tuple[int, int, str]]:
    """Lines of (depth, time, words). The parts add up to the cycle; under each are its largest pieces."""
    details = story.details(cycle)
    lines = []
    for name, ns in sorted(cycle.parts_ns.items(), key=lambda item: -item[1]):
        own = [one for one in details if name == part_for(one.rule, is_backlog=one.is_backlog)]
        if ns:
            lines += [(0, ns, LABELS[name]), *_largest(own, cycle.response_ns)]
    return lines


def _largest(details: Sequence[story.Detail], whole_ns: int) -> list[tuple[int, int, str]]:
    ordered = sorted(details, key=lambda detail: -detail.duration_ns)
    shown = [one for one in ordered[:_MOST_DETAILS] if one.duration_ns >= _LEAST_SHOWN_SHARE * whole_ns]
    lines = [(1, one.duration_ns, f"{one.phase}: {one.story}" if one.phase else one.story) for one in shown]
    rest = [one.duration_ns for one in ordered[len(shown) :]]
    if shown and sum(rest) >= _LEAST_SHOWN_SHARE * whole_ns:
        lines.append((1, sum(rest), counted(len(rest), "smaller piece")))
    return lines


def main_call_chain(explanation: Explanation, cycle: Cycle) -> tuple[str, Sequence[str]]:
    """The kernel call chain behind a cycle's cause, with a heading; empty if there is none."""
    slices = cycle.by_rule.get(rule, []) if (rule := explanation.cause_of(cycle)) else []
    blocked = [piece for piece in slices if piece.waits]
    if 2 * total_ns(blocked) > total_ns(slices):
        return f"Where {blocked[0].task.name} blocked", story.call_chain(blocked)
    return "Where the kernel at last switched", story.call_chain(slices) if slices else ()


def print_explanation(run: TaskRun, explanation: Explanation, number: int) -> None:
    """With the cycle of that rank in full."""
    from wcrt.report.text.terminal import print_findings, print_line, print_sheet

    if run.has_siblings:
        print_line(f"Task {run.task}", "bold underline")
    if run.emulated:
        print_line(EMULATED, "yellow")
    print_findings((finding, "") for finding in validity.findings(run) if finding.severity != Severity.NOTE)
    print_line(story.sentence(explanation), "bold")
    for note in explanation.notes:
        print_line(note, "yellow")
    print_line("")
    for sheet in (causes_sheet, hazards_sheet, probes.sheet):
        print_sheet(sheet(run, explanation))
    cycle = explanation.cycles[number - 1]
    print_line(f"Cycle {number}: {format_duration(cycle.response_ns)}", "bold")
    if stages := [f"{name} {format_duration(ns)}" for name, ns in cycle.stages_ns.items()]:
        print_line(f"By stage: {', '.join(stages)}.")
    for depth, ns, words in account(cycle):
        share = "" if depth else f"{ns / cycle.response_ns:>4.0%}  "
        print_line(f"{format_duration(ns):>9}  {share}{words}", "dim" if depth else "", indent=8 * depth)
    if cycle.requests:
        print_line(f"Meanwhile the disk served {story.requests(cycle.requests)}.")
    heading, chain = main_call_chain(explanation, cycle)
    if chain:
        print_line(f"{heading}:")
        print_line(" ← ".join(chain), "dim", indent=2)
    print_line("")
    print_sheet(cycles_sheet(run, explanation))
