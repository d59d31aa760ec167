"""Whether two means differ, and by how much. For typical times: it says nothing of the worst case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

ALPHA = 0.05


@dataclass(frozen=True)
class Welch:
    ratio: float
    """The candidate's mean over the baseline's."""
    difference: float
    """The candidate's mean less the baseline's."""
    margin: float
    """Half the width of the difference's 95% confidence interval."""
    p: float
    """Two-sided."""
    hedges_g: float
    """The difference in standard deviations. Like the test, it does not take the two to be equal."""


def welch(baseline: ArrayLike, candidate: ArrayLike) -> Welch | None:
    """Welch's t-test of positive samples. None unless each side has two, and there is some spread."""
    from scipy import stats

    old, new = np.asarray(baseline, dtype=float), np.asarray(candidate, dtype=float)
    if min(len(old), len(new)) < 2 or not (np.ptp(old) or np.ptp(new)) or old.mean() <= 0:
        return None
    variances, counts = np.array([old.var(ddof=1), new.var(ddof=1)]), np.array([len(old), len(new)])
    test, difference = stats.ttest_ind(new, old, equal_var=False), float(new.mean() - old.mean())
    bias = 1 - 3 / (4 * float(variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()) - 1)
    return Welch(
        ratio=float(new.mean() / old.mean()),
        difference=difference,
        margin=float(test.confidence_interval(1 - ALPHA).high) - difference,
        p=float(test.pvalue),
        hedges_g=bias * difference / math.sqrt(variances.mean()),
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value raised by Holm's rule, so that ALPHA bounds the chance of any false finding among them."""
    adjusted, floor = list(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[at] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[at]))
    return adjusted
