"""Results as sentences."""

from collections.abc import Iterable, Iterator, Sequence

from wcrt.model.distribution import Distribution, pool
from wcrt.model.group import Group, Measurement
from wcrt.model.run import TaskRun
from wcrt.model.table import WAKE_UP
from wcrt.model.units import counted, format_duration, format_ratio
from wcrt.report.selection import has_unlike_variants
from wcrt.stats.analysis import Analysis
from wcrt.stats.comparison import Ratio
from wcrt.stats.verdict import SHORTEST_RUN_NS, MissedTable, Result, Verdict, odds

ONLY_WAKE_UP = "This is wake-up latency only: the time until a task starts to run, without its own work."
_SPELLED_OUT = 4


def worst_case(distribution: Distribution) -> str:
    ns = distribution.max_at_least_ns
    if ns is None:
        return "unknown"
    if distribution.proven_ns is not None and distribution.max_ns is not None:
        return f"at most {format_duration(ns)}"
    return format_duration(ns) if distribution.max_ns is not None else f"at least {format_duration(ns)}"


def which_runs(analysis: Analysis, runs: Sequence[TaskRun]) -> str:
    if len(runs) == len(analysis.runs) > 1:
        return "every run"
    names = [analysis.names[run] for run in runs]
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more runs"


def marked_title(analysis: Analysis, emulated: bool, title: str) -> str:
    return f"{title} (emulated time)" if _stands_out(analysis, emulated) else title


def marked(analysis: Analysis, emulated: bool, sentences: Iterable[str]) -> list[str]:
    opening = "In emulated time: " if _stands_out(analysis, emulated) else ""
    return [opening + sentence for sentence in sentences]


def _stands_out(analysis: Analysis, emulated: bool) -> bool:
    """Where all time is emulated the banner says enough. Beside real time, it does not say which is."""
    return emulated and not all(run.emulated for run in analysis.runs)


def drawn_of(drawn: Measurement, whole: Measurement) -> Iterator[str]:
    if drawn is not whole:
        yield (
            f"Of {len(whole.groups)} setups, these {len(drawn.groups)} include the worst and the best. "
            "Worst cases lists them all, and wcrt plot draws any."
        )


def leaves_out(runs: Sequence[TaskRun]) -> str:
    worst = worst_case(pool([run.jobs.distribution for run in runs]))
    return f"leaves out {counted(len(runs), 'run')} whose worst case was {worst}"


def measurement_summary(measurement: Measurement) -> Iterator[str]:
    """Every worst case while they fit in a few sentences; beyond that, the lowest and the highest."""
    whose = next((f" of {run.task}" for run in measurement.runs if run.has_siblings), "")
    subject = (
        f"worst {measurement.measures}{whose}{' with function probes' if measurement.function_probes else ''}"
    )
    groups, kernels, variants = measurement.groups, measurement.kernels, measurement.variants
    if len(groups) == 1:
        samples = groups[0].distribution.samples
        among = f" in {counted(samples, 'sample')}" if samples else ""
        yield f"The {subject} was {worst_case(groups[0].distribution)}{among}."
    elif has_unlike_variants(measurement):
        highest = max(groups, key=lambda one: one.distribution.max_at_least_ns or 0)
        yield f"The {subject} in any variant was {worst_case(highest.distribution)} ({highest.label})."
    elif all(kernels) and len(variants) == 1 and len(kernels) <= _SPELLED_OUT:
        on_each = [f"{worst_case(one.distribution)} on {one.kernel}" for one in groups]
        yield f"The {subject} was {listed(on_each)}."
    elif max(len(kernels), len(variants)) <= _SPELLED_OUT:
        for kernel in kernels:
            opening, link = (f"On {kernel} the", "with") if kernel else ("The", "in")
            cases = (
                f"{worst_case(one.distribution)} {link} {one.variant}"
                for one in groups
                if one.kernel == kernel
            )
            yield f"{opening} {subject} was {listed(cases)}."
    else:
        known = [one for one in groups if one.distribution.max_at_least_ns is not None] or groups
        ends = (pick(known, key=lambda one: one.distribution.max_at_least_ns or 0) for pick in (min, max))
        span = " to ".join(f"{worst_case(one.distribution)} ({one.label})" for one in ends)
        yield f"The {subject} ranged from {span}."


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def change(baseline: Group, candidate: Group) -> str:
    """`12× lower`, of the two maxima; empty where either is unknown."""
    before, after = baseline.distribution.max_ns, candidate.distribution.max_ns
    if before is None or after is None or min(before, after) <= 0:
        return ""
    if 0.95 < after / before < 1.05:
        return "about the same"
    return (
        f"{format_ratio(after / before)} higher"
        if after > before
        else f"{format_ratio(before / after)} lower"
    )


