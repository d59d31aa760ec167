"""The tables that both the terminal and the page show."""

from collections.abc import Sequence
from dataclasses import replace

from wcrt.model.distribution import Distribution
from wcrt.model.group import Group, Measurement, program_name, unique
from wcrt.model.run import TaskRun
from wcrt.model.units import format_duration
from wcrt.report import selection
from wcrt.report.tables import formats, remedy_trials
from wcrt.report.tables.sheet import AtLeast, Cell, Sheet, percentile, worst
from wcrt.report.text.wording import interval
from wcrt.stats import validity
from wcrt.stats.analysis import Analysis
from wcrt.stats.differences import Difference
from wcrt.stats.figures import Misses, deferred
from wcrt.stats.functions import TRUSTED_FROM, FunctionTiming

FIGURES = ("Worst", "p99.99", "p99.9", "p99", "Median")


def figure_cells(distribution: Distribution) -> list[Cell]:
    """Under `FIGURES`. A percentile that so few samples cannot tell from the maximum is left blank."""
    samples = distribution.samples or distribution.binned or 10_000
    tail = [
        percentile(distribution, p) if samples >= least else ""
        for p, least in ((99.99, 10_000), (99.9, 1_000))
    ]
    return [worst(distribution), *tail, percentile(distribution, 99), percentile(distribution, 50)]


def samples_cell(distribution: Distribution) -> Cell:
    if distribution.samples is None and distribution.binned:
        return AtLeast(distribution.binned)
    return distribution.samples


def misses_cell(misses: Misses | None) -> Cell:
    return "" if misses is None else misses.count if misses.exact else AtLeast(misses.count)


def figures(analysis: Analysis, measurement: Measurement) -> Sheet:
    deadlines = {analysis.deadline_of(group) for group in measurement.groups}
    only = deadlines.pop() if len(deadlines) == 1 else None
    columns = ("Runs", *FIGURES, "Misses", "Samples", "Worst of each repeat")
    rows = [_figure_row(analysis, group) for group in measurement.groups]
    note = f"A miss is over the deadline of {format_duration(only)}." if only else ""
    if measurement.function_probes:
        note += " The probes' cost is in these times, so they are not ranked with the others."
    return Sheet(measurement.title, columns, rows, note.strip(), measurement.emulated).without_blank_columns()


def brief(analysis: Analysis, measurement: Measurement) -> Sheet:
    rows: list[list[Cell]] = [
        [
            group.label,
            worst(group.distribution),
            percentile(group.distribution, 50),
            misses_cell(verdict.misses if verdict else None),
            samples_cell(group.distribution),
            verdict.result.value if verdict else "",
        ]
        for group in measurement.groups
        for verdict in [analysis.verdicts.get(group)]
    ]
    columns = ("Runs", "Worst", "Median", "Misses", "Samples", "Verdict")
    return Sheet(measurement.title, columns, rows, emulated=measurement.emulated).without_blank_columns()


def all_figures(analysis: Analysis) -> Sheet:
    """One row for each group, for export."""
    columns = (
        "Runs",
        *FIGURES,
        "Misses",
        "Samples",
        "Worst of each repeat",
        "Measures",
        "Verdict",
        "Time",
        "Findings",
        *("Kernel", "Workload", "Engine", "Task", "Tuning"),
    )
    rows = [
        [
            *_figure_row(analysis, group),
            measurement.title,
            verdict.result.value if (verdict := analysis.verdicts.get(group)) else "",
            kind_of_time(group.runs[0]),
            " ".join(
                finding.message for finding, runs in analysis.findings.items() if set(runs) & set(group.runs)
            ),
            *(group.runs[0].kernel, program_name(group.runs[0]), group.runs[0].engine, group.runs[0].task),
            (study.tuning or "") if (study := group.runs[0].study) else "",
        ]
        for measurement in analysis.measurements
        for group in measurement.groups
    ]
    return Sheet("Figures", columns, rows, emulated=False)


def kind_of_time(run: TaskRun) -> str:
    host = run.manifest.host
    return "emulated" if run.emulated else host.time if "time" in host.model_fields_set else "not stated"


def _figure_row(analysis: Analysis, group: Group) -> list[Cell]:
    verdict = analysis.verdicts.get(group)
    return [
        group.label,
        *figure_cells(group.distribution),
        misses_cell(verdict.misses if verdict else None),
        samples_cell(group.distribution),
        tuple(worst(table.distribution) for table in group.tables) if len(group.runs) > 1 else "",
    ]


