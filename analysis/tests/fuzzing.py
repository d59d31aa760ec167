"""Damage good files at random and see that wcrt answers or refuses, but never crashes.

The tests run a few hundred seeds. For more: python analysis/tests/fuzzing.py FIRST LAST
"""

import json
import random
import re
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

import run_builder
import tool_output

from wcrt.model.errors import WcrtError
from wcrt.readers import Hints, read
from wcrt.report import export
from wcrt.stats.analysis import Analysis
from wcrt.stats.timeline import timeline

_THREADS = [[5, 5, 6, 9, 31], [5, 7, 7, 8, 9000]]
FILES = [
    *(printer(_THREADS) for printer in tool_output.PRINTERS[1:]),
    tool_output.cyclictest_histogram(_THREADS, 40, summed=True, sparse=True),
    'Title\n\nNr;Zeit (s);"Latenz (µs)"\n1;0,5;12,5\n2;1,5;1.234,5\n3;2,5;7\n',
    "time,core1,core2\n000000,000000,000003\n000001,000004,000000\n",
    "latency_us,count\n5,90\n6,9\n40,1\n",
    "12 us\n1.5 ms\n7 us\n",
]
_TOKENS = [
    *'-,;"#:.\n\t {}[]e0²٣',
    "",
    "null",
    "NaN",
    "1e999",
    "-1",
    "\r",
    "\0",
    "9" * 15,
    "9" * 18,
    "9" * 19,
    "9" * 5000,
]


def damaged(rng, text):
    for _ in range(rng.choice([1, 1, 2, 4])):
        pieces = re.findall(r"\d+|\w+|.", text, re.DOTALL) if rng.random() < 0.7 else text.splitlines(True)
        numbers = [at for at, piece in enumerate(pieces) if piece.isdigit()]
        at = rng.choice(numbers) if numbers and rng.random() < 0.5 else rng.randrange(len(pieces) + 1)
        edits = (
            [rng.choice(_TOKENS)],
            [rng.choice(_TOKENS)],
            [],
            pieces[at : at + 1] * 2,
            rng.choices(pieces or [""]),
        )
        pieces[at : None if rng.random() < 0.1 else at + 1] = rng.choice(edits)
        text = "".join(pieces)
    return text


def _good_run(folder, rng):
    if rng.random() < 0.3:
        return shutil.copytree(Path(__file__).parent / "format-1/summary", folder)
    run = run_builder.make_run(
        folder, [1000, 5_000_000, 3000], status=[0, 0, 1], variant="a", probes="functions"
    )
    run_builder.add_writes(run, [5, 6], [1, 2])
    run_builder.declare_functions(run, ["f"])
    run_builder.add_window(run, [])
    lines = [
        run_builder.event_line(run_builder.BOOT_NS + at, name)
        for at, name in enumerate(["wcrt:f", "wcrt:f__return"])
    ]
    (run / "trace/000001.txt").write_text("\tffff f+0x1 (a)\n".join(lines))
    (run / "trace/000001.txt.gz").unlink()
    (run / "system/before").mkdir(parents=True)
    (run / "system/watch.csv").write_text(
        "uptime_s,temperature_mc,clock_khz,undervoltage\n2,50000,600000,0\n"
    )
    (run / "system/before/tasks").write_text("77 fifo 99 0-3 multipathd\n")
    (run / "system/before/sensors").write_text("/sys/class/thermal/thermal_zone0/temp:50000\n")
    return run


def survive(seed, folder):
    """True if the damaged input was read, False if it was refused."""
    rng = random.Random(seed)
    path = victim = folder / str(seed)
    if seed % 3:
        victim.write_text(rng.choice(FILES))
    else:
        victim = rng.choice(sorted(file for file in _good_run(path, rng).rglob("*") if file.is_file()))
    victim.write_text(damaged(rng, victim.read_text()))
    try:
        run = read(path, Hints(unit=rng.choice([None, "us", "s"])))
        figures = export.run_json(run)
        json.dumps([figures, export.analysis_json(Analysis([run], deadline_ns=10**6))], allow_nan=False)
        timeline(run.jobs)
    except WcrtError:
        return False
    if figures["max_us"] is not None and figures["p99_us"] is not None:
        assert figures["p99_us"] <= figures["max_us"]
    return True


if __name__ == "__main__":
    crashes = 0
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                survive(seed, Path(scratch))
            except KeyboardInterrupt:
                raise
            except BaseException:  # a panic in Polars is no Exception
                crashes += 1
                print(f"seed {seed}: {traceback.format_exc(-2)}")
    sys.exit(f"{crashes} crashes" if crashes else 0)
