"""What the board's sensors say against a run: a weak supply, heat, or a clock that moved."""

import re
from collections.abc import Iterator

from wcrt.model.run import Finding, Severity, TaskRun

INVALID, DOUBT = Severity.INVALID, Severity.DOUBT

_THROTTLES_AT_C, _SOFT_LIMIT_C = 80, 60
_HAS_SOFT_LIMIT = re.compile(r"Pi 3 Model [AB] ?(Plus|\+)|Compute Module 3 ?(Plus|\+)")
_STEADY_CLOCK = 0.95
_UNDER_VOLTAGE, _SLOWED, _EARLIER = 0b0001, 0b1110, 16
"""Bits of the firmware's get_throttled, and how far up they are repeated for what has happened."""


def slows_down_at_c(board: str) -> int:
    return _SOFT_LIMIT_C if _HAS_SOFT_LIMIT.search(board) else _THROTTLES_AT_C


def findings(run: TaskRun) -> Iterator[Finding]:
    for rule in (_voltage, _heat, _clock):
        yield from rule(run)


def _firmware_saw(run: TaskRun, bits: int) -> bool:
    """At any look, or between two."""
    flags = _watched(run, "throttled")
    return any(
        (now | (now & ~before) >> _EARLIER) & bits
        for before, now in zip([*flags[:1], *flags], flags, strict=False)
    )


def _watched(run: TaskRun, column: str) -> list[int]:
    header, *rows = (line.split(",") for line in run.system.get("watch.csv", "").split("\n"))
    cells = (row[header.index(column)] for row in rows[:-1] if column in header and len(row) == len(header))
    return [int(cell) for cell in cells if re.fullmatch(r"-?[0-9]{1,12}", cell)]


def _sensed(run: TaskRun, name: str) -> list[str]:
    """What the sensors whose file is called `name` read, before and after."""
    text = "\n".join(run.system.get(f"{when}/sensors", "") for when in ("before", "after"))
    return re.findall(rf"/{name}:(\S{{1,20}})$", text, re.MULTILINE)


def _voltage(run: TaskRun) -> Iterator[Finding]:
    before, after = (
        {line for line in run.system.get(f"{when}/voltage-log", "").lower().splitlines() if "under" in line}
        for when in ("before", "after")
    )
    if (
        after - before
        or any(_watched(run, "undervoltage"))
        or _firmware_saw(run, _UNDER_VOLTAGE)
        or "1" in _sensed(run, "in0_lcrit_alarm")
    ):
        message = "The supply voltage dropped during the run, which slows a Pi: use a stronger supply."
        yield Finding("under-voltage", INVALID, message)
    elif before:
        yield Finding("under-voltage", DOUBT, "The supply voltage had dropped earlier in this boot.")


def _heat(run: TaskRun) -> Iterator[Finding]:
    sensed = [int(value) for value in _sensed(run, "temp") if value.isdecimal()]
    board, temperatures = run.manifest.host.board, [*sensed, *_watched(run, "temperature_mc")]
    hottest, firmware_tells = max(temperatures, default=0) / 1000, bool(_watched(run, "throttled"))
    # config.txt can raise the soft limit, so where the firmware can be asked it decides.
    limit = _THROTTLES_AT_C if firmware_tells else slows_down_at_c(board)
    if hottest >= limit:
        yield Finding(
            "heat", INVALID, f"The CPU reached {hottest:.0f} °C; this Pi slows down from {limit} °C."
        )
    elif _firmware_saw(run, _SLOWED):
        message = "The firmware slowed the CPU during the run: cool the board, and check its supply."
        yield Finding("throttled", INVALID, message)
    elif board.startswith("Raspberry Pi") and run.probe and not (temperatures or firmware_tells):
        message = "This kernel reads no temperature sensor, so heat may have slowed the CPU unseen."
        yield Finding("no-sensor", DOUBT, message)


def _clock(run: TaskRun) -> Iterator[Finding]:
    clocks = _watched(run, "clock_khz")
    if clocks and min(clocks) < _STEADY_CLOCK * max(clocks):
        was_to_hold = run.probe is not None and run.probe.governor == "performance"
        message = (
            f"The CPU's clock moved between {min(clocks) / 1000:,.0f} and {max(clocks) / 1000:,.0f} MHz."
        )
        yield Finding("clock", INVALID if was_to_hold else DOUBT, message)