def contrasts(analysis: Analysis, measurement: Measurement) -> Sheet:
    rows = [
        [
            one.candidate.label,
            one.baseline.label,
            one.comparison.outcome.value,
            interval(one.comparison.tail),
            interval(one.comparison.peaks),
            interval(one.comparison.maxima),
            one.comparison.reason,
        ]
        for one in selection.contrasts(analysis, measurement)
    ]
    columns = ("Runs", "Against", "Result", "Tail", "Peaks", "Maxima", "Why")
    note = (
        "Ratios with their intervals; under 1× is better. The tail is the worst 1% of a repeat, "
        "its peaks are the worst of each sixteenth, and its maximum is the worst of all."
    )
    return Sheet(
        f"{measurement.title}, compared", columns, rows, note, measurement.emulated
    ).without_blank_columns()


def deferred_work(measurement: Measurement) -> Sheet:
    rows: list[list[Cell]] = [
        [
            group.label,
            f"{work.table} {work.until}",
            *figure_cells(work.distribution),
            work.peak_backlog,
            work.distribution.samples,
        ]
        for group in measurement.groups
        for work in deferred(group.runs)
    ]
    columns = ("Runs", "Time until", *FIGURES, "Peak backlog", "Samples")
    note = "The task did not wait for this, so it is not in the figures above. The backlog counts records."
    return Sheet(
        "Work that the task did not wait for", columns, rows, note, measurement.emulated
    ).without_blank_columns()


def functions(measurement: Measurement, timings: Sequence[tuple[Group, FunctionTiming]]) -> Sheet:
    rows: list[list[Cell]] = [
        [
            timing.name,
            group.label,
            *figure_cells(timing.distribution),
            timing.distribution.samples,
            _trust(timing),
        ]
        for group, timing in timings
    ]
    note = f"A median under {TRUSTED_FROM} times the cost of all the probes in it is too small to trust."
    columns = ("Function", "Runs", *FIGURES, "Calls", "Trust")
    return Sheet("Probed functions", columns, rows, note, measurement.emulated).without_blank_columns()


def _trust(timing: FunctionTiming) -> str:
    if timing.overhead_ns is None:
        return "probe cost unknown"
    return f"too small: probes cost {format_duration(timing.overhead_ns)}" if timing.too_small else ""


def differences(
    title: str, found: Sequence[Difference], measurement: Measurement, *, folded: bool = False
) -> Sheet:
    rows = [
        [one.what, value, "all" if len(labels) == len(measurement.groups) > 1 else "; ".join(labels)]
        for one in found
        for value, labels in one.values.items()
    ]
    return Sheet(title, ("What", "Value", "Runs"), rows, emulated=False, folded=folded)


def findings(analysis: Analysis) -> Sheet:
    rows = [
        [
            finding.severity.value,
            finding.message,
            "all" if len(runs) == len(analysis.runs) else _named(analysis, runs),
        ]
        for finding, runs in analysis.findings.items()
    ]
    note = "An invalid run cannot show that a deadline is met. A doubt leaves its figures true."
    return Sheet("Findings", ("Kind", "Finding", "Runs"), rows, note, emulated=False)


def _named(analysis: Analysis, runs: Sequence[TaskRun]) -> str:
    """A group stands for its runs, where they all have it."""
    having = set(runs)
    whole = [group for group in analysis.groups if len(group.runs) > 1 and having >= set(group.runs)]
    rest = having - {run for group in whole for run in group.runs}
    return "; ".join(
        [*(group.marked_label for group in whole), *(analysis.names[run] for run in runs if run in rest)]
    )


def markdown(analysis: Analysis) -> str:
    tables = [findings(analysis)]
    for measurement in analysis.measurements:
        tables += [
            figures(analysis, measurement),
            deferred_work(measurement),
            contrasts(analysis, measurement),
        ]
    tables += [sheet for proof in analysis.proofs for sheet in remedy_trials.sheets(proof)]
    return "\n".join(str(formats.markdown(table)) for table in tables if table.rows)


def latex(analysis: Analysis) -> str:
    """For a paper: each measurement's figures, in few enough columns for a page."""
    tables = []
    for measurement in analysis.measurements:
        whole = figures(analysis, measurement)
        kept = [at for at, name in enumerate(whole.columns) if name != "Worst of each repeat"]
        rows = [[row[at] for at in kept] for row in whole.rows]
        flaws = [
            f"Invalid ({group.label}): {flaw.message}"
            for group in measurement.groups
            for flaw in unique(flaw for run in group.runs for flaw in validity.invalidating(run))
        ]
        columns, note = [whole.columns[at] for at in kept], " ".join([whole.note, *flaws]).strip()
        tables.append(replace(whole, columns=columns, rows=rows, note=note))
    return "\n".join(str(formats.latex(table)) for table in tables)
