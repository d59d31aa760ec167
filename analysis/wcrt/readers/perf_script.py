"""The text of `perf script --ns --show-lost-events -F comm,pid,tid,cpu,time,event,trace`."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from wcrt.model.errors import WcrtError
from wcrt.readers.files import MIB, byte_blocks

WINDOW_LIMIT = 1024 * MIB

_LINE = pl.col("line")
_WHO = r"^(?<comm>.*?) +(?<pid>-?\d+)/(?<tid>-?\d+)"
_EVENT_LINE = _WHO + r" +\[(?<cpu>-?\d+)\] +(?<time>\d+\.\d{9}): +(?<rest>.*)$"
_COLUMNS = ("time_ns", "cpu", "pid", "tid", "comm", "event", "text", "stack")
_PIECE = 4 * MIB
_BEFORE_FRAME = "\0"
"""No name holds it, so it can join a call chain's lines to their event's."""
_LAST_EVENT_START = re.compile(rb".*\n(?=[^\t])", re.DOTALL)


def read_events(path: Path, lines: int | None = None) -> pl.DataFrame:
    """See `Window.read_events`. `lines` is how many the text had when it was saved."""
    jobs, lines_before = [], 0
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for piece in _pieces(path):
            jobs.append(pool.submit(_parse, piece, path, lines_before))
            lines_before += piece.count(b"\n")
    if lines not in (None, lines_before):
        raise WcrtError(f"{path}: has {lines_before:,} of the {lines:,} lines that were saved: copy it again")
    events = pl.concat(job.result() for job in jobs)
    return events if events["time_ns"].is_sorted() else events.sort("time_ns", maintain_order=True)


def _pieces(path: Path) -> Iterator[bytes]:
    """Whole events, few enough to be parsed within the processor's cache."""
    pending = bytearray()
    for block in byte_blocks(path, WINDOW_LIMIT):
        if len(pending) + len(block) >= _PIECE and (match := _LAST_EVENT_START.match(block)):
            yield b"".join([pending, block[: match.end()]])
            pending = bytearray(block[match.end() :])
        else:
            pending += block
    if pending and not pending.endswith(b"\n"):
        raise WcrtError(f"{path}: ends in the middle of a line, so it was cut off: copy it again")
    yield bytes(pending)


def _parse(piece: bytes, path: Path, lines_before: int) -> pl.DataFrame:
    text = (piece.replace(b"\r\n", b"\n") if b"\r" in piece else piece).decode("utf-8", "replace")
    joined = pl.Series("line", [text]).str.replace_all("\n\t", _BEFORE_FRAME, literal=True)
    lines = joined.str.split("\n").explode().to_frame().filter(_LINE != "")
    lines = lines.select(_cut(_LINE, _BEFORE_FRAME, "line", "chain")).with_row_index("number")
    events = _split(lines)
    is_odd = pl.any_horizontal(pl.col("time_ns", "cpu", "pid", "tid", "event").is_null())
    if (odd := events.filter(is_odd)).height:
        events = pl.concat([events.filter(~is_odd), _match(odd.select(lines.columns))]).sort("number")
        events = events.filter(~(is_odd & _LINE.str.starts_with("#")))  # perf's own remarks
        if (unread := events.filter(is_odd)).height:
            line = unread["line"][0]
            number = lines_before + text.count("\n", 0, f"\n{text}".find(f"\n{line}")) + 1
            raise WcrtError(f"{path}: line {number:,} is not a perf script event: {line.strip()[:80]!r}")
    return events.join(_stacks(events["chain"]), on="chain", how="left", maintain_order="left").select(
        _COLUMNS
    )


def _split(lines: pl.DataFrame) -> pl.DataFrame:
    """Four times as fast as `_match`, but leaves nulls where a task's name holds a bracket."""
    fields = (
        lines.lazy()
        .with_columns(_cut(_LINE, " [", "who", "rest"))
        .with_columns(_cut(pl.col("rest"), "] ", "cpu", "rest"))
        .with_columns(_cut(pl.col("rest").str.strip_chars_start(), ": ", "time", "rest"))
        .collect()
    )
    threads = fields.select(pl.col("who").unique())
    threads = threads.with_columns(pl.col("who").str.extract_groups(f"{_WHO} *$").struct.unnest())
    return _typed(fields.lazy().join(threads.lazy(), on="who", how="left", maintain_order="left"))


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
            "chain",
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


def _stacks(chains: pl.Series) -> pl.DataFrame:
    """Each frame is `ADDRESS SYMBOL[+OFFSET] [(FILE)]`. Few chains differ, so each is parsed once."""
    symbol = pl.element().str.strip_chars().str.splitn(" ", 2).struct.field("field_1").fill_null("[unknown]")
    bare = symbol.str.replace(r"(\+0x[0-9a-f]+)?( \([^()]*\))?$", "")
    distinct = chains.drop_nulls().unique().to_frame()
    return distinct.with_columns(stack=pl.col("chain").str.split(_BEFORE_FRAME).list.eval(bare))
