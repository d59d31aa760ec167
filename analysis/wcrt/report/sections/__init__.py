"""The page's sections, in order. Each function yields nothing when the runs give it nothing to say."""

from wcrt.report.section import SectionBuilder
from wcrt.report.sections import (
    answer,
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
    answer.sections,
    overview.sections,
    causes.sections,
    remedy_trials.sections,
    verdicts.sections,
    distributions.sections,
    functions.sections,
    validity.sections,
    method.sections,
)
