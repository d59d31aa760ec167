"""The flight recorder on the emulated PREEMPT_RT board: its cost, a long run, and four cores' time."""

import sys
import tempfile
from pathlib import Path

from board_side import Guest, emulated_board

# isort: split
from measuring import Scorecard

from wcrt.diagnosis import explain
from wcrt.model.units import MS, US
from wcrt.readers import read

# Two stops 5 ms apart. Then the buffer's turns and the tracer's memory, after 4 s and after 44 s.
LONG_RUN = """
WCRT_TRACE_BUFFER_KB=256 probes/netio.sh --period 1ms --duration 45s --overrun skip --write buffered \
    --spool summary --name long >/dev/null 2>&1 &
until [ -s /data/runs/long/run.json ]; do sleep 0.1; done
task=$(pidof netio) tracer=$(pidof wcrt-trace)
for length in 0.1 0.12; do kill -STOP $task; sleep $length; kill -CONT $task; usleep 5000; done
stats=$(echo /sys/kernel/tracing/instances/*/per_cpu/cpu0/stats)
for length in 4 40; do
    sleep $length
    awk '/^(entries|overrun|read events):/ { all += $NF } /^entries/ { held = $NF }
        /^VmHWM/ { print all / held, $2 }' $stats /proc/$tracer/status
done
wait
"""


def added_percent(guest: Guest, folder: Path) -> float:
    def median_us(level: str) -> float:
        """Of five runs: one whose cycles happen to meet the tick is some 6 µs slower."""
        flags = ["--period=2ms", "--cycles=500", f"--probes={level}"]
        runs = [read(guest.measure("netio", flags, folder)) for _ in range(5)]
        medians_us = sorted(run.jobs.distribution.percentile_ns(50) / US for run in runs)
        print(f"--probes {level}: the medians are {', '.join(f'{one:.1f}' for one in medians_us)} µs")
        return medians_us[2]

    return 100 * median_us("events") / median_us("none") - 100


def judge_long_run(card: Scorecard, guest: Guest, folder: Path) -> None:
    _, early_kb, turns, late_kb = map(float, guest.run("sh", "-c", LONG_RUN).split())
    guest.board.fetch("netio", "long", folder / "long")
    stops = [one for one in explain(read(folder / "long")).cycles[:2] if one.response_ns > 100 * MS]
    card.at_least("A long run's events, against the buffer", turns, 100, "×")
    card.at_most(
        f"  The tracer's memory, {late_kb:.0f} KB, against that after 4 s", late_kb / early_kb, 1.1, "×"
    )
    named = [one for one in stops if one.parts_ns["signal"] > 0.95 * one.response_ns]
    card.at_least("  Of two early stops, 5 ms apart, named", len(named), 2)


def main(folder: Path) -> int:
    card = Scorecard()
    with emulated_board() as guest:
        card.at_most("Events add to netio's idle median", added_percent(guest, folder / "1"), 15, "%")
        judge_long_run(card, guest, folder)
    with emulated_board(4) as guest:
        print(f"On four cores they add {added_percent(guest, folder / '4'):.1f}%")
        run = read(guest.measure("cyclictest", ["--period=1ms", "--cycles=2000", "--load=cpu"], folder))
        card.at_most("cyclictest's worst on four loaded cores", run.jobs.distribution.max_ns / US, 100, " µs")
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as name:
        sys.exit(main(Path(name)))
