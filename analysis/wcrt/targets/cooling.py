"""A run does not start on a board that the last one has left hot."""

import time
from collections.abc import Callable

from wcrt.stats.sensors import slows_down_at_c
from wcrt.targets.board import Board

_MARGIN_C = 10
_LOOK_EVERY_S = 15
_READ = "tr -d '\\0' </proc/device-tree/model; echo; cat /sys/class/thermal/thermal_zone0/temp"


def wait(board: Board, say: Callable[[str], None]) -> None:
    """Until it has a margin to its limit, or has stopped cooling."""
    readings: list[float] = []
    while not board.given_up:
        model, _, text = board.attempt("sh", "-c", _READ).output.strip().rpartition("\n")
        if not text.isdecimal() or (now := int(text) / 1000) <= slows_down_at_c(model) - _MARGIN_C:
            return
        if len(readings) >= 2 and now > readings[-2] - 1:
            return
        if not readings:
            say(f"Waiting for the board to cool from {now:.0f} °C.")
        readings.append(now)
        time.sleep(_LOOK_EVERY_S)
