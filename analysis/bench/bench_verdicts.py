"""How often `wcrt compare` is wrong: 1,000 seeded trials of five repeats of 100,000 samples."""

import math
import sys
from collections import Counter

import measuring
import trials

from wcrt.stats.comparison import CONFIDENCE

TRIALS = 1000


def sampling_error(share: float) -> float:
    """Two standard errors, in percent."""
    return 200 * math.sqrt(share * (1 - share) / TRIALS)


def main() -> int:
    total: Counter[str] = Counter()
    for family in trials.FAMILIES:
        tally = trials.run_trials(family, TRIALS // len(trials.FAMILIES), count=100_000, truth_repeats=200)
        print(f"  {family.__name__:<20} {dict(tally)}", flush=True)
        total += tally
    percent = {name: 100 * count / TRIALS for name, count in total.items()}
    card = measuring.Scorecard()
    card.at_most("called different from itself", percent["false_alarms"], 5 + sampling_error(0.05), "%")
    card.at_least("a doubled excess over the 99th percentile is found", percent["found"], 90, "%")
    for measure, claimed in (*CONFIDENCE.items(), ("doubled", CONFIDENCE["tail"])):
        what = f"interval covers: {measure} (claims {claimed:.0%})"
        card.at_least(what, percent[measure], 100 * claimed - sampling_error(claimed), "%")
    return card.missed


if __name__ == "__main__":
    sys.exit(main())
