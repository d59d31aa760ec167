"""A run and its tasks, as a user's script sees them."""

import warnings
from collections.abc import Sequence
from typing import Any

import polars as pl

from wcrt.api.notebook import Shown
from wcrt.model import run as model
from wcrt.model.errors import WcrtError
from wcrt.model.table import Table
from wcrt.report import export
from wcrt.stats import functions
from wcrt.stats.analysis import Analysis


class Task(Shown):
    def __init__(self, run: model.TaskRun) -> None:
        self._run = run
        self.name = run.task
        self.period_ns = run.jobs.period_ns
        self.deadline_ns = run.deadline_ns

    def samples(self) -> pl.DataFrame:
        """A row for each job: `start_ns`, `duration_ns` and the table's other columns."""
        return _every_row(self._run, self._run.jobs)

    def table(self, name: str) -> pl.DataFrame:
        """The same for another table of the run, such as `writes`."""
        if name not in self._run.tables:
            raise WcrtError(f"{self._run.path}: has no table {name!r}, but {', '.join(self._run.tables)}")
        return _every_row(self._run, self._run.tables[name])

    def calls(self, function: str | None = None) -> pl.DataFrame:
        """A row for each call of a probed function: `function`, `tid`, `start_ns` and `duration_ns`."""
        probed = [one.name for one in self._run.probe.functions if one.return_] if self._run.probe else []
        if not probed or function not in (None, *probed):
            raise WcrtError(f"{self._run.path}: has probes on {', '.join(probed) or 'no function'}")
        if damaged := functions.damaged_windows(self._run):
            raise WcrtError(damaged[0])
        calls = functions.calls(self._run).drop("nested")
        return calls if function is None else calls.filter(function=function)

    def stats(self) -> dict[str, Any]:
        """What `wcrt stats --json` prints for it."""
        return export.run_json(self._run)

    def _analysis(self) -> Analysis:
        return Analysis([self._run])

    def __repr__(self) -> str:
        return f"<wcrt task {self.name!r} of {self._run.path}>"


class Run(Shown):
    def __init__(self, tasks: Sequence[model.TaskRun]) -> None:
        self.path, self.emulated = tasks[0].path, tasks[0].emulated
        self.tasks = {run.task: Task(run) for run in tasks}

    def _analysis(self) -> Analysis:
        return Analysis([task._run for task in self.tasks.values()])

    def __repr__(self) -> str:
        return f"<wcrt run {self.path}: {', '.join(self.tasks)}>"


def _every_row(run: model.TaskRun, table: Table) -> pl.DataFrame:
    """A frame that silently lacked rows could lack the worst."""
    if not table.has_every_row:
        raise WcrtError(f"{run.path}: keeps only a summary of {table.name}: see stats()")
    if lost := table.distribution.lost:
        warnings.warn(f"{run.path}: {lost:,} rows of {table.name} were counted but not kept", stacklevel=3)
    return table.rows()
