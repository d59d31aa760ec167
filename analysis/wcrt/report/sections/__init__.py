"""The page's sections, in order. Each function yields nothing when the runs give it nothing to say."""

from collections.abc import Callable, Iterable

from wcrt.report.section import Section
from wcrt.report.sections import (
    allocations,
    causes,
    distributions,
    functions,
    io,
    locks,
    method,
    overview,
    paper,
    remedies,
    validity,
    verdicts,
)
from wcrt.stats.survey import Survey

SECTIONS: tuple[Callable[[Survey], Iterable[Section]], ...] = (
    paper.sections,
    io.sections,
    overview.sections,
    remedies.sections,
    verdicts.sections,
    causes.sections,
    distributions.sections,
    locks.sections,
    allocations.sections,
    functions.sections,
    validity.sections,
    method.sections,
)
