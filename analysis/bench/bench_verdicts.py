"""How often `wcrt compare` is wrong, in seeded trials. docs/benchmarks.md has the method."""

import math
import sys
from collections import Counter

import measuring
import trials

from wcrt.stats.comparison import CONFIDENCE, Outcome

TRIALS = 1000
TRIALS_OF_EQUALS = 400
SHORT_RUN = 20_000
POWER_TO_KEEP = 97.4
"""In percent: what five repeats found when a lone run was allowed only 10%."""


def sampling_error(share: float, trials: int = TRIALS) -> float:
    """Two standard errors, in percent."""
    return 200 * math.sqrt(share * (1 - share) / trials)


def false_calls(card: measuring.Scorecard) -> None:
    limit = 5 + sampling_error(0.05, TRIALS_OF_EQUALS)
    for family in (*trials.FAMILIES, *trials.UNSTEADY):
        for repeats in (1, 3, 5):
            left = trials.calls(family, TRIALS_OF_EQUALS, SHORT_RUN, repeats)[Outcome.CANNOT_TELL]
            what = f"false calls: {family.__name__}, {repeats} a side"
            card.at_most(what, 100 - 100 * left / TRIALS_OF_EQUALS, limit, "%")


def lone_runs(card: measuring.Scorecard) -> None:
    for family in (*trials.FAMILIES, *trials.UNSTEADY):
        found = trials.calls(family, 100, 100_000, 1, factor=10)[Outcome.WORSE]
        if family in trials.FAMILIES:
            card.at_least(f"tenfold lone runs called: {family.__name__}", found, 90, "%")
        else:  # a mode in the baseline alone leaves less than tenfold between the two
            print(f"  tenfold lone runs called: {family.__name__}: {found}%")


def main() -> int:
    total: Counter[str] = Counter()
    for family in trials.FAMILIES:
        tally = trials.run_trials(family, TRIALS // len(trials.FAMILIES), count=100_000, truth_repeats=200)
        print(f"  {family.__name__:<20} {dict(tally)}", flush=True)
        total += tally
    percent = {name: 100 * count / TRIALS for name, count in total.items()}
    card = measuring.Scorecard()
    card.at_most("called different from itself", percent["false_alarms"], 5 + sampling_error(0.05), "%")
    card.at_least(
        "a doubled excess over the 99th percentile is found", percent["found"], POWER_TO_KEEP - 5, "%"
    )
    for measure, claimed in (*CONFIDENCE.items(), ("doubled", CONFIDENCE["tail"])):
        what = f"interval covers: {measure} (claims {claimed:.0%})"
        card.at_least(what, percent[measure], 100 * claimed - sampling_error(claimed), "%")
    false_calls(card)
    lone_runs(card)
    return card.missed


if __name__ == "__main__":
    sys.exit(main())
