"""Builds the programs in subjects/, which stand in for a user's, and judges estimates of them."""

import subprocess
from pathlib import Path

import numpy as np
import polars as pl

from wcrt.readers import read

SUBJECTS = Path(__file__).parent / "subjects"
FLAGS = ["-O2", "-Wall", "-Wextra", "-Werror", "-pthread"]


def build(compiler, source, output, *flags):
    subprocess.run([compiler, *FLAGS, SUBJECTS / source, "-o", output, *flags], check=True)
    return output


def own_cycles(output):
    """What loop.cpp printed about itself."""
    rows = [list(map(int, line.split()[1:])) for line in output.splitlines() if line.startswith("cycle ")]
    return pl.DataFrame(rows, schema=["thread", "release", "start", "end"], orient="row").sort(
        "thread", "start"
    )


def estimated_cycles(run):
    rows = read(run).jobs.rows("start_ns", "duration_ns", "thread", "status", "wake_ns")
    return rows.filter(pl.col("status") == 0).sort("thread", "start_ns")


def estimate_errors_ns(run, output):
    """For each cycle, the estimated response time less the one that the program measured."""
    own, estimated = own_cycles(output), estimated_cycles(run)
    assert estimated["thread"].to_list() == own["thread"].to_list()
    return np.array(estimated["duration_ns"] - (own["end"] - own["release"]))
