"""A study's folder. A run is in it whole or not at all, which is all that resuming needs."""

import fcntl
import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.model.records import StudyRecord
from wcrt.readers.files import read_json, validated
from wcrt.report.files import write_atomically
from wcrt.study.plan import Job


@dataclass(frozen=True)
class Store:
    folder: Path
    record: StudyRecord
    """What is the same for every run."""
    token: str
    """Tells this folder's runs from another study's on the same board."""

    def done(self, job: Job) -> Path:
        return self.folder / "runs" / job.name

    def _cut_short(self, job: Job, attempt: int) -> Path:
        return self.folder / "runs" / f"{job.name}-cut-{attempt}"

    def _spent(self, job: Job, attempt: int) -> Path:
        """Marks an attempt that left nothing to keep."""
        return self.folder / ".attempts" / f"{job.name}-{attempt}"

    def attempt(self, job: Job) -> int:
        return next(
            n for n in count(1) if not self._cut_short(job, n).exists() and not self._spent(job, n).exists()
        )

    def name_on_board(self, job: Job) -> str:
        return f"study-{self.token}-{job.name}-{self.attempt(job)}"

    def runs(self, job: Job) -> list[Path]:
        """Attempts that were cut short count too: the stall that ended one may be the worst of all."""
        attempts = [self._cut_short(job, n) for n in range(1, self.attempt(job))]
        return [path for path in (*attempts, self.done(job)) if path.is_dir()]

    def restate_deadline(self, path: Path) -> None:
        """A run that an earlier start of the study made is judged by the deadline that it has now."""
        stored = validated(path / "study.json", StudyRecord, read_json(path / "study.json"))
        if stored.deadline_ns != self.record.deadline_ns:
            _save_record(path, stored, {"deadline_ns": self.record.deadline_ns})

    def incoming(self, job: Job) -> Path:
        path = self.folder / "runs" / f".incoming-{job.name}"
        shutil.rmtree(path, ignore_errors=True)
        return path

    def accept(self, job: Job, incoming: Path, *, complete: bool) -> None:
        if not (incoming / "run.json").is_file():
            shutil.rmtree(incoming)
            write_atomically(self._spent(job, self.attempt(job)), b"")
            return
        own: dict[str, object] = {
            "kernel": job.boot.kernel,
            "tuning": job.tuning,
            "variant": job.variant,
            "settings": job.settings,
            "repeat": job.repeat,
        }
        own |= zip(("subject", "stage", "remedy"), job.trial or (), strict=False)
        _save_record(incoming, self.record, own)
        incoming.rename(self.done(job) if complete else self._cut_short(job, self.attempt(job)))


def _save_record(run: Path, record: StudyRecord, changes: dict[str, object]) -> None:
    write_atomically(run / "study.json", record.model_copy(update=changes).model_dump_json(indent=2).encode())


@contextmanager
def open_store(folder: Path, record: StudyRecord) -> Iterator[Store]:
    try:
        (folder / "runs").mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("w")
    except OSError as error:
        raise WcrtError(f"cannot write in {folder}: {error.strerror} (choose another -o)") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WcrtError(
                f"another study is writing to {folder} (wait for it, or choose another -o)"
            ) from None
        yield Store(folder, record, _token(folder, record.target))


def _token(folder: Path, target: str) -> str:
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
