"""What a study shows: its plan, then each run as it goes."""

import os
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from wcrt.model.units import SECOND, counted, format_duration, printable
from wcrt.study.plan import Job, reboots

_PROGRESS = re.compile(r"progress: (\d+)(?:/(\d+))?, worst (\S+)")
_WORST = re.compile(r"Worst [^:]*: \S+ in \d+ samples")

# Rough costs, for the estimate alone.
_REBOOT_NS = 40 * SECOND
_AROUND_A_RUN_NS = 10 * SECOND
_EMULATED_RUN_NS = 15 * SECOND


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A study goes on when nobody reads its progress any more."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class Display:
    def __init__(self) -> None:
        self._console = _Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._began = time.monotonic()
        self._total = self._finished = 0
        self._time_is = ""

    def say(self, text: str) -> None:
        with suppress(OSError):  # after a hang-up there is no terminal, but still a run to save
            self._console.print(printable(text))

    def expect(self, runs: int, *, emulated: bool) -> None:
        self._total += runs
        self._time_is = " (emulated time)" if emulated else ""

    def show_plan(
        self, jobs: Sequence[Job], waiting: Sequence[Job], *, emulated: bool, boards: int, switches: bool
    ) -> None:
        self.expect(len(waiting), emulated=emulated)
        repeats = Counter(job.title for job in jobs)
        for label, job in {job.title: job for job in jobs}.items():
            length = f" of {format_duration(job.length_ns)}" if job.length_ns else ""
            self.say(f"  {label}: {counted(repeats[label], 'run')}{length}, load {job.options['load']}")
        done = f", {len(jobs) - len(waiting)} of them done" if len(waiting) < len(jobs) else ""
        estimate = (
            _estimate(waiting, emulated, boards, switches) if waiting else "Nothing is left to measure."
        )
        self.say(f"{counted(len(jobs), 'run')}{done}. {estimate}")

    @contextmanager
    def live(self) -> Iterator[None]:
        with self._bars:
            yield

    @contextmanager
    def running(self, job: Job) -> Iterator["RunLine"]:
        task = self._bars.add_task(printable(f"{job.title} #{job.repeat}"), total=None, note="setting up")
        try:
            yield RunLine(self, self._bars, task)
        finally:
            self._bars.remove_task(task)

    def finished(self, job: Job, summary: str) -> None:
        self._finished += 1
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        place = f"[{self._finished}/{self._total} {minutes}:{seconds:02}]"
        self.say(f"{place} {job.title} #{job.repeat}: {summary}{self._time_is}")


class RunLine:
    """Takes a probe script's output, a line at a time."""

    def __init__(self, display: Display, bars: Progress, task: TaskID) -> None:
        self._display, self._bars, self._task = display, bars, task
        self.summary = "done"

    def __call__(self, line: str) -> None:
        if match := _PROGRESS.match(line):
            total = int(match[2]) if match[2] else None
            self._bars.update(
                self._task, completed=int(match[1]), total=total, note=printable(f"worst {match[3]}")
            )
        elif _WORST.fullmatch(line):
            self.summary = line[0].lower() + line[1:]
            self._bars.update(self._task, note="saving")
        elif line.startswith("Warning:"):
            self._display.say(line)


def _estimate(jobs: Sequence[Job], emulated: bool, boards: int, switches: bool) -> str:
    if emulated:
        total_ns = len(jobs) * _EMULATED_RUN_NS / min(boards, len(jobs))
        return f"Roughly {format_duration(total_ns)}: it depends on the load and on this computer."
    boots = reboots(jobs) if switches else 0
    total_ns = sum((job.length_ns or 0) + _AROUND_A_RUN_NS for job in jobs) + boots * _REBOOT_NS
    bound = "About" if all(job.length_ns for job in jobs) else "At least"
    return f"{bound} {format_duration(total_ns)}, with {counted(boots, 'reboot')}."
