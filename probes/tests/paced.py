"""What a program printed of its own jobs, against what watch.sh found."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from wcrt.readers import read_tasks

TIMERS = ["absolute", "wall", "relative", "skipping", "timerfd", "epoll", "signal"]
EVENTS = ["condition", "semaphore", "pipe", "poll", "socket", "packet", "serial", "ioctl"]


def own_jobs(output):
    rows = [line.split()[1:] for line in output.splitlines() if line.startswith("job ")]
    jobs = pl.DataFrame(rows, schema=["kind", "release", "end"], orient="row")
    jobs = jobs.cast({"release": pl.Int64, "end": pl.Int64})
    return {kind: rows for (kind,), rows in jobs.partition_by("kind", as_dict=True).items()}


def tasks_of(run):
    return {one.task: one for one in read_tasks(run)}


def off_the_kernels_period(task, own, slack_us):
    """Under SCHED_DEADLINE: the share of jobs that are not whole periods apart, or end at another time."""
    rows, period_ns = task.jobs.rows().sort("start_ns"), 2_000_000
    drift_ns = (np.diff(rows["start_ns"]) + period_ns // 2) % period_ns - period_ns // 2
    ends_ns = (rows["start_ns"] + rows["duration_ns"]).to_numpy()
    late_ns = [abs(ends_ns - end_ns).min() for end_ns in own["end"][:-1]]
    return np.mean(abs(np.array([*drift_ns, *late_ns])) > slack_us * 1000)


@dataclass
class Agreement:
    errors_us: np.ndarray
    """Found less own, for each job that neither waited in a queue nor had one behind it."""
    uncovered: int
    """Own jobs that no row spans, but for a last one, which never comes back to its wait."""
    own_worst_us: float
    worst_us: float
    floor_us: float


def agreement(task, own, slack_us):
    rows = task.jobs.rows().with_columns(stop=pl.col("start_ns") + pl.col("duration_ns")).sort("stop")
    own = own.with_columns(
        took=pl.col("end") - pl.col("release"),
        is_alone=(pl.col("release") > pl.col("end").shift(fill_value=0))
        & (pl.col("end") < pl.col("release").shift(-1)),
    )
    own = own.head(-1).join_asof(rows, left_on="end", right_on="stop", strategy="forward")
    alone = own.filter("is_alone")
    covered = own.filter(pl.col("start_ns") <= pl.col("release") + slack_us * 1000)
    return Agreement(
        ((alone["duration_ns"] - alone["took"]) / 1000).to_numpy(),
        own.height - covered.height,
        own["took"].max() / 1000,
        rows["duration_ns"].max() / 1000,
        rows["floor_ns"].max() / 1000,
    )
