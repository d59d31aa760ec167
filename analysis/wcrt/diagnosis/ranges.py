"""Sets of times, as sorted lists of (start_ns, end_ns) that do not touch."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

Range = tuple[int, int]


class Timed(Protocol):
    @property
    def start_ns(self) -> int: ...
    @property
    def end_ns(self) -> int: ...


T = TypeVar("T", bound=Timed)


def merged(ranges: Iterable[Range]) -> list[Range]:
    result: list[Range] = []
    for start, end in sorted(ranges):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        elif start < end:
            result.append((start, end))
    return result


def common(first: Sequence[Range], second: Sequence[Range]) -> list[Range]:
    return merged((max(a, c), min(b, d)) for a, b in first for c, d in second if a < d and c < b)


def without(ranges: Sequence[Range], holes: Sequence[Range]) -> list[Range]:
    edges = [-(2**63), *(edge for hole in holes for edge in hole), 2**63]
    return common(ranges, list(zip(edges[::2], edges[1::2], strict=True)))


def tiled(items: Sequence[T], start_ns: int, end_ns: int) -> Iterator[tuple[int, int, T | None]]:
    """Cover a time with items that are in order and do not overlap. None fills the gaps between them."""
    for at in range(bisect_right(items, start_ns, key=lambda item: item.end_ns), len(items)):
        item = items[at]
        if item.start_ns >= end_ns:
            break
        if item.start_ns > start_ns:
            yield start_ns, item.start_ns, None
            start_ns = item.start_ns
        if (until_ns := min(item.end_ns, end_ns)) > start_ns:
            yield start_ns, until_ns, item
            start_ns = until_ns
    if start_ns < end_ns:
        yield start_ns, end_ns, None


def holding(items: Sequence[T], time_ns: int) -> T | None:
    return next(tiled(items, time_ns, time_ns + 1))[2]
