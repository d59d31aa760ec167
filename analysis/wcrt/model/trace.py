"""Kernel and function events, in windows that say what they can be trusted for."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from wcrt.model.records import Coverage

LOST = "PERF_RECORD_LOST"
"""The `event` of the row that follows a gap on its CPU."""


@dataclass(frozen=True, eq=False)
class Window:
    coverage: Coverage
    read_events: Callable[[], pl.DataFrame]
    """Parses the text, anew on each call, into rows in time order.

    Columns: `time_ns`, `cpu`, `pid`, `tid`, `comm`, `event`, `text` (what follows the event's name)
    and `stack` (symbols, innermost first; null without a call chain).
    """
