"""The three kinds of target, each as the same thing: boards that can be opened."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from wcrt.changes.offer import Offer
from wcrt.model.boot import Boot
from wcrt.model.errors import WcrtError
from wcrt.targets import emulator, lease, payload, qemu
from wcrt.targets.board import PATIENCE_S, Board, Script
from wcrt.targets.connection import Connection, ConnectionLostError

_OFFERS = TypeAdapter(list[Offer])


@dataclass(frozen=True)
class TargetOptions:
    ssh_config: Path | None = None
    probes_dir: str = "probes"
    cpus: int = 1
    patience_s: float = PATIENCE_S
    take_over: bool = False


class Target(ABC):
    name: str
    boards = 1
    """How many can measure at once without disturbing one another."""
    is_emulated = False

    cpus: int | None = None
    """Where the study chooses how many."""

    def held(self, folder: Path, say: Callable[[str], None]) -> AbstractContextManager[None]:
        """Keeps other studies off a board that they could reach too."""
        return nullcontext()

    def describe(self, scripts: Sequence[Script]) -> list[Offer]:
        with self.open(Boot(self.kernels()[0])) as board:
            return list(map(board.describe, scripts))

    @abstractmethod
    def kernels(self) -> list[str]: ...

    @abstractmethod
    def open(self, first: Boot) -> AbstractContextManager[Board]:
        """A board, running `first` already if that saves a reboot."""


class _Remote(Target):
    def __init__(self, destination: str, options: TargetOptions) -> None:
        self.name, self._take_over = destination, options.take_over
        connection = Connection.over_ssh(destination, options.ssh_config)
        self._board = Board(
            connection,
            probes=options.probes_dir,
            patience_s=options.patience_s,
        )

    def kernels(self) -> list[str]:
        # Patience is for a board that has been there. A wrong name should fail at once.
        try:
            self._board.connection.run("true")
        except ConnectionLostError as error:
            raise WcrtError(
                f"cannot reach {self.name}: {error} (check that `ssh {self.name}` works)"
            ) from None
        return self._board.kernels()

    def open(self, first: Boot) -> AbstractContextManager[Board]:
        return nullcontext(self._board)

    def held(self, folder: Path, say: Callable[[str], None]) -> AbstractContextManager[None]:
        return lease.held(self._board, folder, take_over=self._take_over, say=say)


class _Local(Target):
    name = "local"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def kernels(self) -> list[str]:
        return [os.uname().release]

    @contextmanager
    def open(self, first: Boot) -> Iterator[Board]:
        runs = self._folder.resolve() / ".on-board"
        environment = {
            "WCRT_BIN": str(payload.host_apps()),
            "WCRT_RUNS": str(runs),
            "WCRT_SCRATCH": str(runs),
        }
        connection = Connection(self.name, environment=environment)
        yield Board(connection, probes=str(payload.sources() / "probes"), booted=Boot(self.kernels()[0]))

    @contextmanager
    def held(self, folder: Path, say: Callable[[str], None]) -> Iterator[None]:
        yield
        shutil.rmtree(self._folder / ".on-board", ignore_errors=True)


class Emulated(Target):
    name = "emulator"
    is_emulated = True

    def __init__(self, cpus: int, say: Callable[[str], None]) -> None:
        # Time in a guest is its own instruction count, so guests side by side cannot disturb it.
        self.boards = min(len(os.sched_getaffinity(0)), 4)
        self.cpus, self._say = cpus, say

    @cached_property
    def _image(self) -> emulator.Image:
        return emulator.build_image(self._say)

    @cached_property
    def _qemu(self) -> list[str | Path]:
        return qemu.command(self.cpus or 1, self._say)

    def kernels(self) -> list[str]:
        _ = self._image
        return list(emulator.KERNELS)

    def describe(self, scripts: Sequence[Script]) -> list[Offer]:
        """Asking takes a boot, so the answers are kept for as long as the programs stay the same."""
        contents = [
            (one.name, [file.read_bytes() for file in one.files if one.is_brought]) for one in scripts
        ]
        kept = payload.cache(self._image.key, repr(contents), name="offers")
        with payload.sealed(kept) as is_whole:
            if not is_whole:
                kept.mkdir()
                (kept / "offers.json").write_bytes(_OFFERS.dump_json(super().describe(scripts)))
            return _OFFERS.validate_json((kept / "offers.json").read_bytes())

    @contextmanager
    def open(self, first: Boot) -> Iterator[Board]:
        with self.open_guest(first) as (_, board):
            yield board

    @contextmanager
    def open_guest(self, first: Boot) -> Iterator[tuple[emulator.Emulator, Board]]:
        with emulator.running(self._image, self._qemu, first.kernel, self.cpus or 1) as guest:
            connection = Connection.over_ssh(emulator.HOST_ALIAS, guest.ssh_config)
            board = Board(connection, check_alive=guest.check_alive, booted=Boot(first.kernel))
            board.check_booted(Boot(first.kernel))
            yield guest, board


def find_target(name: str, folder: Path, options: TargetOptions, say: Callable[[str], None]) -> Target:
    if name == "emulator":
        return Emulated(options.cpus, say)
    return _Local(folder) if name == "local" else _Remote(name, options)
