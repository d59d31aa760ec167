"""A table of spans: the one shape that every workload's samples take."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from wcrt.model.distribution import Distribution
from wcrt.model.errors import WcrtError
from wcrt.model.records import Column, Totals

START = "start_ns"
DURATION = "duration_ns"

WAKE_UP = "wake-up latency"
UNSTATED = "latency"
"""What a file measures when it does not say."""

RowReader = Callable[[Sequence[str]], Iterator[pl.DataFrame]]
"""Yields the named columns as Int64, a chunk at a time."""


@dataclass(frozen=True, eq=False)
class Table:
    """Nothing is read until it is asked for, and only the distribution is kept."""

    name: str
    measures: str
    period_ns: int | None = None
    deadline_ns: int | None = None
    waited: bool = True
    columns: tuple[Column, ...] = ()
    """Those after `start_ns` and `duration_ns`."""
    totals: Totals | None = None
    saved: Totals | None = None
    """For a run that never ended: the counts as of its last save."""
    read_rows: RowReader | None = None
    """Every row; but where there is a `summary`, only the worst."""
    summary: Distribution | None = None
    """Set when not every row was kept."""
    read_peaks: RowReader | None = None
    """Beside a summary: the longest span of each second."""
    source: str = ""
    """Where it is stored, for messages."""
    timed: bool = True
    """False when the source has no clock, so that `start_ns` only numbers the rows."""
    off_grid: bool = False
    """The calls did not keep to the period that their releases were estimated from."""

    @property
    def is_estimate(self) -> bool:
        """Then each span is only a floor; or, when `off_grid`, not even that."""
        return self.measures.startswith("estimated ")

    @property
    def has_every_row(self) -> bool:
        return self.read_rows is not None and self.summary is None

    @cached_property
    def distribution(self) -> Distribution:
        found = self._counted()
        if floor := self.column_of_kind("floor"):
            proven_ns = max((int(rows.to_numpy().max(initial=0)) for rows in self.chunks(floor)), default=0)
            return replace(found, proven_ns=proven_ns) if proven_ns < (found.max_at_least_ns or 0) else found
        return found

    @property
    def stages(self) -> list[tuple[str, Column]]:
        """For a chain, which has several threads: each one's column, with the phase that follows it."""
        pairs = [(one.name, after) for one, after in pairwise(self.columns) if one.kind == "thread"]
        return pairs if len(pairs) > 1 else []

    def _counted(self) -> Distribution:
        kept = self.summary or Distribution.of_chunks(
            lambda: (chunk[DURATION].to_numpy() for chunk in self.chunks(DURATION))
        )
        if self.saved and self.saved.rows > (kept.samples or 0):
            lost, max_ns = (
                self.saved.rows - (kept.samples or 0),
                max(self.saved.max_ns or 0, kept.max_ns or 0),
            )
            return replace(kept, samples=self.saved.rows, lost=lost, max_ns=max_ns)
        if self.totals is None or not self.totals.rows or kept.samples is None:
            return kept
        lost = self.totals.rows - kept.samples
        if lost < 0:
            raise WcrtError(
                f"{self.source}: has more rows than end.json counts: files of two runs were mixed"
            )
        if self.totals.sum_ns is not None and not lost and not _adds_up(kept, self.totals.sum_ns):
            raise WcrtError(f"{self.source}: does not add up to what end.json says: copy the run again")
        counted = replace(kept, samples=kept.samples + lost, lost=lost)
        if self.totals.max_ns is None:
            return replace(counted, max_ns=None, max_floor_ns=kept.max_at_least_ns) if lost else counted
        return replace(counted, max_ns=max(self.totals.max_ns, kept.max_ns or self.totals.max_ns))

    def chunks(self, *columns: str) -> Iterator[pl.DataFrame]:
        """The named columns (by default all) in bounded memory."""
        return self.read_rows(columns or self.column_names) if self.read_rows else iter(())

    def rows(self, *columns: str) -> pl.DataFrame:
        """The named columns (by default all) at once."""
        return pl.concat([self._empty(columns), *self.chunks(*columns)])

    @property
    def column_names(self) -> tuple[str, ...]:
        return (START, DURATION, *(column.name for column in self.columns))

    def column_of_kind(self, kind: str) -> str | None:
        return next((column.name for column in self.columns if column.kind == kind), None)

    def part(self, column: Column) -> "Table":
        """One phase or stage as a table of its own. It needs every row."""

        status, took = self.column_of_kind("status"), pl.col(column.name)
        needed = [column.name]
        if status:
            # A span that never got this far must not look fast, so it counts with its whole duration.
            took = pl.when((pl.col(status) != 0) & (took == 0)).then(pl.col(DURATION)).otherwise(took)
            needed += [status, DURATION]

        def read_rows(names: Sequence[str]) -> Iterator[pl.DataFrame]:
            chunks = self.chunks(*dict.fromkeys([*names, *needed]))
            return (chunk.with_columns(took.alias(DURATION)).select(names) for chunk in chunks)

        return Table(
            name=f"{self.name}.{column.name}",
            measures=column.measures or column.name.removesuffix("_ns"),
            period_ns=self.period_ns,
            waited=self.waited,
            columns=tuple(other for other in self.columns if other.kind in ("thread", "status")),
            totals=self.totals
            and self.totals.model_copy(update={"max_ns": None, "sum_ns": None, "misses": None}),
            read_rows=read_rows,
            source=self.source,
            timed=self.timed,
            off_grid=self.off_grid,
        )

    def _empty(self, columns: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys(columns or self.column_names, pl.Int64))


def _adds_up(found: Distribution, sum_ns: int) -> bool:
    """The recorder's sum wraps at 2^53. Values that were kept only as bins cannot be checked."""
    is_exact = np.array_equal(found.low_ns, found.high_ns)
    return (
        not is_exact or int(found.low_ns.astype(np.uint64) @ found.counts.astype(np.uint64)) % 2**53 == sum_ns
    )
