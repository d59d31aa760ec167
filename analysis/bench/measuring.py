"""What the analysis benchmarks share. They borrow the tests' builders."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

WCRT = str(Path(sys.executable).with_name("wcrt"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), {self.peak_mb:.0f} MB"


def cost_of(*command: object, expected: int = 0) -> Cost:
    """Of a whole process, from its start to its exit."""
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expected:
        sys.exit(f"{command[0]} failed with status {status}")
    return Cost(
        time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output
    )


class Scorecard:
    def __init__(self) -> None:
        self.missed = False

    def at_most(self, what: str, value: float, target: float, unit: str = "") -> None:
        self._row(what, f"{value:.3g}{unit}", f"at most {target:.4g}{unit}", value <= target)

    def at_least(self, what: str, value: float, target: float, unit: str = "") -> None:
        self._row(what, f"{value:.3g}{unit}", f"at least {target:.4g}{unit}", value >= target)

    def _row(self, what: str, value: str, target: str, holds: bool) -> None:
        self.missed |= not holds
        print(f"{what:<72} {value:>9}  {target:<18} {'pass' if holds else 'MISS'}", flush=True)
