"""What goes to a board with a user's program: the libraries that the board lacks."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

from wcrt.model.boot import Boot
from wcrt.model.errors import WcrtError
from wcrt.targets import emulator
from wcrt.targets.target import Target

_MACHINES = {"EM_AARCH64": "aarch64", "EM_X86_64": "x86_64", "EM_ARM": "arm"}
_SURVEY = (
    '[ "$(uname -m)$(getconf LONG_BIT 2>/dev/null)" = aarch6432 ] && echo arm || uname -m; '
    "ls /lib /lib64 /usr/lib /usr/lib/*-linux-* /usr/local/lib 2>/dev/null; true"
)


@dataclass(frozen=True)
class Shipment:
    command: list[str]
    files: list[Path]
    has_libraries: bool = False


@dataclass(frozen=True)
class _Binary:
    path: Path
    machine: str
    needs: list[str]
    folders: list[Path]
    """Where it asks for its libraries to be looked for."""


def prepare(
    target: Target,
    command: Sequence[str],
    others: Sequence[Path],
    folders: Sequence[Path],
    say: Callable[[str], None],
) -> Shipment:
    program = Path(command[0])
    is_ours = "/" in command[0] and (program.exists() or not program.is_absolute())
    for file in (*[program] * is_ours, *others):
        if not file.is_file():
            raise WcrtError(f"{file}: no such file (give the path of one on this computer)")
    files = [file.absolute() for file in others]
    if not is_ours:
        return Shipment(list(command), files)
    if target.name == "local":
        return Shipment([str(program.absolute()), *command[1:]], files)
    files.insert(0, program.absolute())
    libraries = _libraries(target, files, folders, say)
    if libraries:
        say(f"The board lacks {', '.join(one.name for one in libraries)}, so that is copied too.")
    has_libraries = any(".so" in file.name for file in (*files[1:], *libraries))
    return Shipment([f"{{copied}}/{program.name}", *command[1:]], [*files, *libraries], has_libraries)


def _libraries(
    target: Target, files: Sequence[Path], folders: Sequence[Path], say: Callable[[str], None]
) -> list[Path]:
    binaries = [binary for file in files if (binary := _read(file))]
    if not binaries:
        return []
    with target.open(Boot(target.kernels()[0])) as board:
        machine, *names = board.run("sh", "-c", _SURVEY).split()
    for binary in binaries:
        if not machine.startswith(binary.machine):
            compiler = "`wcrt cc`" if target.is_emulated else f"a compiler for {machine}"
            raise WcrtError(
                f"{binary.path} is built for {binary.machine}, and the board is {machine} "
                f"(build it with {compiler}; or give a bare name, for a program that the board has)"
            )
    roots = [emulator.sysroot(say)] if target.is_emulated else []
    known, found = {*names, *(file.name for file in files)}, []
    for binary in binaries:  # which grows
        for name in (name for name in binary.needs if name not in known):
            library = _find(name, binary, [*folders, *binary.folders, *binaries[0].folders], roots)
            known.add(name)
            binaries.append(library)
            found.append(library.path)
    return found


def _read(path: Path) -> _Binary | None:
    """None for a script, or any other file."""
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            tags = [
                tag
                for one in elf.iter_segments()
                if isinstance(one, DynamicSegment)
                for tag in one.iter_tags()
            ]
            words = [getattr(tag, "runpath", getattr(tag, "rpath", "")) for tag in tags]
            origin = str(path.resolve().parent)
            return _Binary(
                path,
                _MACHINES.get(elf["e_machine"], str(elf["e_machine"])),
                [name for tag in tags if (name := getattr(tag, "needed", ""))],
                [
                    Path(one.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))
                    for one in ":".join(words).split(":")
                    if one
                ],
            )
    except ELFError:
        return None


def _places(user: _Binary, roots: Sequence[Path]) -> Iterator[Path]:
    triplet = f"{user.machine}-linux-gnu"
    yield from map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    yield user.path.parent
    for root in (*roots, Path("/")):
        yield from (root / "usr/lib" / triplet, root / "usr" / triplet / "lib", root / "usr/local/lib")


def _find(name: str, user: _Binary, folders: Sequence[Path], roots: Sequence[Path]) -> _Binary:
    for path in ((folder / name).absolute() for folder in (*folders, *_places(user, roots))):
        if path.is_file() and (library := _read(path)) and library.machine == user.machine:
            return library
    raise WcrtError(
        f"{user.path.name} needs {name}, which neither the board nor this computer has for {user.machine} "
        "(name its folder with -L)"
    )
