"""What the recorder's saves add to the cycles that they overlap, on the emulated PREEMPT_RT board."""

import tempfile
from pathlib import Path

import board_side

from wcrt.model.units import format_duration
from wcrt.readers import read
from wcrt.stats.saves import overlap

FLAGS = ["--probes=none", "--period=2ms", "--cycles=5000", "--save-every=200ms"]
CASES = {
    "inline writes to the same disk": [],
    "a writer thread on the same disk": ["--write=buffered"],
    "inline writes to another medium": ["--file=/tmp/netio.out"],
}


def main(folder: Path) -> None:
    with board_side.emulated_board() as guest:
        for name, flags in CASES.items():
            found = overlap(read(guest.measure("netio", FLAGS + flags, folder)))
            unsaved = read(guest.measure("netio", [*FLAGS, *flags, "--spool=memory"], folder))
            print(f"{name}, {found.saves} saves:")
            sets = {"during": found.during, "others": found.others, "unsaved": unsaved.jobs.distribution}
            for what, cycles in sets.items():
                median, worst = map(format_duration, (cycles.percentile_ns(50), cycles.max_ns))
                print(f"  {what:<8} {cycles.samples:>5} cycles, median {median}, worst {worst} (emulated)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as work:
        main(Path(work))
