"""`wcrt stats` and the report on long runs, in the recorder's own chunks. It needs 1.2 GB of disk."""

import compileall
import json
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import measuring
import numpy as np
import run_builder
from measuring import WCRT, Cost, cost_of

CHUNK_ROWS = 250_000
DAY_AT_1_KHZ = 86_400_000
QUANTILES = {"p50_us": 0.5, "p90_us": 0.9, "p99_us": 0.99, "p99_9_us": 0.999, "p99_99_us": 0.9999}
ROUNDS = 5


def durations(chunk: int, rows: int) -> np.ndarray:
    return run_builder.responses(np.random.default_rng(chunk), rows, stalls=20)


def chunk_sizes(samples: int) -> list[int]:
    return [min(CHUNK_ROWS, samples - first) for first in range(0, samples, CHUNK_ROWS)]


def long_run(path: Path, samples: int, like: Path | None = None) -> Path:
    """Whole chunks are borrowed from the run `like`, which saves minutes."""
    run_builder.make_run(path, [], variant="netio")
    folder = path / "samples/cycles"
    for number, rows in enumerate(chunk_sizes(samples), 1):
        name = f"{number:06}.csv.gz"
        if like:
            (folder / name).hardlink_to(like / "samples/cycles" / name)
            continue
        chunk = run_builder.cycle_rows(durations(number, rows), first_cycle=(number - 1) * CHUNK_ROWS)
        run_builder.write_chunks(folder, chunk, CHUNK_ROWS, number, compress=True)
    end_ns = run_builder.BOOT_NS + samples * run_builder.MS
    run_builder.edit_json(path / "end.json", end_ns=end_ns, tables={"cycles": {"rows": samples}})
    return path


def fastest(*commands: list[object]) -> list[Cost]:
    """In turn, so that noise falls on all alike."""
    rounds = [[cost_of(*command) for command in commands] for _ in range(ROUNDS)]
    return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)]


def wrong_figures(output: str, samples: int) -> int:
    raw = np.concatenate([durations(n, rows) for n, rows in enumerate(chunk_sizes(samples), 1)])
    quantiles = np.quantile(raw, [*QUANTILES.values(), 1], method="inverted_cdf", overwrite_input=True)
    expected = dict(zip([*QUANTILES, "max_us"], quantiles / 1000, strict=True), samples=samples)
    (figures,) = json.loads(output)
    return sum(figures[key] != value for key, value in expected.items())


def falling_behind(card: measuring.Scorecard, path: Path) -> None:
    """The hardest day for memory: each cycle takes longer than the last."""
    run_builder.make_run(path, [])
    for number, rows in enumerate(chunk_sizes(DAY_AT_1_KHZ)):
        first = number * CHUNK_ROWS
        chunk = run_builder.cycle_rows((first + np.arange(rows)) * 977, first_cycle=first)
        run_builder.write_chunks(path / "samples/cycles", chunk, CHUNK_ROWS, number + 1, compress=True)
    run_builder.edit_json(path / "end.json", tables={"cycles": {"rows": DAY_AT_1_KHZ}})
    cost = cost_of(WCRT, "stats", path, "--json")
    shutil.rmtree(path)
    (figures,) = json.loads(cost.output)
    truth = {key: (round(share * DAY_AT_1_KHZ) - 1) * 977 / 1000 for key, share in QUANTILES.items()}
    print(f"  86 million, all different: {cost}")
    card.at_most("stats on 86.4 million different values, peak memory", cost.peak_mb, 1000, " MB")
    card.at_most("  percentiles that are not exact", sum(figures[key] != truth[key] for key in truth), 0)


def report(card: measuring.Scorecard, work: Path, source: Path) -> None:
    """24 runs that share their rows, each with a worst sample of its own."""
    planted_us = []
    for number in range(24):
        run = long_run(work / f"study/{number}", 10_000_000 - CHUNK_ROWS, source)
        last = durations(1000 + number, CHUNK_ROWS)
        planted_us.append(700_001 + 1001 * number)
        last[1234] = planted_us[-1] * 1000
        rows = run_builder.cycle_rows(last, first_cycle=10_000_000 - CHUNK_ROWS)
        run_builder.write_chunks(run / "samples/cycles", rows, CHUNK_ROWS, 40, compress=True)
        labels = {"kernel": f"kernel {number % 2}", "variant": f"variant {number // 6}"}
        run_builder.edit_json(run / "study.json", **labels)
        run_builder.edit_json(run / "end.json", tables={"cycles": {"rows": 10_000_000}})
    cost = cost_of(WCRT, "compare", work / "study", "-o", work / "report.html")
    page = (work / "report.html").read_text()
    print(f"  the report took {cost}")
    card.at_most("report on 24 runs of 10 million samples", len(page.encode()) / 1e6, 10, " MB")
    card.at_most(
        "  runs whose worst sample is not in it", sum(f">{us:,}<" not in page for us in planted_us), 0
    )


def main(work: Path) -> int:
    card = measuring.Scorecard()
    # As after an ordinary install. Where PYTHONDONTWRITEBYTECODE is set, both sides would time the compiler.
    for package in ("wcrt", "polars", "numpy", "pydantic", "typer"):
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    falling_behind(card, work / "behind")
    day = long_run(work / "day", DAY_AT_1_KHZ)
    runs = [long_run(work / str(samples), samples, day) for samples in (1_000_000, 10_000_000, 8_750_000)]
    peer = [sys.executable, Path(__file__).with_name("polars_scan.py"), runs[1], *QUANTILES.values()]
    million, ten_million, scan = fastest(*([WCRT, "stats", run, "--json"] for run in runs[:2]), peer)
    print(f"  10 million: wcrt {ten_million}; Polars {scan}")
    card.at_most(
        "stats on 10 million samples against a Polars scan", ten_million.seconds / scan.seconds, 1.5, "×"
    )
    card.at_most(
        "stats on 10 million samples against 1 million", ten_million.seconds / million.seconds, 12, "×"
    )
    tenth, whole = (cost_of(WCRT, "stats", run, "--json") for run in (runs[2], day))
    print(f"  86 million: {whole}")
    card.at_most("stats on 86.4 million samples against 8.75 million", whole.seconds / tenth.seconds, 12, "×")
    card.at_most("stats on 86.4 million samples, peak memory", whole.peak_mb, 1000, " MB")
    report(card, work, day)
    # Last, because a child's peak memory starts from its parent's.
    card.at_most(
        "figures that differ from NumPy's on 86.4 million samples",
        wrong_figures(whole.output, DAY_AT_1_KHZ),
        0,
    )
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as folder:
        sys.exit(main(Path(folder)))
