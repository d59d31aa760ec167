"""How often repeats = "auto" is wrong, in seeded trials. docs/benchmarks.md has the method."""

import sys

import measuring
import trials

from wcrt.stats.comparison import Outcome

TRIALS, SAMPLES = 100, 20_000


def main() -> int:
    card = measuring.Scorecard()
    for family in (*trials.FAMILIES, *trials.UNSTEADY):
        outcomes, repeats = trials.calls_until_clear(family, TRIALS, SAMPLES, is_doubled=False)
        what = f"false calls: {family.__name__}, after {repeats:.0f} repeats"
        card.at_most(what, 100 - 100 * outcomes[Outcome.CANNOT_TELL] / TRIALS, 5, "%")
    for family in (trials.bursty, trials.bursty_heavy, trials.catching_up):
        outcomes, repeats = trials.calls_until_clear(family, TRIALS, SAMPLES, is_doubled=True)
        what = f"a doubled tail is found: {family.__name__}, after {repeats:.0f} repeats"
        card.at_least(what, 100 * outcomes[Outcome.WORSE] / TRIALS, 90, "%")
    return card.missed


if __name__ == "__main__":
    sys.exit(main())
