"""One study holds a board, and hands it back booting as it did before."""

import fcntl
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from wcrt.model.boot import Boot
from wcrt.model.errors import WcrtError
from wcrt.model.records import Record
from wcrt.targets.board import Board

LOCK = ".lock"
"""In a study's folder. It is locked for as long as the study lives."""

# A symbolic link is made in one step or not at all, and among the runs it outlasts a reboot.
_LINK = "[ ! -r /etc/wcrt.conf ] || . /etc/wcrt.conf; runs=${WCRT_RUNS:-runs}; link=$runs/.study; "
_TAKE = _LINK + 'mkdir -p "$runs" && { ln -s "$1" "$link" 2>/dev/null; readlink "$link"; }'
_DROP = _LINK + '[ "$(readlink "$link")" != "$1" ] || rm "$link"'


class _Holder(Record):
    computer: str = ""
    folder: str = ""
    earlier: Boot | None = None
    """Kept on the board, so that whoever comes after a killed study can restore it."""


@contextmanager
def held(board: Board, folder: Path, *, take_over: bool, say: Callable[[str], None]) -> Iterator[None]:
    ours = _take(board, folder, take_over)
    text, name = ours.model_dump_json(), board.connection.target

    def check_held() -> None:
        if board.run("sh", "-c", _TAKE, "sh", text).strip() != text:
            board.earlier = None
            raise WcrtError(f"another study has taken {name} over (resume this one when that has ended)")

    board.earlier, board.check_held = ours.earlier, check_held
    ended_well = False
    try:
        yield
        ended_well = True
    finally:
        try:
            board.hand_back(say, reboot=ended_well)
            board.connection.run("sh", "-c", _DROP, "sh", text)
        except WcrtError as error:
            say(f"Warning: {name} may still boot as the study left it, until you run it again: {error}")


def _take(board: Board, folder: Path, take_over: bool) -> _Holder:
    ours = _Holder(computer=socket.gethostname(), folder=str(folder.resolve()), earlier=board.choice())
    while (
        found := board.run("sh", "-c", _TAKE, "sh", ours.model_dump_json()).strip()
    ) != ours.model_dump_json():
        try:
            holder = _Holder.model_validate_json(found)
        except ValidationError:
            holder = _Holder()
        is_gone = holder.computer == ours.computer and (
            holder.folder == ours.folder or not _is_at_work(holder)
        )
        if not (is_gone or take_over):
            raise WcrtError(
                f"another study holds {board.connection.target}: the one in {holder.folder} on "
                f"{holder.computer} (wait for it; or if it is gone for good, pass --take-over)"
            )
        ours, take_over = ours.model_copy(update={"earlier": holder.earlier}), False
        board.run("sh", "-c", _DROP, "sh", found)
    return ours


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
