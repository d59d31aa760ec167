"""Unpacking what a board sends. It is never trusted to stay inside its folder."""

import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath
from typing import IO

from wcrt.model.errors import WcrtError

ARCHIVE_LIMIT = 64 << 30
"""A week at 1 kHz takes a tenth of it."""
FILE_LIMIT = 100_000
_KEPT_FREE = 64 << 20


def receive(source: IO[bytes], archive: IO[bytes], folder: Path) -> None:
    """Copies until the end or a limit. Unpacking takes as much room again."""
    room = (shutil.disk_usage(folder).free - _KEPT_FREE) // 2
    size = 0
    while block := source.read(1 << 20):
        size += len(block)
        if size > ARCHIVE_LIMIT:
            raise WcrtError(f"the board sent over {ARCHIVE_LIMIT >> 30} GiB for one run (make it shorter)")
        if size > room:
            raise WcrtError(f"{folder.parent}: has no room for the run (free some space, and resume)")
        archive.write(block)


def unpack(archive: IO[bytes], folder: Path) -> None:
    """Only plain files and folders are taken, and each file is on the disk when this returns."""
    try:
        with tarfile.open(fileobj=archive, mode="r|") as tar:
            for number, member in enumerate(tar):
                if number == FILE_LIMIT or member.size > ARCHIVE_LIMIT:
                    raise WcrtError("the board sent more files or bytes than a run has (check the board)")
                path = folder / _inside(member.name)
                if member.isdir():
                    path.mkdir(parents=True, exist_ok=True)
                elif member.isreg() and not member.issparse() and (content := tar.extractfile(member)):
                    _save(content, path)
                else:
                    raise WcrtError(
                        f"the board sent {member.name!r}, which is not a plain file (check the board)"
                    )
    except tarfile.TarError as error:
        raise WcrtError(f"the run arrived damaged: {error} (run the study again to resume)") from None


def _inside(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise WcrtError(f"the board sent {name!r}, which lies outside its run folder (check the board)")
    return path


def _save(content: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        os.fsync(file.fileno())
