"""The load that hurts most: rounds of random draws and successive halving, and then stripping."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice

from wcrt.changes.loads import Load
from wcrt.study.plan import Job
from wcrt.study.search.lab import FIRST_SEED, Lab, under

_RUNGS = ((8, 1), (4, 2), (2, 4))
"""How many loads go on, and on how many seeds each has then run."""
_DRAWS_IN_A_ROUND, _RUNS_IN_A_ROUND = _RUNGS[0][0], 16
_STRIP_SEEDS, _STRIP_RUNS = 3, 15
_STILL_HURTS = 0.8
"""A part is dropped if the load without it keeps this share of its harm."""


def _unseen(draws: Iterator[Load], drawn: Collection[Load]) -> list[Load]:
    """Few kinds make few loads, and then the hunt ends before its budget."""
    likely = dict.fromkeys(islice(draws, _DRAWS_IN_A_ROUND))
    return [load for load in likely if load not in drawn]


def hunt(
    lab: Lab, setup: Job, draws: Iterator[Load], *, known: Sequence[Load] = (), share: float, reserve: int
) -> Load:
    """It leaves the budget after `share`, and `reserve` runs before that, to its caller."""

    def trials(loads: Sequence[Load], seeds: int, first: int = FIRST_SEED) -> list[list[Job]]:
        return [[under(setup, load, first + n) for n in range(seeds)] for load in loads]

    def ranked(loads: Sequence[Load], seeds: int) -> list[Load]:
        harms = dict(zip(loads, lab.harms(trials(loads, seeds)), strict=True))
        return sorted(loads, key=lambda load: -harms[load])

    best, drawn = list(known), set(known)
    for number in count(1):
        step = f"round {number} against {setup.label}"
        if number > 1 and not lab.affords(step, _RUNS_IN_A_ROUND + _STRIP_RUNS + reserve, share):
            break
        loads, seeds = _unseen(draws, drawn), 1
        if not loads:
            break
        drawn.update(loads)
        for size, wanted in _RUNGS:
            if wanted > 1 and not lab.affords(
                f"rung {wanted} of {step}", size * (wanted - seeds) + reserve, share
            ):
                break
            loads, seeds = ranked(loads[:size], wanted), wanted
        best = ranked(list(dict.fromkeys([*best, loads[0]])), seeds)[:1]
        lab.say(f"After round {number}, the load that hurts most is {best[0]}.")

    # On seeds that did not choose it, or its luck would make every part seem to matter.
    load, fresh = best[0], 2 * FIRST_SEED
    step = f"stripping {load} against {setup.label}"
    for part in load.parts:
        without = load.without(part)
        if not without.parts:
            break
        if not lab.affords(f"{part} in {step}", 2 * _STRIP_SEEDS + reserve, share):
            lab.say(f"The budget ends before it is known which parts of {load} matter.")
            break
        whole, rest = lab.harms(trials([best[0], without], _STRIP_SEEDS, fresh))
        if rest >= _STILL_HURTS * whole:
            lab.say(f"It hurts as much without {part}.")
            load = without
    return load
