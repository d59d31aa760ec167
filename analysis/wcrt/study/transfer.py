"""Unpacking what a board sends. It is never trusted to stay inside its folder."""

import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath
from typing import IO

from wcrt.model.errors import WcrtError


def unpack(archive: IO[bytes], folder: Path) -> None:
    """Only plain files and folders are taken, and each file is on the disk when this returns."""
    try:
        with tarfile.open(fileobj=archive, mode="r|") as tar:
            for member in tar:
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