def interval(ratio: Ratio | None) -> str:
    if ratio is None:
        return ""
    if ratio.high > 1000 * ratio.value:
        return f"{format_ratio(ratio.value)} (unbounded)"
    low, high = (format_ratio(end).removesuffix("×") for end in (ratio.low, ratio.high))
    return f"{format_ratio(ratio.value)} ({low}–{high})"


def verdict_lines(group: Group, verdict: Verdict) -> list[str]:
    probes = " with function probes" if group.runs[0].function_probes else ""
    return [
        f"{verdict.result.upper()}: {group.label_with_task}{probes}",
        verdict_headline(verdict, group.measures),
        *verdict_details(verdict, group.measures),
    ]


def not_judged(analysis: Analysis, group: Group) -> str:
    why = "function probes slow it" if group in analysis.verdicts else "it has no deadline"
    return f"Not judged, as {why}: {group.label_with_task}"


def verdict_headline(verdict: Verdict, measures: str) -> str:
    deadline = f"the deadline of {format_duration(verdict.deadline_ns)}"
    misses, margin = verdict.misses, verdict.margin_ns
    if verdict.elsewhere and not misses.count:
        return _missed_table(verdict.elsewhere[0])
    if misses.count:
        share = (
            f" of {verdict.samples:,} samples" if verdict.samples else " sample" + "s" * (misses.count > 1)
        )
        rate = f" ({odds(misses.count / verdict.samples)})" if verdict.samples and misses.exact else ""
        return f"{'' if misses.exact else 'At least '}{misses.count:,}{share} missed {deadline}{rate}."
    if margin is None or margin < 0 or verdict.max_ns is None:
        return f"No sample is known to have missed {deadline}."
    spare = f"{format_duration(margin)} ({margin / verdict.deadline_ns:.0%})"
    return (
        f"The worst {measures}, {format_duration(verdict.max_ns)}, left a margin of {spare} under {deadline}."
    )


def verdict_details(verdict: Verdict, measures: str) -> Iterator[str]:
    if verdict.proven_ns is not None and verdict.max_ns is not None:
        least, most = map(format_duration, (verdict.proven_ns, verdict.max_ns))
        yield f"The worst {measures} was at least {least}, and at most {most}."
    elif verdict.result is Result.MISSED and verdict.max_ns is not None:
        yield f"The worst {measures} was {format_duration(verdict.max_ns)}."
    if verdict.bursts:
        stalls, longest = (
            counted(verdict.bursts.stalls, "stall"),
            counted(verdict.bursts.longest, "miss", "misses"),
        )
        yield f"The misses came in {stalls}; the longest burst was {longest} in a row."
    elif verdict.misses.count:
        yield "The source does not keep the order of the misses, so their bursts are unknown."
    yield from verdict.obstacles
    yield from map(_missed_table, verdict.elsewhere[0 if verdict.misses.count else 1 :])
    if verdict.miss_rate_bound is not None:
        yield (
            f"At 95% confidence the evidence still allows a miss rate of {odds(verdict.miss_rate_bound)} "
            "if misses come singly, and a higher one if they cluster."
        )
    if verdict.result is Result.INCONCLUSIVE and not measures.startswith("estimated "):
        length = format_duration(verdict.length_needed_ns or SHORTEST_RUN_NS)
        yield (
            f"A valid run on real hardware with no miss in {length} and at least "
            f"{verdict.samples_needed:,} samples would settle it."
        )
    if measures == WAKE_UP:
        yield ONLY_WAKE_UP


def _missed_table(table: MissedTable) -> str:
    return (
        f"In the table {table.name}, {counted(table.misses, 'sample')} missed its deadline of "
        f"{format_duration(table.deadline_ns)}; the worst took {format_duration(table.worst_ns)}."
    )
