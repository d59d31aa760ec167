"""Which column holds the latencies. One is chosen only when every other is shown to hold something else."""

import numpy as np

from wcrt.model.table import DURATION, START
from wcrt.readers.formats.delimited import titles
from wcrt.readers.formats.delimited.layout import Layout
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

_ROWS_FOR_A_TREND = 8


def only_rises(layout: Layout, column: int) -> bool:
    steps = layout.steps(column)
    return len(steps) >= _ROWS_FOR_A_TREND and bool((steps >= 0).all() and (steps > 0).mean() > 0.2)


def numbers_the_rows(layout: Layout, column: int) -> bool:
    """Rows of several threads may share a number, or start again."""
    steps, title = layout.steps(column), layout.titles[column]
    is_so_named = titles.names_a_row_number(title) or (not title and any(layout.titles))
    return is_so_named and bool((steps > 0).all() or 2 * np.isin(steps, (0, 1)).sum() >= len(steps))


def is_clock(layout: Layout, column: int) -> bool:
    title, steps = layout.titles[column], layout.steps(column)
    if titles.names_a_latency(title):
        return False
    is_an_instant = bool({"start", "end", "release"} & set(titles.words(title)[:1]))
    return (
        titles.names_a_clock(title)
        or only_rises(layout, column)
        or (is_an_instant and bool((steps > 0).all()))
    )


def clock_column(layout: Layout, chosen: int) -> int | None:
    """A column of timestamps whose title gives their unit."""
    clocks = (column for column in layout.numeric if column != chosen and is_clock(layout, column))
    return next((column for column in clocks if titles.unit_in(layout.titles[column])[1]), None)


def counter_column(layout: Layout, chosen: int) -> int | None:
    """One that goes up by one with each row, and so shows where rows are missing."""
    counters = (column for column in layout.numeric if column != chosen and numbers_the_rows(layout, column))
    return next(
        (at for at in counters if len(steps := layout.steps(at)) and (steps == 1).mean() >= 0.75), None
    )


def latency_column(document: Document, layout: Layout, hints: Hints) -> int:
    if hints.column:
        return _named_column(document, layout, hints.column)
    if layout.titles[:2] == (START, DURATION):  # one of the recorder's own files
        return 1
    if len(layout.titles) == 1 and not layout.titles[0] and not _ticks(layout, 0):
        return 0
    candidates = [column for column in range(len(layout.titles)) if _may_be_meant(layout, column)]
    if len(candidates) == 1 and candidates[0] in layout.numeric:
        has_units = any(
            titles.is_unit(cell.lstrip("+-−0123456789., ")) for cell in layout.cells(candidates[0])
        )
        if titles.names_a_time(layout.titles[candidates[0]]) or has_units or len(layout.titles) == 1:
            return candidates[0]
    raise document.error(_question(layout, hints, candidates))


def _may_be_meant(layout: Layout, column: int) -> bool:
    title = layout.titles[column]
    if column not in layout.numeric:  # in its first rows, at least
        return titles.names_a_latency(title) or (titles.unit_in(title)[1] and not titles.names_a_clock(title))
    is_fixed = titles.names_a_setting(title) and not layout.steps(column).any()
    return not (
        is_fixed
        or titles.names_something_else(title)
        or numbers_the_rows(layout, column)
        or is_clock(layout, column)
    ) and not _ticks(layout, column)


def _ticks(layout: Layout, column: int) -> bool:
    """Rising by about the same step each time, as a loop's clock does and sorted latencies do not."""
    steps = layout.steps(column)
    if not only_rises(layout, column) or (steps == 1).all() or titles.names_a_latency(layout.titles[column]):
        return False
    low, high = np.percentile(steps, [10, 90])
    return bool(high < 1.5 * low)


def _named_column(document: Document, layout: Layout, wanted: str) -> int:
    """By title, by title less its unit, or by number."""
    bare = [[word for word in titles.words(title) if not titles.is_unit(word)] for title in layout.titles]
    for found in (
        [at for at, title in enumerate(layout.titles) if title == wanted],
        [at for at in range(len(layout.titles)) if wanted == str(at + 1)],
        [at for at, title in enumerate(layout.titles) if title.casefold() == wanted.casefold()],
        [at for at, title in enumerate(bare) if title and title == titles.words(wanted)],
    ):
        if len(found) > 1:
            raise document.error(f"has several columns called {wanted!r}: give --column a number")
        if found:
            return found[0]
    raise document.error(f"has no column {wanted!r}; --column takes one of: {_choices(layout)}")


def _question(layout: Layout, hints: Hints, candidates: list[int]) -> str:
    if len(candidates) < 2:
        clocks = [column for column in layout.numeric if is_clock(layout, column)]
        why = f"column {layout.name(clocks[0])} looks like timestamps" if clocks else "no title names a time"
        return (
            f"holds no latencies that wcrt can tell: {why}. "
            f"If a column does hold latencies, name it with --column ({_choices(layout)})"
        )
    message = f"which column holds the latencies? Pass --column with one of: {_choices(layout)}"
    if not any(layout.titles) and len(layout.titles) == 2:
        message += ". For a histogram, add the title line latency_us,count"
        if layout.separator == "," and not hints.decimal:
            message += ". If the commas mark decimals, pass --decimal comma"
    return message


def _choices(layout: Layout) -> str:
    return ", ".join(layout.name(column) for column in layout.numeric[:40])
