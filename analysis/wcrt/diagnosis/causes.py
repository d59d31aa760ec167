"""What the worst cycles have that typical ones do not."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from wcrt.diagnosis.cycle import Cycle, total_ns
from wcrt.diagnosis.rules import RULES, UNEXPLAINED, Remedy, Rule, is_open_to
from wcrt.diagnosis.walk import Slice
from wcrt.model.run import TaskRun
from wcrt.model.units import US

K = TypeVar("K", bound=Hashable)

# A cause is blamed only if it added both this much time and this share of a typical response to some cycle.
LEAST_BLAMED_NS = 50 * US
LEAST_BLAMED_SHARE = 0.25
_LEAST_STANDING_NS = 200 * US
_LEAST_REMEDIED_SHARE = 0.1
"""Of a cause's time, for a remedy that helps with only some of it."""


@dataclass(frozen=True)
class Cause:
    name: str
    label: str
    typical_ns: int
    """What it takes of a typical cycle."""
    worst_ns: int
    """The most that it added to one cycle, over that."""
    mean_ns: int
    """What it added to the worst cycles on average."""
    share: float
    """Of all the time that was added to them, the unexplained included."""
    cycles: int
    """How many of them it added a blamable time to."""
    culprits: tuple[tuple[str, int], ...]
    """Threads, interrupts or phases with their time in those cycles, the largest first."""
    remedies: tuple[Remedy, ...]


@dataclass(frozen=True)
class Standing:
    """What takes most of even a typical cycle, and need not. No comparison of cycles would show it."""

    rule: Rule
    slices: Sequence[Slice]
    remedies: tuple[Remedy, ...]


def typical_times(typical: Sequence[Cycle]) -> dict[Rule, int]:
    return {
        rule: round(median([total_ns(cycle.by_rule.get(rule, ())) for cycle in typical] or [0]))
        for rule in RULES
    }


def added_times(cycle: Cycle, typical_ns: dict[Rule, int]) -> dict[Rule, int]:
    """The largest first."""
    added = {rule: max(0, total_ns(cycle.by_rule.get(rule, ())) - typical_ns[rule]) for rule in RULES}
    return dict(sorted(added.items(), key=lambda item: -item[1]))


def least_blamed_ns(median_ns: float, typical: Sequence[Cycle]) -> float:
    """With no typical cycle to subtract, any one cause might make up the whole of one."""
    return max(LEAST_BLAMED_NS, LEAST_BLAMED_SHARE * median_ns) + (0 if typical else median_ns)


def rank(run: TaskRun, worst: Sequence[Cycle], typical_ns: dict[Rule, int], least_ns: float) -> list[Cause]:
    added = {cycle: added_times(cycle, typical_ns) for cycle in worst}
    all_ns = sum(sum(times.values()) for times in added.values())
    causes = []
    for rule in RULES:
        hit = [cycle for cycle in worst if added[cycle][rule] >= least_ns]
        if rule is UNEXPLAINED or not hit:
            continue
        times = [added[cycle][rule] for cycle in worst]
        slices = [piece for cycle in hit for piece in cycle.by_rule[rule]]
        causes.append(
            Cause(
                name=rule.name,
                label=rule.label,
                typical_ns=typical_ns[rule],
                worst_ns=max(times),
                mean_ns=sum(times) // len(times),
                share=sum(times) / all_ns,
                cycles=len(hit),
                culprits=tuple((name, ns) for name, ns in tally(slices, rule.culprit) if name),
                remedies=_remedies(run, rule, slices),
            )
        )
    return sorted(causes, key=lambda cause: -cause.share)


def standing(run: TaskRun, typical: Sequence[Cycle], typical_ns: dict[Rule, int]) -> Standing | None:
    rule = max(typical_ns, key=lambda rule: typical_ns[rule])
    if typical_ns[rule] < _LEAST_STANDING_NS or 2 * typical_ns[rule] < sum(typical_ns.values()):
        return None
    slices = [piece for cycle in typical for piece in cycle.by_rule.get(rule, ())]
    remedies = _remedies(run, rule, slices)
    return Standing(rule, slices, remedies) if remedies else None


def tally(slices: Iterable[Slice], key: Callable[[Slice], K]) -> list[tuple[K, int]]:
    """The time for each key, the largest first."""
    times: Counter[K] = Counter()
    for piece in slices:
        times[key(piece)] += piece.duration_ns
    return times.most_common()


def _remedies(run: TaskRun, rule: Rule, slices: Sequence[Slice]) -> tuple[Remedy, ...]:
    helped: Counter[Remedy] = Counter()
    for remedies, ns in tally(slices, lambda piece: tuple(rule.remedies(piece))):
        helped.update(dict.fromkeys(remedies, ns))
    least_ns = _LEAST_REMEDIED_SHARE * total_ns(slices)
    return tuple(remedy for remedy, ns in helped.most_common() if ns >= least_ns and is_open_to(run, remedy))
