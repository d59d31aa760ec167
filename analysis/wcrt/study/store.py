"""A study's folder. A run is in it whole or not at all, and states what it was asked to be."""

import fcntl
import json
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.model.records import Record, StudyRecord
from wcrt.model.run import TaskRun
from wcrt.readers import read_tasks, run_folders
from wcrt.readers.files import read_json, validated
from wcrt.report.files import write_atomically
from wcrt.study.plan import Job
from wcrt.targets.lease import LOCK


class Attempt(Record):
    """Noted before a run starts, so that a study which is killed finds it again, and never an older one."""

    name: str = ""
    """On the board. Empty between attempts."""
    lost: int = 0
    """How many died with the board and left nothing."""


class Store:
    def __init__(self, folder: Path, record: StudyRecord, cpus: int | None, token: str = "") -> None:
        """`record` is what is the same for every run, and `cpus` the board's if the study chooses that."""
        self.folder, self.record, self.token = folder, record, token
        self._runs = folder / "runs"
        stored = (read_tasks(path)[0] for path in run_folders(self._runs)) if self._runs.is_dir() else ()
        self._stored = [run for run in stored if run.study]
        self._unclaimed = [run for run in self._stored if cpus in (None, run.manifest.host.cpus)]
        self._claimed: dict[str, list[TaskRun]] = {}

    def claim(self, jobs: Sequence[Job]) -> None:
        """Gives each job the runs that were made as it asks. Its label decides only among equals."""
        for by_label in (True, False):
            for job in jobs:
                alike = [run for run in self._unclaimed if job.asks_for(run)]
                variant = job.variant if by_label or not alike else alike[0].study and alike[0].study.variant
                if not self._claimed.get(job.name):
                    own = self._claimed[job.name] = [
                        run for run in alike if run.study and run.study.variant == variant
                    ]
                    self._unclaimed = [run for run in self._unclaimed if run not in own]

    def is_done(self, job: Job) -> bool:
        return any(run.probe and run.probe.outcome == "done" for run in self._claimed[job.name])

    def paths(self, job: Job) -> list[Path]:
        """Attempts that were cut short count too: the stall that ended one may be the worst of all."""
        return [run.path for run in self._claimed[job.name]]

    def restate(self, jobs: Sequence[Job], *, trials_may_follow: bool) -> None:
        """Makes the folder agree with the study as it is now: its labels, its deadline, and what it has."""
        owners = {run: job for job in jobs for run in self._claimed[job.name]}
        labels = {job.label for job in jobs}
        for job in filter(self.is_done, jobs):
            self._note(job).unlink(missing_ok=True)
        for run in self._stored:
            was = validated(run.path / "study.json", StudyRecord, read_json(run.path / "study.json"))
            now: dict[str, object] = self.record.model_dump(
                include={"study", "deadline_ns", "unlike_variants"}
            )
            if run in owners:
                now |= owners[run].labels | {"retired": False}
            elif not (trials_may_follow and was.subject in labels):
                now = {"retired": True}
            if was.model_copy(update=now) != was:
                _save(run.path / "study.json", was.model_copy(update=now))

    def attempt(self, job: Job) -> Attempt:
        path = self._note(job)
        noted = validated(path, Attempt, read_json(path)) if path.exists() else Attempt()
        is_fetched = any(run.probe and noted.name in run.probe.command for run in self._stored)
        return Attempt() if noted.name and is_fetched else noted

    def begin_attempt(self, job: Job) -> str:
        name = f"study-{job.name}-{secrets.token_hex(3)}"
        _save(self._note(job), Attempt(name=name, lost=self.attempt(job).lost))
        return name

    def end_attempt(self, job: Job, *, lost: bool = False) -> None:
        if lost_so_far := self.attempt(job).lost + lost:
            _save(self._note(job), Attempt(lost=lost_so_far))
        else:
            self._note(job).unlink(missing_ok=True)

    def incoming(self, job: Job) -> Path:
        path = self._runs / f".incoming-{job.name}"
        shutil.rmtree(path, ignore_errors=True)
        return path

    def accept(self, job: Job, incoming: Path, *, complete: bool, as_asked: bool) -> None:
        """One that was not made as asked is kept, but under no label of the study's."""
        attempt = self.attempt(job)
        own = job.labels | {"order": job.order, "settings": job.settings, "lost_attempts": attempt.lost}
        _save(incoming / "study.json", self.record.model_copy(update=own if as_asked else {"retired": True}))
        kind = "" if complete and as_asked else "-cut" if as_asked else "-other-kernel"
        names = (self._runs / (f"{job.name}{kind}-{n}" if kind or n > 1 else job.name) for n in count(1))
        run = read_tasks(incoming.rename(next(path for path in names if not path.exists())))[0]
        self._note(job).unlink(missing_ok=True)
        self._stored.append(run)
        self._claimed[job.name] += [run] * as_asked

    def _note(self, job: Job) -> Path:
        return self._runs / f".attempt-{job.name}.json"


def _save(path: Path, record: Record) -> None:
    write_atomically(path, record.model_dump_json(indent=2).encode())


@contextmanager
def open_store(folder: Path, record: StudyRecord, cpus: int | None) -> Iterator[Store]:
    try:
        (folder / "runs").mkdir(parents=True, exist_ok=True)
        lock = (folder / LOCK).open("w")
    except OSError as error:
        raise WcrtError(f"cannot write in {folder}: {error.strerror} (choose another -o)") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WcrtError(
                f"another study is writing to {folder} (wait for it, or choose another -o)"
            ) from None
        yield Store(folder, record, cpus, _token(folder, record.target))


def _token(folder: Path, target: str) -> str:
    """It names this study's folder for copies on the board."""
    path = folder / ".study.json"
    if not path.exists() or (not any((folder / "runs").glob("[!.]*")) and _saved(path)["target"] != target):
        write_atomically(path, json.dumps({"target": target, "token": secrets.token_hex(3)}).encode())
    saved = _saved(path)
    if saved["target"] != target:
        raise WcrtError(
            f"{folder} holds runs from {saved['target']}, and runs from different hardware are never pooled "
            "(choose another -o)"
        )
    return saved["token"]


def _saved(path: Path) -> dict[str, str]:
    try:
        saved = json.loads(path.read_text())
        return {key: str(saved[key]) for key in ("target", "token")}
    except (ValueError, KeyError, TypeError):
        raise WcrtError(f"{path}: is damaged (remove it; finished runs are kept)") from None
