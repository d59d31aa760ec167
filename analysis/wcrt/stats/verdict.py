"""Met, missed or inconclusive: whether a group of repeats shows that a deadline holds."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from wcrt.model.distribution import Distribution, pool
from wcrt.model.group import partition, unique
from wcrt.model.run import RUN_FOLDER, TaskRun
from wcrt.model.units import MINUTE, format_duration
from wcrt.stats.figures import Bursts, Misses, bursts, misses, total_misses
from wcrt.stats.validity import bars_met, findings

DEFAULT_MISS_RATE = 1e-3
SHORTEST_RUN_NS = 10 * MINUTE
"""Journal commits and writeback come seconds apart, so a shorter run has met few of them."""
RISK = 0.05

_ESTIMATE = (
    "An estimated time is only a floor: it can prove a miss, but not that a deadline is met. "
    "Record the true releases with libwcrt, or leave out --period to judge the execution time."
)
_BOUND = (
    "Only upper bounds are over the deadline: a busy stretch may have held several queued jobs. "
    "Record each job with libwcrt to tell."
)
_OFF_GRID = "The calls did not keep to the period, so the estimated times prove nothing."


class _Shortfall(str):
    """An obstacle that says only how much was measured, or where."""


class Result(StrEnum):
    MET = "met"
    MISSED = "missed"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class MissedTable:
    name: str
    deadline_ns: int
    misses: int
    worst_ns: int


@dataclass(frozen=True)
class Verdict:
    result: Result
    deadline_ns: int
    miss_rate: float
    """The rate that was asked for."""
    samples: int | None
    length_ns: int | None
    max_ns: int | None
    proven_ns: int | None
    """Where `max_ns` is only an upper bound: what the worst case is known to reach."""
    misses: Misses
    elsewhere: tuple[MissedTable, ...]
    """The other tables that missed a deadline of their own."""
    bursts: Bursts | None
    obstacles: tuple[str, ...]
    """What keeps the runs from showing that the deadline is met."""

    @property
    def flaws(self) -> list[str]:
        """The obstacles that more of the same runs, on a real board, would not remove."""
        return [one for one in self.obstacles if not isinstance(one, _Shortfall)]

    @property
    def margin_ns(self) -> int | None:
        return None if self.max_ns is None else self.deadline_ns - self.max_ns

    @property
    def is_clean(self) -> bool:
        return self.misses.exact and not self.misses.count and not self.elsewhere

    @property
    def miss_rate_bound(self) -> float | None:
        """The highest rate of independent misses that would leave no miss with a chance of 5%."""
        return -math.expm1(math.log(RISK) / self.samples) if self.is_clean and self.samples else None

    @property
    def samples_needed(self) -> int:
        return _samples_needed(self.miss_rate)

    @property
    def length_needed_ns(self) -> int | None:
        """How long a clean run at this pace would have to be."""
        if not self.samples or not self.length_ns:
            return None
        return max(SHORTEST_RUN_NS, math.ceil(self.samples_needed * self.length_ns / self.samples))


def judge(runs: Sequence[TaskRun], deadline_ns: int, miss_rate: float = DEFAULT_MISS_RATE) -> Verdict:
    """The runs are repeats, and their evidence adds up. A single miss in any of their tables is a miss."""
    whole = [run for run in runs if not run.replaced] or runs
    everything, distribution = (pool([run.jobs.distribution for run in some]) for some in (runs, whole))
    missed = total_misses(runs, deadline_ns) or Misses(0, exact=False)
    if not missed.count:  # an attempt that was made again can prove a miss, and need prove nothing else
        missed = total_misses(whole, deadline_ns) or missed
    lengths = [_length_ns(run) for run in whole]
    length_ns = None if None in lengths else sum(length or 0 for length in lengths)
    elsewhere = tuple(_missed_elsewhere(runs))
    obstacles = unique([
        *(obstacle for run in whole for obstacle in _obstacles(run, deadline_ns)),
        *_too_little(distribution, missed, length_ns, miss_rate),
    ])  # fmt: skip
    is_missed = bool(missed.count or elsewhere)
    return Verdict(
        result=Result.MISSED if is_missed else Result.INCONCLUSIVE if obstacles else Result.MET,
        deadline_ns=deadline_ns,
        miss_rate=miss_rate,
        samples=(everything if is_missed else distribution).samples,
        length_ns=length_ns,
        max_ns=None if distribution.max_ns is None else everything.max_at_least_ns,
        proven_ns=everything.proven_ns,
        misses=missed,
        elsewhere=elsewhere,
        bursts=_bursts(runs, deadline_ns) if missed.count else None,
        obstacles=() if is_missed else tuple(obstacles),
    )


def _missed_elsewhere(runs: Sequence[TaskRun]) -> Iterator[MissedTable]:
    tables = [(table, run.deadline_of(table)) for run in runs for table in run.other_tables]
    for (name, deadline_ns), same in partition(tables, lambda one: (one[0].name, one[1])).items():
        if deadline_ns and (count := sum(misses(table, deadline_ns).count for table, _ in same)):
            worst_ns = max(table.distribution.max_at_least_ns or 0 for table, _ in same)
            yield MissedTable(name, deadline_ns, count, worst_ns)


def _obstacles(run: TaskRun, deadline_ns: int) -> Iterator[str]:
    """What one run may have left unseen."""
    if run.emulated:
        yield _Shortfall("Its time is emulated, and only a real board can show that a deadline is met.")
    yield from (one.message for one in findings(run, from_the_trace=False) if bars_met(one))
    if run.account and run.account.unended_ns > deadline_ns:
        yield (
            f"A last job had not ended after {format_duration(run.account.unended_ns)}. It hung or was kept "
            "busy; or it ran into the program's shutdown, and then --duration ends the run first."
        )
    if run.jobs.is_estimate:
        yield _OFF_GRID if run.jobs.off_grid else _ESTIMATE
    for table in run.tables.values() if run.ending else ():
        if table.source and not table.totals and (table is run.jobs or table.deadline_ns):
            yield f"Its end.json does not count the table {table.name}, so rows may be missing."
    is_by_default = run.format != RUN_FOLDER and run.jobs is next(iter(run.tables.values()))
    for table in run.other_tables:
        if own_ns := run.deadline_of(table):
            if not (table.distribution.samples and misses(table, own_ns).exact):
                yield f"Its table {table.name} has a deadline too, and does not show that it held."
        elif is_by_default and (worst_ns := table.distribution.max_at_least_ns or 0) > deadline_ns:
            yield f"Its {table.measures} reached {format_duration(worst_ns)}: choose a table with --column."


def _too_little(
    found: Distribution, missed: Misses, length_ns: int | None, miss_rate: float
) -> Iterator[str]:
    samples = found.samples_floor if found.samples is None else found.samples
    if not missed.exact and found.proven_ns is not None:
        yield _BOUND
    elif not missed.exact or (found.samples is None and not samples):
        yield "The source does not tell how many samples there were, or how long the worst took."
    elif samples < _samples_needed(miss_rate):
        yield _Shortfall(f"{samples:,} samples are too few to show a miss rate under {odds(miss_rate)}.")
    least = f"rare stalls need at least {format_duration(SHORTEST_RUN_NS)} to show"
    if length_ns is None:
        yield _Shortfall(
            f"It does not say how long it ran, and {least}. For another tool's file, pass --length."
        )
    elif length_ns < SHORTEST_RUN_NS:
        yield _Shortfall(f"It lasted {format_duration(length_ns)}; {least}.")


def overall(results: Iterable[Result]) -> Result:
    """Met only if there is at least one, and all are."""
    found = set(results)
    return (
        Result.MISSED
        if Result.MISSED in found
        else Result.MET
        if found == {Result.MET}
        else Result.INCONCLUSIVE
    )


def odds(rate: float) -> str:
    """Rounded towards the likelier."""
    return f"1 in {math.floor(1 / rate + 1e-6):,}" if rate < 0.1 else f"{rate:.0%}"


def _samples_needed(miss_rate: float) -> int:
    return math.ceil(math.log(RISK) / math.log1p(-miss_rate))


def _length_ns(run: TaskRun) -> int | None:
    """A periodic task has also been watched through the idle end of its last period."""
    period_ns = run.jobs.period_ns
    if run.length_ns is not None and period_ns:
        return -(-run.length_ns // period_ns) * period_ns
    if period_ns and run.jobs.distribution.samples:
        return run.jobs.distribution.samples * period_ns // max(1, len(run.threads("task")))
    return run.length_ns


def _bursts(runs: Sequence[TaskRun], deadline_ns: int) -> Bursts | None:
    each = [found for run in runs if (found := bursts(run.jobs, deadline_ns))]
    if len(each) < len(runs) or not any(one.stalls for one in each):
        return None
    return Bursts(sum(one.stalls for one in each), max(one.longest for one in each))
