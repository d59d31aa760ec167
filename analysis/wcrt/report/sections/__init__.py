"""The page's sections, in order. Each function yields nothing when the runs give it nothing to say."""

from collections.abc import Callable, Iterable

from wcrt.report.section import Section
from wcrt.report.sections import causes, distributions, functions, method, overview, validity, verdicts
from wcrt.stats.survey import Survey

SECTIONS: tuple[Callable[[Survey], Iterable[Section]], ...] = (
    overview.sections,
    verdicts.sections,
    causes.sections,
    distributions.sections,
    functions.sections,
    validity.sections,
    method.sections,
)
