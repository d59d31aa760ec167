"""The studies that come with wcrt, each with its own claims and sections. Nothing else names a workload."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wcrt.report.section import Section
    from wcrt.stats.analysis import Analysis

STUDIES = {path.parent.name: path for path in sorted(Path(__file__).parent.glob("*/study.toml"))}


def sections(analysis: "Analysis") -> "Iterator[Section]":
    """For the page. Altair takes a second to import, so that waits until a page is wanted."""
    from wcrt.builtin import io, paper
    from wcrt.builtin.paper import allocations, locks

    for topic in (paper, io, locks, allocations):
        yield from topic.sections(analysis)
