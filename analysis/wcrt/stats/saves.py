"""Which cycles overlapped the recorder's saves, and what that added to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wcrt.model.distribution import Distribution
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START


@dataclass(frozen=True)
class Overlap:
    saves: int
    during: Distribution
    others: Distribution


@lru_cache(maxsize=32)
def _saves(run: TaskRun) -> pl.DataFrame | None:
    chunks = list(run.read_saves((START, DURATION))) if run.read_saves else []
    return pl.concat(chunks).sort(START) if any(chunk.height for chunk in chunks) else None


def during_a_save(run: TaskRun, spans: pl.DataFrame) -> NDArray[np.bool_]:
    """For each of some of the run's spans."""
    if (saves := _saves(run)) is None:
        return np.zeros(spans.height, bool)
    starts, ends = spans[START].to_numpy(), (spans[START] + spans[DURATION]).to_numpy()
    begun = np.searchsorted(saves[START].to_numpy(), ends, "right")
    over = np.searchsorted((saves[START] + saves[DURATION]).to_numpy(), starts, "left")
    return np.asarray(begun > over)


@lru_cache(maxsize=32)
def overlap(run: TaskRun) -> Overlap | None:
    """None if nothing was saved, or not every row was kept."""
    if (saves := _saves(run)) is None or not run.jobs.has_every_row:
        return None

    def durations(during: bool) -> Iterator[NDArray[np.int64]]:
        for chunk in run.jobs.chunks(START, DURATION):
            yield chunk[DURATION].to_numpy()[during_a_save(run, chunk) == during]

    return Overlap(
        saves.height,
        Distribution.of_chunks(lambda: durations(True)),
        Distribution.of_chunks(lambda: durations(False)),
    )
