"""`wcrt stats` on another tool's long CSV file, and on files past a limit. It needs 1 GB of disk."""

import compileall
import gzip
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import measuring
from measuring import WCRT, cost_of

ROWS = 10_000_000
ROUNDS = 5
# In a process of its own, because a child's peak memory starts from its parent's.
WRITE_CSV = f"""import sys, numpy as np, polars as pl
cycle = np.arange({ROWS})
latency = (50 * np.random.default_rng(0).lognormal(0, 0.6, {ROWS})).round(3)
pl.DataFrame(dict(cycle=cycle, timestamp_s=cycle / 1000, latency_us=latency)).write_csv(sys.argv[1])"""
PEER = """import sys, polars as pl
us = pl.col("latency_us")
figures = [us.quantile(q, "higher").alias(str(q)) for q in (0.5, 0.9, 0.99, 0.999, 0.9999)]
print(pl.read_csv(sys.argv[1]).select(us.max(), pl.len(), *figures).row(0))"""
FILLERS = {
    "one number, repeated": b"12\n",
    "rows that pack less well": b"".join(b"%d\n" % (number * 7919 % 997) for number in range(997)),
    "long rows": b"12," + b"x" * 4000 + b"\n",
    "one endless line": b"1",
}


def long_csv(card: measuring.Scorecard, path: Path) -> None:
    cost_of(sys.executable, "-c", WRITE_CSV, path)
    commands = ([WCRT, "stats", path, "--json"], [sys.executable, "-c", PEER, path])
    rounds = [[cost_of(*command) for command in commands] for _ in range(ROUNDS)]
    ours, peer = (min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True))
    print(f"  wcrt {ours}; Polars {peer}")
    card.at_most("stats on a CSV file of 10 million rows against Polars", ours.seconds / peer.seconds, 2, "×")


def refusal(card: measuring.Scorecard, path: Path, name: str) -> None:
    piece = gzip.compress(FILLERS[name] * ((16 << 20) // len(FILLERS[name])))
    path.write_bytes(gzip.compress(b"latency_us\n") + piece * 128)
    ours, peer = cost_of(WCRT, "stats", path, expected=2), cost_of("sh", "-c", 'zcat "$0" | wc -l', path)
    card.at_most(f"refusing 2 GB of {name}", ours.seconds, 2 + 2 * peer.seconds, " s")
    card.at_most("  its peak memory", ours.peak_mb, 300, " MB")


def main(work: Path) -> int:
    card = measuring.Scorecard()
    for package in ("wcrt", "polars", "numpy", "pydantic", "typer", "charset_normalizer"):
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    for name in FILLERS:
        refusal(card, work / "endless.gz", name)
    long_csv(card, work / "long.csv")
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as folder:
        sys.exit(main(Path(folder)))
