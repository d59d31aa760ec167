"""The targets on this computer, and the choice among all kinds."""

import os
import shlex
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from wcrt.changes.offer import Offer
from wcrt.model.boot import Boot
from wcrt.targets import emulator, payload, qemu
from wcrt.targets.board import Board, Script
from wcrt.targets.builds import Build
from wcrt.targets.connection import Connection
from wcrt.targets.remote import Remote
from wcrt.targets.survey import Lack, survey
from wcrt.targets.target import Needs, Target, TargetOptions

_OFFERS = TypeAdapter(list[Offer])


class _Local(Target):
    name = "local"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def can_probe_functions(self) -> bool:
        return survey(Connection(self.name), "").has_uprobes

    def examine(self) -> tuple[list[str], list[Lack]]:
        host = survey(Connection(self.name), "")
        lacks = [
            Lack(lack.what, "install it", lack.what.endswith("to build wcrt"))
            if "install" in lack.cure
            else lack
            for lack in host.lacks(is_built_there=True)
        ]
        return [
            f"This computer is {host.model or 'a host'} ({host.machine}) with Linux {host.release}."
        ], lacks

    def kernels(self) -> list[str]:
        return [os.uname().release]

    @contextmanager
    def open(self, first: Boot) -> Iterator[Board]:
        runs = self._folder.resolve() / ".on-board"
        settings = [f"WCRT_BIN={payload.host_apps()}", f"WCRT_RUNS={runs}", f"WCRT_SCRATCH={runs}"]
        connection = Connection(self.name, prelude=f"export {shlex.join(settings)};")
        yield Board(connection, probes=str(payload.sources() / "probes"), booted=Boot(self.kernels()[0]))

    @contextmanager
    def held(self) -> Iterator[None]:
        yield
        shutil.rmtree(self._folder / ".on-board", ignore_errors=True)


class Emulated(Target):
    name = "emulator"
    is_emulated = True

    def __init__(self, cpus: int, say: Callable[[str], None]) -> None:
        # Time in a guest is its own instruction count, so guests side by side cannot disturb it.
        self.boards = min(len(os.sched_getaffinity(0)), 4)
        self.cpus, self._say = cpus, say
        self._builds: Sequence[Build] = ()
        self._kept: ExitStack | None = None
        self._idle: list[Board] = []
        self._choosing = threading.Lock()

    def prepare(self, needs: Needs) -> None:
        self._builds = needs.builds

    def examine(self) -> tuple[list[str], list[Lack]]:
        return ["The emulated board runs on this computer."], [
            Lack(program, f"sudo apt install {package}", is_fatal=True)
            for program, package in emulator.TOOLS.items()
            if not shutil.which(program)
        ]

    @cached_property
    def _image(self) -> emulator.Image:
        return emulator.build_image(self._say, self._builds)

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
        if self._kept is None:
            with self.open_guest(first) as (_, board):
                yield board
            return
        with self._choosing:
            self._idle.sort(key=lambda board: board.booted == first)
            idle = self._idle.pop() if self._idle else None
        board = idle or self._kept.enter_context(self.open_guest(first))[1]
        yield board
        self._idle.append(board)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        with ExitStack() as self._kept:
            yield
        self._kept, self._idle = None, []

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
    return _Local(folder) if name == "local" else Remote(name, folder, options, say)
