"""The page of 400 runs, against release 0.1.0. It also takes copies of any format 1 run named."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import measuring
import numpy as np
import run_builder

RELEASED, RUNS = "66d7f85", 400
_HEAVY = ("altair", "polars", "numpy", "pydantic", "typer", "narwhals", "jinja2", "rich")
COMPARE = ["-c", "from wcrt.cli import main; main()", "compare"]


def study(folder: Path, repeats: int, like: Path | None) -> Path:
    for number in range(RUNS):
        run, (setup, repeat) = folder / str(number), divmod(number, repeats)
        labels = {"kernel": ("stock", "rt")[setup % 2], "variant": f"v{setup // 2}", "repeat": repeat + 1}
        if like:
            shutil.copytree(like, run)
            run_builder.edit_json(
                run / "run.json", pid=json.loads((run / "run.json").read_text())["pid"] + number
            )
            run_builder.edit_json(run / "study.json", **labels)
        else:
            run_builder.make_run(run, run_builder.responses(np.random.default_rng(number), 2000), **labels)
    return folder


def main(work: Path, traced: list[Path]) -> int:
    top = Path(__file__).parents[2]
    subprocess.run(f"git archive {RELEASED} analysis/wcrt | tar x -C {work}", shell=True, cwd=top, check=True)
    # As after an ordinary install, so that neither side times the compiler.
    for folder in (work, top / "analysis", *(Path(find_spec(name).origin).parent for name in _HEAVY)):
        compileall.compile_dir(folder, quiet=1)
    card = measuring.Scorecard()
    for number, (repeats, like) in enumerate([(5, None), (25, None), *((5, run) for run in traced)]):
        runs, seconds = study(work / str(number), repeats, like), []
        for source in (top, work):
            os.environ["PYTHONPATH"] = str(source / "analysis")
            page = work / f"{number}-{len(seconds)}.html"
            seconds.append(measuring.cost_of(sys.executable, *COMPARE, runs, "-o", page).cpu_seconds)
        what = f"{RUNS // repeats} setups{', traced' * bool(like)}: {seconds[0]:.1f} s for {seconds[1]:.1f} s"
        card.at_most(what, seconds[0] / seconds[1], 1 / 3, "×")
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as folder:
        sys.exit(main(Path(folder), [Path(one) for one in sys.argv[1:]]))
