"""What a column's title says of it."""

import re

from wcrt.model.table import UNSTATED, WAKE_UP
from wcrt.model.units import ascii_micro

_PREFIXES = {"n|nano": "n", "u|mu|mi[ck](?:ro)?": "u", "m|mill?i": "m"}
_SECONDS = r"se[ck](?:ond|unde)?[sn]?"
_LATENCY = re.compile(r"c?lat|laten.*|delay|duration|respons.*|jitter|rtt|wake.*|exec.*")
_TIME = re.compile(r"t|dt|times?|zeit|elapsed|runtime|took|delta")
_OTHER_QUANTITY = re.compile(
    r"bytes?|[kmg]i?b|size|len|length|count|counts|v|mv|volts?|voltage|ma|amps?|temp|temperature|[km]?hz|"
    r"freq|frequency|percent|pct|usage|iops|ops|rate|level|channel|retries|errors|"
    r"thread|tid|pid|cpu|core|status|prio.*|load|id"
)
_CLOCK = re.compile(r"timestamps?|ts|epoch|date|uptime|stamp")
_ROW_NUMBER = re.compile(r"index|idx|cycles?|samples?|iter.*|seq.*|id|run|loop|row|no|nr|i|n|unnamed")
_SETTING = re.compile(r"period|deadline|interval|budget|target|timeout")
_HIDES_THE_WORST = re.compile(
    r"\b(avg|average|mean|median|min|minimum|std|stddev|stdev|percentile|quantile|p)\b"
)


def words(title: str) -> list[str]:
    """`wakeLatency (µs)` is wake, latency, us."""
    return re.findall(r"[^\W\d_]+", _plain(title))


def _plain(title: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", ascii_micro(title.replace("\u00c2\u00b5", "u"))).lower()


def _has(pattern: re.Pattern[str], title: str) -> bool:
    return any(map(pattern.fullmatch, words(title)))


def unit_in(title: str) -> tuple[str | None, bool]:
    """The unit that it names, and whether that stands where units do: at the end, or in brackets."""
    text = _plain(title).replace("_", " ")
    for spellings, prefix in _PREFIXES.items():
        text = re.sub(rf"(?<![^\W\d])(?:{spellings})[ -]?(?:{_SECONDS}|s)\b", f"<{prefix}s>", text)
    # A lone s may be a plural, or what a lost µ left behind. After `per` or a slash it makes a rate.
    text = re.sub(rf"(?:^|(?<=[ (\[.-]))(?<!per )(?:{_SECONDS}\b|s(?=[)\] ]*$))", "<s>", text)
    found = list(re.finditer(r"<([num]?s)>", text))
    is_scaled = re.search(r"(?<![a-z\d])[x×*]?\d+ ?<", text)  # as in `ticks (100 ns)`
    if len({unit[1] for unit in found}) != 1 or is_scaled:
        return None, False
    return found[0][1], bool(re.match(r"[)\]]|\W*$", text[found[-1].end() :]))


def is_unit(text: str) -> bool:
    return len(words(text)) == 1 and unit_in(text)[0] is not None


def names_a_latency(title: str) -> bool:
    return _has(_LATENCY, title) and not names_a_clock(title)


def names_a_time(title: str) -> bool:
    return names_a_latency(title) or _has(_TIME, title) or unit_in(title)[0] is not None


def names_something_else(title: str) -> bool:
    """A label, or a quantity that is no time."""
    is_counted = _has(re.compile("counts?"), title) and unit_in(title)[0] is None
    return is_counted or ((_has(_OTHER_QUANTITY, title) or "%" in title) and not names_a_time(title))


def names_a_clock(title: str) -> bool:
    return _has(_CLOCK, title) and not _has(re.compile("diff|delta|delay|latency"), title)


def names_a_row_number(title: str) -> bool:
    return _has(_ROW_NUMBER, title) and not names_a_time(title)


def names_a_setting(title: str) -> bool:
    return _has(_SETTING, title)


def names_maxima(title: str) -> bool:
    return _has(re.compile("max|maximum|worst|peak"), title)


def names_averages(title: str) -> bool:
    """Or minima or percentiles, which hide the worst as well."""
    return bool(_HIDES_THE_WORST.search(" ".join(words(title))))


def measure_in(title: str) -> str:
    if any(word.startswith("wake") for word in words(title)):
        return WAKE_UP
    return "response time" if "response" in words(title) else UNSTATED
