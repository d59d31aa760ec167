"""Time is integer nanoseconds until it is shown."""

import re
from decimal import Decimal

from wcrt.model.errors import WcrtError

US = 1_000
MS = 1_000_000
SECOND = 1_000_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

NS_PER = {"ns": 1, "us": US, "ms": MS, "s": SECOND, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}
LONGEST_NS = 2**62

_DURATION = re.compile(r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20}) ?([a-z]+)", re.ASCII)
_SCALES = (("days", DAY, 2), ("h", HOUR, 2), ("min", MINUTE, 2), ("s", SECOND, 1), ("ms", MS, 1))


def ascii_micro(text: str) -> str:
    """Spell both the micro sign and the Greek letter as `u`."""
    return text.replace("\u00b5", "u").replace("\u03bc", "u")


def parse_duration(text: str) -> int:
    """`100ms` in nanoseconds."""
    match = _DURATION.fullmatch(ascii_micro(text.strip()))
    if not match or match[2] not in NS_PER:
        raise WcrtError(f"{text!r} is not a duration: give a number and a unit, such as 250us, 1.5ms or 24h")
    ns = round(Decimal(match[1]) * NS_PER[match[2]])
    if not 0 < ns < LONGEST_NS:
        raise WcrtError(f"{text!r} is out of range: a duration lies between 1ns and 100 years")
    return ns


def format_duration(ns: float) -> str:
    """Three significant digits, in the unit that suits the value: `35.5 ms`."""
    size = abs(ns)
    for name, scale, least in _SCALES:
        if size >= least * scale * 0.9995:
            return f"{_three_digits(ns / scale)} {name}"
    return f"{_three_digits(ns / US)} µs" if size >= US else f"{ns:.0f} ns"


def format_moment(ns: int) -> str:
    """Since a run began, precisely enough to tell one cycle from the next."""
    return f"{ns / SECOND:.6f} s"


def format_us(ns: float) -> str:
    """Microseconds with no unit, for columns that are read against each other: `35,549`."""
    return _three_digits(ns / US)


def format_ratio(ratio: float) -> str:
    return f"{_three_digits(ratio)}×"


def to_us(ns: float | None) -> float | None:
    return None if ns is None else round(ns / US, 3)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def printable(text: str) -> str:
    """Labels come from files and boards: keep their control characters away from the terminal."""
    controls = r"\x00-\x1f\x7f-\x9f\u2028\u2029"
    reordering = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
    no_characters = r"\ud800-\udfff\ufffe\uffff"
    return re.sub(f"[{controls}{reordering}{no_characters}]", "\ufffd", text)
