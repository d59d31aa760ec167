"""Every sample of some runs, as one CSV or Parquet file."""

import tempfile
from collections import Counter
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
KEPT = "kept"
_ROWS_AT_ONCE = 1_000_000


def write(runs: Sequence[TaskRun], path: Path) -> Counter[str]:
    """Returns how many rows are of each kind. They pass through files beside `path`, so memory stays flat."""
    is_csv, counts = path.suffix.lower() == ".csv", Counter[str]()

    def fill(file: BinaryIO) -> None:
        with tempfile.TemporaryDirectory(prefix=".wcrt-samples.", dir=path.resolve().parent) as folder:
            parts: list[pl.LazyFrame] = []
            for run, name in zip(runs, short_names([run.path for run in runs]), strict=True):
                labels = {
                    column: pl.lit(
                        inert(value) if is_csv else value, pl.Int64 if column == "repeat" else pl.String
                    )
                    for column, value in _labels(run, name).items()
                }
                for rows in _rows(run):
                    rows.rename({one: f"own_{one}" for one in labels}, strict=False).write_parquet(
                        part := Path(folder, str(len(parts))), compression="lz4"
                    )
                    parts.append(
                        pl.scan_parquet(part, glob=False).select(
                            *(one.alias(key) for key, one in labels.items()), pl.all()
                        )
                    )
                    counts.update(dict(rows[KEPT].value_counts().rows()))
            whole = pl.concat(parts, how="diagonal")
            whole.sink_csv(file) if is_csv else whole.sink_parquet(file, metadata={"origin": "Made by wcrt"})

    write_atomically(path, fill)
    return counts


def _labels(run: TaskRun, name: str) -> dict[str, str | int | None]:
    return {
        "run": name,
        "kernel": run.kernel,
        "workload": program_name(run),
        "engine": run.engine,
        "variant": run.label or (run.study and run.study.variant) or "",
        "task": run.task,
        "repeat": run.study.repeat if run.study else None,
        "load": run.conditions["load"],
        "time": kind_of_time(run),
        "measures": run.jobs.measures,
        "probes": run.conditions["probes"],
        "tuning": (run.study and run.study.tuning) or "",
        "board": run.manifest.host.board,
    }


def _rows(run: TaskRun) -> Iterator[pl.DataFrame]:
    """A sample that was only counted gets a row too, so that none drops out of a percentile."""
    table, found = run.jobs, run.jobs.distribution

    def marked(rows: pl.DataFrame, kept: str) -> pl.DataFrame:
        start = (
            pl.col(START) if START in rows.columns and table.timed else pl.lit(None, pl.Int64).alias(START)
        )
        return rows.select(
            start,
            DURATION,
            pl.lit(kept).alias(KEPT),
            pl.exclude(START, DURATION).name.replace(f"^{KEPT}$", f"own_{KEPT}"),
        )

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
    overflows = found.overflows or 0
    unknown = max((found.samples or 0) - found.binned, overflows)
    # The source may still know the very worst of them, or how much it is at least.
    if (worst_ns := found.max_at_least_ns or 0) > (int(found.high_ns.max()) if found.binned else 0):
        kept = "maximum" if found.max_ns else "at least"
        yield from repeated(pl.Series([worst_ns], dtype=pl.Int64), [1], kept)
        unknown, overflows = max(unknown - 1, 0), max(overflows - 1, 0)
    yield from repeated(pl.Series([found.overflow_from_ns], dtype=pl.Int64), [overflows], "at least")
    yield from repeated(pl.Series([None], dtype=pl.Int64), [unknown - overflows], "counted")
