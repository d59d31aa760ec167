"""Takes a list of runs through a target's boards, and brings each back as it ends."""

import re
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from wcrt.model.boot import Boot
from wcrt.model.errors import WcrtError
from wcrt.readers import read_tasks
from wcrt.study.plan import Job
from wcrt.study.progress import Display, RunLine
from wcrt.study.store import Store
from wcrt.targets import cooling
from wcrt.targets.board import Board, BootError, Outcome
from wcrt.targets.target import Target

_RESTARTS_ALLOWED = 2
_LINGERS = re.compile(r"Waiting for (.*) to end, for (\d+) s")
_LONGEST_SHUTDOWN_S = 30


class _RunFailedError(WcrtError):
    """The board can go on with other runs."""


class Runner:
    def __init__(
        self,
        target: Target,
        store: Store,
        display: Display,
        on_failure: Callable[[Job, str], None] | None = None,
    ) -> None:
        """Without `on_failure`, a run that fails ends them all."""
        self._on_failure = on_failure
        self._target, self._store, self._display = target, store, display
        self._waiting: list[Job] = []
        self._boards: list[Board] = []
        self._under_way: dict[Board, tuple[str, str]] = {}
        self._lingering = False
        self._lock = threading.Lock()
        self._failure: BaseException | None = None

    def run(self, jobs: Sequence[Job]) -> None:
        """Skips what is done. On a failure or Ctrl-C, the runs under way are ended and kept."""
        self._waiting = [job for job in jobs if not self._store.is_done(job)]
        boots = list(dict.fromkeys(job.boot for job in self._waiting))
        count = min(self._target.boards, len(self._waiting))
        ended = [threading.Event() for _ in range(count)]
        with self._display.live():
            for index, event in enumerate(ended):
                threading.Thread(
                    target=self._drive, args=(boots[index % len(boots)], event), daemon=True
                ).start()
            try:
                _wait(ended)
            except KeyboardInterrupt as interrupt:
                self._display.say(
                    "Stopping. Waiting for the board to save what was measured and to send it; "
                    "Ctrl-C again leaves it there. The same command resumes."
                )
                self._abort(interrupt)
                self._wait_or_insist(ended)
        if self._failure:
            raise self._failure

    def _wait_or_insist(self, ended: Sequence[threading.Event]) -> None:
        try:
            _wait(ended)
        except KeyboardInterrupt:
            for stopper in self._stop_all() if self._lingering else ():
                stopper.join(timeout=3)
            raise

    def _abort(self, failure: BaseException) -> None:
        """Only the first failure stops the runs, since a second stop would kill a program that lingers."""
        with self._lock:
            if self._failure:
                return
            self._failure = failure
            for board in self._boards:
                board.given_up = True
            self._stop_all()

    def _stop_all(self) -> list[threading.Thread]:
        def stop(board: Board, script: str, name: str) -> None:
            with suppress(WcrtError):
                board.stop(script, name)

        runs = [(board, *run) for board, run in list(self._under_way.items())]
        stoppers = [threading.Thread(target=stop, args=run, daemon=True) for run in runs]
        for stopper in stoppers:
            stopper.start()
        return stoppers

    def _drive(self, first: Boot, ended: threading.Event) -> None:
        try:
            with self._target.open(first) as board:
                self._boards.append(board)
                while job := self._next(board):
                    with self._display.running(job) as line:
                        try:
                            self._measure(board, job, line)
                        except (_RunFailedError, BootError) as error:
                            if self._failure or not self._on_failure:
                                raise
                            self._on_failure(job, str(error).removeprefix(f"{job.label}: "))
        except BaseException as error:
            if self._failure and self._lingering:
                self._display.say(f"Warning: {error}")
            self._abort(error)
        finally:
            ended.set()

    def _next(self, board: Board) -> Job | None:
        """A real board keeps to the plan's order. Emulated ones do not drift, so each keeps to its kernel."""
        with self._lock:
            if self._failure or not self._waiting:
                return None
            same_boot = [
                job for job in self._waiting if self._target.is_emulated and job.boot == board.booted
            ]
            job = (same_boot or self._waiting)[0]
            self._waiting.remove(job)
            return job

    def _measure(self, board: Board, job: Job, line: RunLine) -> None:
        restarts = 0
        while not self._failure:
            # An earlier study may have started this run, and died while the board went on.
            name = self._store.attempt(job).name
            outcome, why = self._follow(board, job, name, line) if name else (Outcome.ABSENT, "")
            if not (inherited := outcome is not Outcome.ABSENT):
                board.boot(job.boot)
                if self._target.can_overheat:
                    cooling.wait(board, self._display.say)
                path = board.install(job.script, self._copies)
                if self._failure:
                    return
                name = self._store.begin_attempt(job)
                board.start(path, name, [flag.replace("{copied}", self._copies) for flag in job.flags])
                outcome, why = self._follow(board, job, name, line, ours=True)
            if not self._bring_back(board, job, name, outcome):
                outcome = Outcome.DIED
            if outcome is Outcome.DONE:
                self._display.finished(job, line.summary)
                return
            if outcome is Outcome.FAILED and not inherited:
                raise _RunFailedError(f"{job.label}: {why}")
            if outcome is not Outcome.FAILED:
                board.forget_boot()
                restarts += 1
                self._note_restart(job, restarts)

    def _note_restart(self, job: Job, restarts: int) -> None:
        if restarts > _RESTARTS_ALLOWED:
            raise _RunFailedError(
                f"{job.label}: the board restarted {restarts} times during this run (check its power "
                "and its serial console, or take this kernel or load out of the study, and resume)"
            )
        self._display.say(
            f"Warning: {job.label} #{job.repeat} died, as when a board restarts. Running it again."
        )

    @property
    def _copies(self) -> str:
        return f"/tmp/wcrt-copied-{self._store.token}"

    def _follow(
        self, board: Board, job: Job, name: str, line: RunLine, *, ours: bool = False
    ) -> tuple[Outcome, str]:
        def on_line(text: str) -> None:
            line(text)
            if lingers := _LINGERS.match(text):
                self._note_lingering(board, job, text, lingers[1], int(lingers[2]))

        with self._lock:
            self._under_way[board] = (job.script.name, name)
            if ours and self._failure:  # it came while this run was being started
                threading.Thread(target=board.stop, args=(job.script.name, name), daemon=True).start()
        try:
            return board.follow(job.script.name, name, on_line)
        finally:
            with self._lock:
                del self._under_way[board]

    def _note_lingering(self, board: Board, job: Job, text: str, program: str, seconds: int) -> None:
        """A reboot or the next run would cut its shutdown short, so the study goes no further."""
        self._lingering = True
        self._display.say(text)
        if seconds >= _LONGEST_SHUTDOWN_S and "kill-after" not in job.options and board.is_busy():
            raise WcrtError(
                f"{job.label}: {program} has not ended {seconds} s after SIGTERM, and is left running "
                "(end it on the board and resume; or set kill-after among the workload's options)"
            )

    def _bring_back(self, board: Board, job: Job, name: str, outcome: Outcome) -> bool:
        """Returns whether the board ran as the job asked, by the run's own account."""
        incoming = self._store.incoming(job)
        if outcome is not Outcome.ABSENT:
            board.fetch(job.script.name, name, incoming)
        if not (incoming / "run.json").is_file():
            shutil.rmtree(incoming, ignore_errors=True)
            self._store.end_attempt(job, lost=outcome is not Outcome.FAILED)
            return True
        run = read_tasks(incoming)[0]
        stated = run.conditions["kernel name"] if board.switches else run.manifest.host.release
        cmdline = run.conditions["kernel command line"]
        as_asked = stated in ("", job.boot.kernel) and not (cmdline and job.boot.lacking_in(cmdline))
        self._store.accept(job, incoming, complete=outcome is Outcome.DONE, as_asked=as_asked)
        if not as_asked:
            self._display.say(
                f"Warning: {job.label} #{job.repeat} ran on another boot, of {stated}. It is set aside."
            )
        return as_asked


def _wait(events: Sequence[threading.Event]) -> None:
    for event in events:
        event.wait()
