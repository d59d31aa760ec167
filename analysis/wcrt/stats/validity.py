"""What makes a run doubtful. Each rule is a function that yields its findings."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from wcrt.diagnosis.causes import LEAST_BLAMED_NS, tally
from wcrt.diagnosis.cycle import total_ns
from wcrt.diagnosis.explanation import can_explain, worst_cycle
from wcrt.diagnosis.rules import INSTRUMENT
from wcrt.diagnosis.walk import State
from wcrt.model.errors import WcrtError
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.units import counted, format_duration
from wcrt.stats import sensors, unseen
from wcrt.stats.figures import failures
from wcrt.stats.functions import damaged_windows
from wcrt.stats.saves import overlap

INVALID, DOUBT, NOTE = Severity.INVALID, Severity.DOUBT, Severity.NOTE

_BARRING = ("inlining", "unmeasured")
"""Doubts that leave comparisons alone, but bar a deadline from being met."""

_IS_A_RESULT = "That is a result: no deadline is met until you know its cause and remove this run"
_NEVER_ENDED = (
    f"it never ended, so the board hung or restarted, or it was killed or is still running. {_IS_A_RESULT}"
)
_INSTRUMENT_SHARE = 0.05
_REAL_TIME = ("fifo", "rr")
_TASK = re.compile(r"^ *+(\d{1,9}) ++(\S++) ++(\d{1,3}) ++\S++ ++([^\r\n]*)", re.MULTILINE)


def findings(run: TaskRun, *, from_the_trace: bool = True) -> list[Finding]:
    """Gravest first. Reading the trace is slow, and gives only doubts that bar nothing."""
    found = [*_from_the_records(run), *(_instrument(run) if from_the_trace and not run.replaced else ())]
    return sorted(found, key=lambda finding: list(Severity).index(finding.severity))


@lru_cache(maxsize=1024)
def _from_the_records(run: TaskRun) -> list[Finding]:
    rules = (
        _ending,
        _attempts,
        _samples,
        _other_tables,
        unseen.warnings,
        unseen.jobs_found,
        sensors.findings,
        _priority,
        _rivals,
        _load,
        _trace,
        _setting,
        _saves,
    )
    if run.replaced:
        message = "It was cut short and made again. Its worst case and its misses still count."
        return [Finding("replaced", NOTE, message)]
    return [*run.findings, *(finding for rule in rules for finding in rule(run))]


def bars_met(finding: Finding) -> bool:
    return finding.severity is INVALID or finding.kind in _BARRING


def invalidating(run: TaskRun) -> list[Finding]:
    return [finding for finding in findings(run, from_the_trace=False) if finding.severity is INVALID]


def _ending(run: TaskRun) -> Iterator[Finding]:
    if run.cut_short:
        reason = (run.ending.reason or "no reason was recorded") if run.ending else _NEVER_ENDED
        yield Finding("cut-short", INVALID, f"The run was cut short: {reason}.")
    elif run.probe and run.probe.outcome != "done":
        outcome = {"running": "died", "interrupted": "was interrupted"}.get(
            run.probe.outcome, run.probe.outcome
        )
        yield Finding("script", INVALID, f"The probe script {outcome}, so its load may have ended early.")


def _attempts(run: TaskRun) -> Iterator[Finding]:
    if run.study and run.study.lost_attempts:
        attempts = counted(run.study.lost_attempts, "earlier attempt")
        message = (
            f"The board hung or restarted in {attempts} at this run, which left nothing. {_IS_A_RESULT}."
        )
        yield Finding("restart", INVALID, message)


def _samples(run: TaskRun) -> Iterator[Finding]:
    distribution = run.jobs.distribution
    if distribution.samples == 0:
        yield Finding("no-samples", INVALID, "It holds no samples.")
    if distribution.lost:
        lost = counted(distribution.lost, "sample was", "samples were")
        yield Finding(
            "lost-samples", INVALID, f"{lost} counted but not kept; the percentiles are of the rest."
        )
    if (failed := failures(run.jobs)) and not run.jobs.off_grid:
        skipped = run.jobs.totals.skipped if run.jobs.totals else 0
        if skipped:
            yield Finding("skipped", DOUBT, f"{counted(skipped, 'cycle')} skipped, and counted as missed.")
        if failed > skipped:
            yield Finding(
                "failed", INVALID, f"{counted(failed - skipped, 'cycle')} failed, and counted as missed."
            )
    if distribution.min_ns is not None and distribution.min_ns < 0:
        many = (
            counted(distribution.negatives, "sample is", "samples are")
            if distribution.negatives
            else "Some are"
        )
        message = f"{many} negative, down to {format_duration(distribution.min_ns)}: the clock is in doubt."
        yield Finding("negative", INVALID, message)
    if distribution.overflows:
        overflows = counted(distribution.overflows, "sample")
        yield Finding(
            "overflows", NOTE, f"{overflows} lay above the histogram: counted, but of unknown size."
        )


def _other_tables(run: TaskRun) -> Iterator[Finding]:
    for table in run.other_tables:
        if not table.totals or table.name == run.jobs.name.partition(".")[0]:
            continue
        if table.totals.failed:
            yield Finding("failed", INVALID, f"{table.totals.failed:,} of its {table.name} failed.")
        if (gone := table.distribution.lost - table.totals.lost) > 0:
            message = f"{gone:,} of the {table.name} that it saved are gone: copy the run again."
            yield Finding("damaged", INVALID, message)
        if table.totals.lost:
            yield Finding("lost-samples", DOUBT, f"{table.totals.lost:,} of its {table.name} were not kept.")


def _priority(run: TaskRun) -> Iterator[Finding]:
    tasks, options = run.threads("task"), run.manifest.options
    policy, priority = options.get("policy"), options.get("priority")
    wanted = priority if isinstance(priority, int) else 0
    is_periodic = run.jobs.period_ns is not None or not run.manifest.workload
    if tasks and policy == "deadline" and all(task.policy != policy for task in tasks):
        yield Finding("priority", INVALID, f"It asked for deadline and got {tasks[0].policy}.")
    elif tasks and policy in _REAL_TIME:
        if not any(task.policy == policy and task.priority >= wanted for task in tasks):
            message = f"It asked for {policy} {wanted} and got {tasks[0].policy} {tasks[0].priority}."
            yield Finding("priority", INVALID, message)
    elif tasks and is_periodic and all(task.policy == "other" for task in tasks):
        yield Finding("priority", DOUBT, "It ran at normal priority, not a real-time one.")
    if is_periodic and run.manifest.memory_locked is False:
        yield Finding("memory", DOUBT, "Its memory was not locked, so page faults may be among the delays.")


def _rivals(run: TaskRun) -> Iterator[Finding]:
    ours = min((task.priority for task in run.threads("task") if task.policy in _REAL_TIME), default=None)
    if ours is None:
        return
    own = {thread.tid for thread in run.manifest.threads}
    listed = _TASK.findall("\n".join(run.system.get(f"{when}/tasks", "") for when in ("before", "after")))
    rivals = Counter(
        f"{name} ({'deadline' if policy == 'deadline' else priority})"
        for tid, policy, priority, name in dict.fromkeys(listed)
        if int(tid) not in own and not re.fullmatch(r"migration/\d+|wcrt-guard", name)
        if int(priority) >= ours or policy == "deadline"
    )
    if rivals:
        names = ", ".join(list(rivals)[:6]) + (f" and {len(rivals) - 6} more" if len(rivals) > 6 else "")
        yield Finding("rivals", DOUBT, f"Other tasks stood at or above its priority of {ours}: {names}.")


def _load(run: TaskRun) -> Iterator[Finding]:
    if run.probe and run.probe.load.kind != "none" and run.probe.load.survived is False and not run.cut_short:
        yield Finding("load", INVALID, f"The {run.probe.load.kind} load died before the run ended.")
    elif run.probe and run.probe.load.worked is False:
        message = f"The {run.probe.load.kind} load did no work during the run: make the run longer."
        yield Finding("load", INVALID, message)


def _trace(run: TaskRun) -> Iterator[Finding]:
    for error in damaged_windows(run):
        yield Finding("damaged-trace", DOUBT, f"The function timings leave out a damaged trace. {error}.")
    if lost := sum(window.coverage.lost for window in run.trace):
        message = f"The tracer lost {counted(lost, 'event')}: the trace has gaps, the samples do not."
        yield Finding("lost-events", DOUBT, message)
    covered = [
        span for one in run.trace if one.coverage.kind == "functions" for span in one.coverage.covered_ns
    ]
    if (
        covered
        and run.ending
        and (unseen_ns := (run.ending.end_ns or 0) - max(end for _, end in covered)) > 0
    ):
        message = (
            f"The function timings leave out the last {format_duration(unseen_ns)} of the run, "
            "so a function's worst case may be higher. The samples are whole."
        )
        yield Finding("partial-functions", DOUBT, message)
    for function in run.probe.functions if run.probe else ():
        if function.inlined:
            message = f"{function.name} is also inlined, so its timings lack some of its calls."
            yield Finding("partial-functions", DOUBT, message)
    if run.probe and run.probe.missing_events:
        yield Finding(
            "missing-events", NOTE, f"The kernel lacks the events {', '.join(run.probe.missing_events)}."
        )


def _instrument(run: TaskRun) -> Iterator[Finding]:
    try:
        cycle = worst_cycle(run) if can_explain(run) else None
    except WcrtError as error:
        yield Finding("damaged-trace", DOUBT, f"Its worst case cannot be explained. {error}.")
        return
    if cycle is None:
        return
    # What the probes add to every call alike has a note of its own.
    own = [piece for piece in cycle.by_rule.get(INSTRUMENT, ()) if piece.state is not State.PROBED]
    own_ns, whole_ns = total_ns(own), cycle.response_ns
    made_it_miss = whole_ns - own_ns <= (run.deadline_ns or 0) < whole_ns
    if made_it_miss or own_ns >= max(LEAST_BLAMED_NS, _INSTRUMENT_SHARE * whole_ns):
        cure = "time it with wcrt.h" if run.timed_function else "measure it again with --probes none"
        message = (
            f"wcrt itself added {format_duration(own_ns)} to the worst case of {format_duration(whole_ns)}, "
            f"through {tally(own, lambda piece: piece.instrument)[0][0]}. To be sure of it, {cure}."
        )
        yield Finding("instrument", DOUBT, message)


def _setting(run: TaskRun) -> Iterator[Finding]:
    if run.manifest.spool.on_device_under_test:
        yield Finding(
            "spool", DOUBT, "The recorder wrote its samples to the device under test: try --spool memory."
        )
    if run.probe and (run.function_probes or run.probe.probe_cost_ns):
        cost = run.probe.probe_cost_ns
        each = "" if cost is None else f", about {format_duration(cost)} for each probed call"
        yield Finding("function-probes", NOTE, f"Its times include the cost of function probes{each}.")
    if run.manifest.host.time == "virtual":
        yield Finding("virtual", NOTE, "It ran in a virtual machine, whose host can delay it unseen.")
    if str(run.manifest.facts.get("network", "")).startswith("loopback"):
        yield Finding("loopback", NOTE, "The server was on loopback, so no network hardware took part.")


def _saves(run: TaskRun) -> Iterator[Finding]:
    if (found := overlap(run)) and found.during.max_ns is not None and found.others.max_ns is not None:
        message = (
            f"{counted(found.during.samples or 0, 'cycle')} overlapped the recorder's "
            f"{counted(found.saves, 'save')}. Their worst was {format_duration(found.during.max_ns)}, "
            f"and the others' {format_duration(found.others.max_ns)}."
        )
        is_worst = found.during.max_ns > found.others.max_ns
        yield Finding(
            "saves", DOUBT if is_worst else NOTE, message + is_worst * " --spool memory saves nothing."
        )
