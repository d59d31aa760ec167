"""A run's counts.json: what perf stat counted."""

from collections.abc import Sequence

from wcrt.model.records import Count, Record
from wcrt.model.run import TaskRun
from wcrt.readers.files import read_json, validated

SWITCHES, FUTEX_CALLS = "context-switches", "syscalls:sys_enter_futex"


class _Counts(Record):
    events: dict[str, Count]


def counted_per_row(runs: Sequence[TaskRun], event: str) -> float | None:
    """The event's count for each row of the headline. None unless every run counted it."""
    counts = [_counts(run).get(event) for run in runs]
    rows = sum(run.jobs.distribution.samples or 0 for run in runs)
    return None if None in counts or not rows else sum(count or 0 for count in counts) / rows


def _counts(run: TaskRun) -> dict[str, int]:
    path = run.path / "counts.json"
    if not path.is_file() or not path.stat().st_size:
        return {}
    return validated(path, _Counts, read_json(path)).events
