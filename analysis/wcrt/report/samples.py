"""Every sample of some runs, as one CSV or Parquet file."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from wcrt.model.group import program_name, short_names
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START
from wcrt.report.files import write_atomically
from wcrt.report.tables.formats import inert
from wcrt.report.tables.summaries import kind_of_time

FORMATS = (".csv", ".parquet")
_ROWS_AT_ONCE = 1_000_000


def write(runs: Sequence[TaskRun], path: Path) -> int:
    """Returns the number of rows. They pass through files beside `path`, so memory stays flat."""
    is_csv, count = path.suffix.lower() == ".csv", 0

    def fill(file: BinaryIO) -> None:
        nonlocal count
        with tempfile.TemporaryDirectory(prefix=".wcrt-samples.", dir=path.resolve().parent) as folder:
            parts: list[pl.LazyFrame] = []
            for run, name in zip(runs, short_names([run.path for run in runs]), strict=True):
                labels = [
                    pl.lit(inert(text) if is_csv else text, pl.String).alias(column)
                    for column, text in _labels(run, name).items()
                ]
                labels.insert(6, pl.lit(run.study and run.study.repeat, pl.Int64).alias("repeat"))
                for rows in _rows(run):
                    rows.write_parquet(part := Path(folder, str(len(parts))), compression="lz4")
                    parts.append(pl.scan_parquet(part, glob=False).select(*labels, pl.all()))
                    count += rows.height
            whole = pl.concat(parts, how="diagonal")
            whole.sink_csv(file) if is_csv else whole.sink_parquet(file, metadata={"origin": "Made by wcrt"})

    write_atomically(path, fill)
    return count


def _labels(run: TaskRun, name: str) -> dict[str, str]:
    return {
        "run": name,
        "kernel": run.kernel,
        "workload": program_name(run),
        "engine": run.engine,
        "variant": (run.study and run.study.variant) or run.label or "",
        "task": run.task,
        "load": run.conditions["load"],
        "time": kind_of_time(run),
        "measures": run.jobs.measures,
        "probes": run.conditions["probes"],
    }


def _rows(run: TaskRun) -> Iterator[pl.DataFrame]:
    """A sample that was only counted gets a row too, so that none drops out of a percentile."""
    table, found = run.jobs, run.jobs.distribution

    def marked(rows: pl.DataFrame, kept: str) -> pl.DataFrame:
        start = (
            pl.col(START) if START in rows.columns and table.timed else pl.lit(None, pl.Int64).alias(START)
        )
        return rows.select(start, DURATION, pl.lit(kept).alias("kept"), pl.exclude(START, DURATION))

    def repeated(values: pl.Series, counts: Sequence[int] | np.ndarray, kept: str) -> Iterator[pl.DataFrame]:
        ends = np.cumsum(counts)
        for first in range(0, int(ends[-1]) if len(ends) else 0, _ROWS_AT_ONCE):
            places = np.searchsorted(ends, np.arange(first, min(first + _ROWS_AT_ONCE, ends[-1])), "right")
            yield marked(values.gather(places).to_frame(DURATION), kept)

    yield marked(pl.DataFrame(schema={DURATION: pl.Int64}), "")
    if table.has_every_row:
        yield from (marked(rows, "exact") for rows in table.chunks())
    else:
        yield from repeated(
            pl.Series(np.minimum(found.high_ns, found.max_ns or 2**62), dtype=pl.Int64),
            found.counts,
            "binned",
        )
    unknown = (found.samples or found.binned + (found.overflows or 0)) - found.binned
    # The source may still know the very worst of them.
    is_worst_known = unknown > 0 and (found.max_ns or 0) > (int(found.high_ns.max()) if found.binned else 0)
    yield from repeated(pl.Series([found.max_ns], dtype=pl.Int64), [is_worst_known], "maximum")
    yield from repeated(pl.Series([None], dtype=pl.Int64), [unknown - is_worst_known], "counted")
