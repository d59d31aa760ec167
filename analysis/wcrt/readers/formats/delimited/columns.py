"""Which column holds the latencies."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wcrt.readers.files import Document
from wcrt.readers.formats.delimited.layout import Layout
from wcrt.readers.formats.delimited.numbers import Notation, unit_in, words
from wcrt.readers.hints import Hints

_LATENCY = re.compile(r"lat|clat|laten.*|delay|duration|respons.*|jitter|rtt|wake.*|exec.*|runtime")
_CLOCK = re.compile(r"timestamps?|ts|start|end|release|epoch|date|uptime|stamp")
_ROW_NUMBER = re.compile(r"index|idx|cycles?|samples?|iter.*|seq.*|id|run|loop|row|no|nr|i|n|unnamed")
_LABEL = re.compile(r"thread|tid|pid|cpu|core|status|prio.*|period|deadline|interval")
_ROWS_FOR_A_TREND = 20


def _is_named(pattern: re.Pattern[str], title: str) -> bool:
    return any(map(pattern.fullmatch, words(title)))


def is_named_latency(title: str) -> bool:
    return _is_named(_LATENCY, title) and not _is_named(_CLOCK, title)


def is_named_clock(title: str) -> bool:
    """Unlike a bucket's `start` or `end`."""
    return _is_named(_CLOCK, title) and not {"start", "end"} & set(words(title))


def is_named_row_number(title: str) -> bool:
    return _is_named(_ROW_NUMBER, title) and not unit_in(title) and not is_named_latency(title)


def steps(layout: Layout, column: int) -> NDArray[np.float64]:
    cells = pl.Series(layout.cells(column), dtype=pl.String)
    values = min((Notation(mark).numbers(cells) for mark in ".,"), key=pl.Series.null_count)
    return np.diff(values.drop_nulls().clip(-1e30, 1e30).to_numpy())


def only_rises(layout: Layout, column: int) -> bool:
    rises = steps(layout, column)
    return len(rises) >= _ROWS_FOR_A_TREND and bool((rises >= 0).all() and (rises > 0).mean() > 0.5)


def clock_column(layout: Layout, chosen: int) -> int | None:
    """A column of timestamps whose title gives their unit."""
    for column in layout.numeric:
        title = layout.titles[column]
        is_clock = _is_named(_CLOCK, title) or (
            words(title)[:1] in (["time"], ["t"]) and only_rises(layout, column)
        )
        if column != chosen and is_clock and unit_in(title):
            return column
    return None


def named_column(document: Document, layout: Layout, wanted: str) -> int:
    """By title, by title less its unit, or by number."""
    bare = [[word for word in words(title) if not unit_in(word)] for title in layout.titles]
    for found in (
        [at for at, title in enumerate(layout.titles) if title == wanted],
        [at for at in range(len(layout.titles)) if wanted == str(at + 1)],
        [at for at, title in enumerate(layout.titles) if title.casefold() == wanted.casefold()],
        [at for at, title in enumerate(bare) if title == wanted.lower().split()],
    ):
        if len(found) > 1:
            raise document.error(f"has several columns called {wanted!r}: give --column a number")
        if found:
            return found[0]
    raise document.error(f"has no column {wanted!r}; --column takes one of: {_choices(layout)}")


def latency_column(document: Document, layout: Layout, hints: Hints) -> int:
    if hints.column:
        return named_column(document, layout, hints.column)
    titles = layout.titles
    named = [column for column in layout.numeric if is_named_latency(titles[column])]
    if len(named) == 1:
        return named[0]
    if (
        len(layout.numeric) == 1
        and not _is_bookkeeping(titles[layout.numeric[0]])
        and not _ticks(layout, layout.numeric[0])
    ):
        return layout.numeric[0]
    others = [
        c
        for c in layout.numeric
        if titles[c] and not _is_bookkeeping(titles[c]) and not only_rises(layout, c)
    ]
    for candidates in ([column for column in others if unit_in(titles[column])], others):
        if len(candidates) == 1 and not named:
            return candidates[0]
    raise document.error(_doubt(layout, hints))


def _is_bookkeeping(title: str) -> bool:
    is_label = _is_named(_LABEL, title) and not (
        unit_in(title) and _is_named(re.compile("cpu|core|thread"), title)
    )
    return is_label or _is_named(_CLOCK, title) or is_named_row_number(title)


def _ticks(layout: Layout, column: int) -> bool:
    """Rising by about the same step each time, as a loop's clock does and sorted latencies do not."""
    rises = steps(layout, column)
    if not only_rises(layout, column) or (rises == 1).all():
        return False
    low, high = np.percentile(rises, [10, 90])
    return bool(high < 1.5 * low)


def _doubt(layout: Layout, hints: Hints) -> str:
    clocks = [
        column
        for column in layout.numeric
        if _ticks(layout, column) or _is_named(_CLOCK, layout.titles[column])
    ]
    if clocks:
        return (
            f"holds no latencies that wcrt can tell: column {layout.name(clocks[0])} looks like timestamps. "
            f"If a column does hold latencies, name it with --column ({_choices(layout)})"
        )
    if all(_is_bookkeeping(layout.titles[column]) for column in layout.numeric):
        return f"holds no latencies that wcrt can tell: its only numbers are in {_choices(layout)}"
    message = f"which column holds the latencies? Pass --column with one of: {_choices(layout)}"
    if not any(layout.titles) and len(layout.titles) == 2:
        message += ". For a histogram, add the title line latency_us,count"
        if layout.separator == "," and not hints.decimal:
            message += ". If the commas mark decimals, pass --decimal comma"
    return message


def _choices(layout: Layout) -> str:
    return ", ".join(layout.name(column) for column in layout.numeric[:40])
