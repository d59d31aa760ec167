"""The text of `perf script --ns --show-lost-events -F comm,pid,tid,cpu,time,event,trace`."""

from pathlib import Path

import polars as pl

from wcrt.model.errors import WcrtError
from wcrt.readers.files import MIB, read_bytes, whole_lines

WINDOW_LIMIT = 1024 * MIB

_LINE = pl.col("line")
_EVENT_LINE = (
    r"^(?<comm>.*?) +(?<pid>-?\d+)/(?<tid>-?\d+) +\[(?<cpu>-?\d+)\] +(?<time>\d+\.\d{9}): +(?<rest>.*)$"
)
_COLUMNS = ("time_ns", "cpu", "pid", "tid", "comm", "event", "text", "stack")


def read_events(path: Path) -> pl.DataFrame:
    """See `Window.read_events`."""
    text = whole_lines(read_bytes(path, WINDOW_LIMIT, salvage=True)).decode("utf-8", "replace")
    lines = pl.Series("line", [text]).str.split("\n").explode().to_frame().with_row_index("number", 1)
    del text
    lines = lines.filter(_LINE != "")
    is_frame = _LINE.str.starts_with("\t")
    events = _split(lines.filter(~is_frame))
    is_odd = pl.any_horizontal(pl.col("time_ns", "cpu", "pid", "tid", "event").is_null())
    if (odd := events.filter(is_odd)).height:
        events = pl.concat([events.filter(~is_odd), _match(odd.select("number", "line"))]).sort("number")
        events = events.filter(~(is_odd & _LINE.str.starts_with("#")))  # perf's own remarks
    if (unread := events.filter(is_odd)).height:
        number, line = unread.select("number", "line").row(0)
        raise WcrtError(f"{path}: line {number:,} is not a perf script event: {line.strip()[:80]!r}")
    stacks = _stacks(lines.filter(is_frame), events)
    return events.join(stacks, on="number", how="left").sort("time_ns", "number").select(_COLUMNS)


def _split(lines: pl.DataFrame) -> pl.DataFrame:
    """Four times as fast as `_match`, but leaves nulls where a task's name holds a bracket."""
    who = pl.col("who").str.strip_chars_end()
    ids = pl.col("ids").str.split_exact("/", 1).struct.rename_fields(["pid", "tid"])
    return _typed(
        lines.lazy()
        .with_columns(_cut(_LINE, " [", "who", "rest"))
        .with_columns(_cut(pl.col("rest"), "] ", "cpu", "rest"), who, ids=who.str.split(" ").list.last())
        .with_columns(
            _cut(pl.col("rest").str.strip_chars_start(), ": ", "time", "rest"),
            ids.struct.unnest(),
            comm=pl.col("who").str.strip_suffix(pl.col("ids")),
        )
    )


def _match(lines: pl.DataFrame) -> pl.DataFrame:
    return _typed(lines.lazy().with_columns(_LINE.str.extract_groups(_EVENT_LINE).struct.unnest()))


def _cut(text: pl.Expr, separator: str, before: str, after: str) -> pl.Expr:
    return text.str.splitn(separator, 2).struct.rename_fields([before, after]).struct.unnest()


def _typed(fields: pl.LazyFrame) -> pl.DataFrame:
    time, name = pl.col("time"), pl.col("event")
    time_ns = time.str.replace(".", "", literal=True).cast(pl.Int64, strict=False)
    return (
        fields.with_columns(_cut(pl.col("rest").str.strip_chars_start(), " ", "event", "text"))
        .select(
            "number",
            "line",
            pl.col("cpu", "pid", "tid").cast(pl.Int64, strict=False),
            time_ns=pl.when(time.str.slice(-10, 1) == ".").then(time_ns),
            comm=pl.col("comm").str.strip_chars(),
            event=pl.when(name.str.ends_with(":") | name.str.starts_with("PERF_RECORD_")).then(
                # As in `page-faults/period=1/:`
                name.str.strip_suffix(":").str.splitn("/", 2).struct[0]
            ),
            text=pl.col("text").fill_null("").str.strip_chars(),
        )
        .collect()
    )


def _stacks(frames: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Each frame is `ADDRESS SYMBOL[+OFFSET] [(FILE)]` and belongs to the event above it."""
    symbol = _LINE.str.strip_chars().str.splitn(" ", 2).struct.field("field_1").fill_null("[unknown]")
    owners = events.select("number", owner="number")
    return (
        frames.join_asof(owners, on="number")
        .select(number="owner", stack=symbol.str.replace(r"(\+0x[0-9a-f]+)?( \([^()]*\))?$", ""))
        .group_by("number")
        .agg("stack")
    )
