"""The page's sections, in order. Each function yields nothing when the runs give it nothing to say."""

from wcrt.report.section import SectionBuilder
from wcrt.report.sections import (
    causes,
    distributions,
    functions,
    method,
    overview,
    remedy_trials,
    validity,
    verdicts,
)

SECTIONS: tuple[SectionBuilder, ...] = (
    overview.sections,
    remedy_trials.sections,
    verdicts.sections,
    causes.sections,
    distributions.sections,
    functions.sections,
    validity.sections,
    method.sections,
)
