"""Takes a list of runs through a target's boards, and brings each back as it ends."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.study.board import Board, Boot, Outcome
from wcrt.study.plan import Job
from wcrt.study.progress import Display, RunLine
from wcrt.study.store import Store
from wcrt.study.targets import Target

_RESTARTS_ALLOWED = 2


class Runner:
    def __init__(self, target: Target, store: Store, display: Display) -> None:
        self._target, self._store, self._display = target, store, display
        self._waiting: list[Job] = []
        self._under_way: dict[Board, tuple[str, str]] = {}
        self._lock = threading.Lock()
        self._failure: BaseException | None = None

    def run(self, jobs: Sequence[Job]) -> None:
        """Skips what is done. On a failure or Ctrl-C, the runs under way are ended and kept."""
        self._waiting = [job for job in jobs if not self._store.done(job).is_dir()]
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
                self._display.say("Saving what was measured. Run the same command again to resume.")
                self._abort(interrupt)
                _wait(ended)
        if self._failure:
            raise self._failure

    def _abort(self, failure: BaseException) -> None:
        with self._lock:
            self._failure = self._failure or failure
            under_way = dict(self._under_way)
        self._target.give_up()
        for board, (script, name) in under_way.items():
            with suppress(WcrtError):
                board.stop(script, name)

    def _drive(self, first: Boot, ended: threading.Event) -> None:
        try:
            with self._target.open(first) as board:
                for script in {job.script for job in list(self._waiting)}:
                    board.check_script(script)
                while job := self._next(board):
                    with self._display.running(job) as line:
                        self._measure(board, job, line)
        except BaseException as error:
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
            name = self._store.name_on_board(job)
            # An earlier study may have started this run, and died while the board went on.
            outcome, why = self._follow(board, job, name, line)
            inherited = outcome is not Outcome.ABSENT
            if self._failure and not inherited:
                return
            if not inherited:
                self._start(board, job, name)
                outcome, why = self._follow(board, job, name, line, ours=True)
            self._bring_back(board, job, name, outcome)
            if outcome is Outcome.DONE:
                self._display.finished(job, line.summary)
                return
            if outcome is Outcome.FAILED and not inherited:
                raise WcrtError(f"{job.label}: {why}")
            if outcome is not Outcome.FAILED:
                board.forget_boot()
                restarts += 1
                self._note_restart(job, restarts)

    def _note_restart(self, job: Job, restarts: int) -> None:
        if restarts > _RESTARTS_ALLOWED:
            raise WcrtError(
                f"{job.label}: the board restarted {restarts} times during this run (check its power "
                "and its serial console, or take this kernel or load out of the study, and resume)"
            )
        self._display.say(
            f"Warning: {job.label} #{job.repeat} died, as when a board restarts. Running it again."
        )

    def _start(self, board: Board, job: Job, name: str) -> None:
        board.boot(job.boot)
        folder = f"/tmp/wcrt-copied-{self._store.token}"
        for file in job.copies:
            board.push(Path(file), folder)
        board.start(job.script, name, [flag.replace("{copied}", folder) for flag in job.flags])

    def _follow(
        self, board: Board, job: Job, name: str, line: RunLine, *, ours: bool = False
    ) -> tuple[Outcome, str]:
        with self._lock:
            self._under_way[board] = (job.script, name)
        try:
            if ours and self._failure:  # it came while this run was being started
                board.stop(job.script, name)
            return board.follow(job.script, name, line)
        finally:
            with self._lock:
                del self._under_way[board]

    def _bring_back(self, board: Board, job: Job, name: str, outcome: Outcome) -> None:
        if outcome is not Outcome.ABSENT:
            incoming = self._store.incoming(job)
            board.fetch(job.script, name, incoming)
            self._store.accept(job, incoming, complete=outcome is Outcome.DONE)


def _wait(events: Sequence[threading.Event]) -> None:
    for event in events:
        event.wait()
