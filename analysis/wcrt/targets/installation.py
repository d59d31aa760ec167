"""wcrt on a host that came without it: its packages, its programs, and its kernels for trial boots."""

import hashlib
import re
import shlex
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.targets import payload
from wcrt.targets.board import Board
from wcrt.targets.connection import Connection
from wcrt.targets.survey import Survey, script

KERNEL_PACKAGES = {"stock": "linux-image-rpi-v8", "rt": "linux-image-rpi-v8-rt"}
RUNS = "wcrt-runs"

_SOURCES = ("apps", "probes", "board/raspios", "firmware/overlay/common/usr")
_STAY_UP = "[ ! -w /run/wcrt-trial ] || { : >/run/wcrt-trial/heard; exec 8</run/wcrt-trial; flock -s 8; };"
"""board/raspios/trial-init is at the other end."""


class Installation:
    def __init__(self, board: Board, host: Survey) -> None:
        self._board, self._host = board, host
        self.folder = f"{host.home}/.wcrt"
        self.runs = f"{host.home}/{RUNS}"
        self._switch = f"{self.folder}/source/board/raspios"

    @property
    def own_flavour(self) -> str:
        return "rt" if self._host.own_is_rt else "stock"

    def set_up(self, connection: Connection, *, switches: bool) -> Connection:
        settings = {
            "PATH": self._host.path + f":{self._switch}" * switches,
            "WCRT_RUNS": self.runs,
            "WCRT_SCRATCH": f"{self.folder}/scratch",
            "WCRT_DEDICATED": "yes",
        }
        exports = shlex.join(f"{name}={value}" for name, value in settings.items())
        return replace(connection, prelude=f"{connection.prelude} export {exports}; {_STAY_UP}")

    @cached_property
    def _sources(self) -> dict[str, Path]:
        top = payload.sources()
        found = (path for folder in _SOURCES for path in sorted((top / folder).rglob("*")) if path.is_file())
        named = {path.relative_to(top): path for path in found}
        return {str(name): path for name, path in named.items() if not {"tests", "bench"} & set(name.parts)}

    def _version(self, host: Survey) -> str:
        """More headers build more programs."""
        content = [(name, path.read_bytes()) for name, path in self._sources.items()]
        return hashlib.sha256(repr((content, host.headers)).encode()).hexdigest()[:12]

    def is_current(self, host: Survey) -> bool:
        return host.installed == self._version(host)

    def send_sources(self, built_for: Survey | None = None) -> None:
        with tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for name, path in self._sources.items():
                    tar.add(path, name, filter=lambda member: member.replace(mode=0o755, deep=False))
            archive.seek(0)
            words = (
                "sh",
                "-c",
                script("install.sh"),
                "install.sh",
                self._version(built_for) if built_for else "",
            )
            answer = self._board.login.run(*words, stdin=archive)
        if answer.status:
            tail = "\n".join(answer.errors.splitlines()[-8:])
            raise WcrtError(
                f"cannot build wcrt on {self._board.login.target} (see the compiler's words):\n{tail}"
            )

    def _apt(self, *words: str) -> str:
        answer = self._board.attempt("sh", "-c", script("packages.sh"), "packages.sh", *words)
        if answer.status:
            raise WcrtError(
                f"apt failed on {self._board.login.target}: {answer.last_words} (check its network and free "
                "space; after a power cut, run `sudo dpkg --configure -a` there)"
            )
        return answer.output

    @contextmanager
    def package_lists(self) -> Iterator[None]:
        try:
            self._apt("update")
            yield
        finally:
            with suppress(WcrtError):
                self._board.connection.run("sh", "-c", script("packages.sh"), "packages.sh", "clean")

    def plan(self, packages: Sequence[str]) -> tuple[list[str], list[str]]:
        """What apt would install, and what it would upgrade for that."""
        steps = re.findall(r"^Inst (\S+) (\[)?", self._apt("plan", *packages), re.MULTILINE)
        return [name for name, old in steps if not old], [name for name, old in steps if old]

    def install(self, packages: Sequence[str], new: Sequence[str]) -> None:
        note = 'mkdir -p "$0" && printf "%s " "$@" >>"$0/packages"'
        self._board.login.run("sh", "-c", note, self.folder, *new)
        self._apt("install", *packages)

    def fetch_kernel(self, name: str) -> None:
        folder = self._apt("download", f"{KERNEL_PACKAGES[name]}:arm64").strip()
        self._board.run("wcrt-kernel", "add", name, folder)

    def hand_over_runs(self) -> None:
        self._board.connection.run("chown", "-hR", f"{self._host.user}:", self.runs)

    def remove(self) -> None:
        """The switch goes last, since it alone can undo a trial."""
        if self._host.has_root_files:
            self._board.run(
                "sh", "-c", '[ ! -d /boot/firmware/wcrt ] || sh "$0" clear', f"{self._switch}/wcrt-kernel"
            )
            self._apt("clean")
        self.hand_over_runs()
        self._board.run(
            "sh",
            "-c",
            'rm -rf "$0" "${WCRT_STATE:-/dev/shm/wcrt-$(id -u)}"; rmdir "$1" 2>/dev/null; sync',
            self.folder,
            self.runs,
        )
