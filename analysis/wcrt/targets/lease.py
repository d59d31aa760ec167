"""One study holds a board, and hands it back booting as it did before."""

import fcntl
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field, ValidationError

from wcrt.model.boot import Boot
from wcrt.model.errors import WcrtError
from wcrt.model.records import Record
from wcrt.targets.board import Board
from wcrt.targets.builds import Build

LOCK = ".lock"
"""In a study's folder. It is locked for as long as the study lives."""

# A symbolic link is made in one step or not at all, and among the runs it outlasts a reboot.
_LINK = "[ ! -r /etc/wcrt.conf ] || . /etc/wcrt.conf; runs=${WCRT_RUNS:-runs}; link=$runs/.study; "
_TAKE = _LINK + 'mkdir -p "$runs" && { ln -s "$1" "$link" 2>/dev/null; readlink "$link"; }'
_LOOK = _LINK + 'readlink "$link" || :'
_DROP = _LINK + '[ "$(readlink "$link")" != "$1" ] || rm "$link"'


class _Holder(Record):
    computer: str = ""
    folder: str = ""
    earlier: Boot | None = None
    """Kept on the board, so that whoever comes after a killed study can restore it."""
    added: dict[str, str] = Field(default_factory=dict)
    """The kernels that a study put there and must take away, with their digests."""


@contextmanager
def held(
    board: Board, folder: Path, builds: Sequence[Build], *, take_over: bool, say: Callable[[str], None]
) -> Iterator[None]:
    ours, left = _take(board, folder, builds, take_over)
    text, name = ours.model_dump_json(), board.connection.target

    def check_held() -> None:
        if board.run("sh", "-c", _TAKE, "sh", text).strip() != text:
            board.earlier = None
            raise WcrtError(f"another study has taken {name} over (resume this one when that has ended)")

    board.earlier, board.check_held = ours.earlier, check_held
    ended_well = False
    try:
        for build in builds:
            if left.get(build.name) != build.digest or build.name not in board.kernels():
                _remove_kernels(board, [build.name])
                board.add_kernel(build)
        yield
        ended_well = True
    finally:
        try:
            board.hand_back(say, reboot=ended_well)
            if ours.added and board.earlier:
                _remove_kernels(board, list(ours.added))
            board.connection.run("sh", "-c", _DROP, "sh", text)
        except WcrtError as error:
            say(f"Warning: {name} may still boot as the study left it, until you run it again: {error}")


def _remove_kernels(board: Board, names: Sequence[str]) -> None:
    for name in set(names) & set(board.kernels()):
        board.run("wcrt-kernel", "remove", name)


def _take(
    board: Board, folder: Path, builds: Sequence[Build], take_over: bool
) -> tuple[_Holder, dict[str, str]]:
    """Also returns the kernels that an earlier holder left."""
    earlier = board.choice()
    while True:
        found = board.run("sh", "-c", _LOOK).strip()
        gone = _gone(board, found, folder, take_over) if found else _Holder(earlier=earlier)
        if builds and (taken := {one.name for one in builds} & set(board.kernels()) - gone.added.keys()):
            raise WcrtError(
                f"{board.connection.target} already has a kernel '{min(taken)}' (choose another name)"
            )
        ours = _Holder(
            computer=socket.gethostname(),
            folder=str(folder.resolve()),
            earlier=gone.earlier,
            added=gone.added | {build.name: build.digest for build in builds},
        )
        if found:
            board.run("sh", "-c", _DROP, "sh", found)
            earlier, take_over = gone.earlier, False
        if board.run("sh", "-c", _TAKE, "sh", ours.model_dump_json()).strip() == ours.model_dump_json():
            return ours, gone.added


def _gone(board: Board, found: str, folder: Path | None, take_over: bool) -> _Holder:
    try:
        holder = _Holder.model_validate_json(found)
    except ValidationError:
        holder = _Holder()
    is_ours = folder is not None and holder.folder == str(folder.resolve())
    if take_over or (holder.computer == socket.gethostname() and (is_ours or not _is_at_work(holder))):
        return holder
    raise WcrtError(
        f"another study holds {board.connection.target}: the one in {holder.folder} on "
        f"{holder.computer} (wait for it; or if it is gone for good, pass --take-over)"
    )


def check_free(board: Board, folder: Path | None, *, take_over: bool) -> None:
    """Before anything that would disturb a measurement."""
    if found := board.run("sh", "-c", _LOOK).strip():
        _gone(board, found, folder, take_over)
    if board.is_busy():
        raise WcrtError(
            f"a probe script is running on {board.connection.target} (wait, or end it there with --stop)"
        )


def forget(board: Board) -> None:
    board.run("sh", "-c", _LINK + 'rm -f "$link"')


def _is_at_work(holder: _Holder) -> bool:
    """A study that is only paused still has its folder's lock."""
    try:
        with Path(holder.folder, LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False
