"""Writing a file so that a kill or a power cut leaves the old one or the new one."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from wcrt.model.errors import WcrtError


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wcrt"


def write_atomically(path: Path, content: bytes | Callable[[BinaryIO], object]) -> None:
    """What is too long for memory is written by a function."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise WcrtError(f"{path}: exists and is not a file: choose another name")
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(folder, fcntl.LOCK_EX)
            _replace(target, content)
            with suppress(OSError):
                os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise WcrtError(f"{path}: cannot write it: {error.strerror}") from None


def _replace(target: Path, content: bytes | Callable[[BinaryIO], object]) -> None:
    # Always the same name, so the next write clears what a killed one left.
    partial = target.with_name(f".{target.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("xb") as file:
            file.write(content) if isinstance(content, bytes) else content(file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
