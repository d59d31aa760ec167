"""One edit to a run's conditions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Change:
    title: str
    slot: str
    """Two changes of one slot exclude each other. Any others compose."""
    options: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    """Whole flags, of those that may come several times."""
    kernel: str | None = None
    isolate: int | None = None
    variant: str | None = None
    """The label of another of the study's setups, to start from instead."""


def compatible(changes: Iterable[Change]) -> list[Change]:
    """The first of each slot."""
    kept: dict[str, Change] = {}
    for change in changes:
        kept.setdefault(change.slot, change)
    return list(kept.values())
