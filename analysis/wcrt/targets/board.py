"""A board's whole contract: a connection, probes/*.sh, and `wcrt-kernel` followed by a reboot."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from wcrt.changes.offer import Offer
from wcrt.model.boot import OWN, Boot
from wcrt.model.errors import WcrtError
from wcrt.targets import transfer
from wcrt.targets.builds import Build
from wcrt.targets.connection import Answer, Connection, ConnectionLostError

T = TypeVar("T")

PATIENCE_S = 300
_RETRY_S = 1
_NOT_FOUND = 127
_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_IS_BUSY = 'read -r pid <"${WCRT_STATE:-/dev/shm/wcrt-$(id -u)}/work/pid" && kill -0 "$pid"'


class BootError(WcrtError):
    """The board is up, but not as it was asked to be."""


class Outcome(IntEnum):
    """The exit status of a probe script's --follow."""

    DONE = 0
    FAILED = 2
    ABSENT = 3
    DIED = 4


@dataclass(frozen=True)
class Script:
    name: str
    files: tuple[Path, ...] = ()
    """To be copied to the board first."""
    is_brought: bool = False
    """Whether it is among those files, or else in the board's probes/."""


class Board:
    def __init__(
        self,
        connection: Connection,
        *,
        probes: str = "probes",
        patience_s: float = PATIENCE_S,
        check_alive: Callable[[], None] = lambda: None,
        booted: Boot | None = None,
    ) -> None:
        self.connection = self.login = connection
        """The first may come to be root's. The second stays the user's."""
        self.probes = probes
        self.reboot_words: Sequence[str] = ("reboot",)
        self.booted = booted
        """What we know to be running. None until we have chosen it ourselves."""
        self.earlier: Boot | None = None
        """The choice of kernel to hand the board back with."""
        self.check_held: Callable[[], None] = lambda: None
        self.switches = bool(connection.ssh)
        """Whether it has `wcrt-kernel`, and so its own names for its kernels."""
        self.given_up = False
        """While set, a board that is away is not waited for."""
        self._chosen: Boot | None = None
        self._added: set[str] = set()
        self._rebooted_as = ""
        self._stayed_away = False
        self._patience_s = patience_s
        self._check_alive = check_alive

    def attempt(self, *words: str, as_user: bool = False) -> Answer:
        """For commands that may be repeated."""
        return self._persist(lambda: (self.login if as_user else self.connection).run(*words))

    def run(self, *words: str, as_user: bool = False) -> str:
        """Returns the output."""
        answer = self.attempt(*words, as_user=as_user)
        if answer.status:
            raise WcrtError(f"{words[0]} failed on {self.connection.target}: {answer.last_words}")
        return answer.output

    def _persist(self, attempt: Callable[[], T]) -> T:
        """Tries again after a lost connection, until the board has been away for too long."""
        away_since = None
        while True:
            began = time.monotonic()
            try:
                return attempt()
            except ConnectionLostError as error:
                self._check_alive()
                if self.given_up:
                    raise WcrtError(f"stopped waiting for {self.connection.target}") from None
                now = time.monotonic()
                # An attempt that outlasted any time-out for connecting had been through.
                away_since = now if away_since is None or now - began > 60 else away_since
                if now - away_since >= self._patience_s:
                    self._stayed_away = True
                    raise WcrtError(self._how_to_recover(str(error))) from None
                time.sleep(_RETRY_S)

    def _how_to_recover(self, last_words: str) -> str:
        return (
            f"{self.connection.target} has not answered for {self._patience_s:.0f} s ({last_words}). "
            "Check its power and cable, and switch it off and on. If a kernel does not boot, see "
            "'Recovering a card' in docs/image.md. Then run the same command again: it resumes."
        )

    def _switcher(self, *words: str) -> Answer | None:
        answer = self.attempt("wcrt-kernel", *words)
        return None if answer.status == _NOT_FOUND else answer

    def kernels(self) -> list[str]:
        """A host without `wcrt-kernel` offers the one that it runs."""
        listed = self._switcher("list") if self.connection.ssh else None
        if listed is None:
            self.switches = False
            self.booted = Boot(self.run("uname", "-r").strip())
            return [self.booted.kernel]
        if listed.status:
            raise WcrtError(f"wcrt-kernel failed on {self.connection.target}: {listed.last_words}")
        return [line.split()[0] for line in listed.output.splitlines() if line.strip()]

    def choice(self) -> Boot | None:
        """How it would boot next. A switch that cannot say is taken to boot as it did last."""
        if (chosen := self._switcher("chosen")) is None:
            return None
        if not chosen.status and chosen.output.startswith("wcrt.kernel="):
            return Boot.of(chosen.output.split()[0].partition("=")[2], chosen.output)
        running = self._running()
        marked = [
            line.split()[0] for line in self.run("wcrt-kernel", "list").splitlines() if "(next boot)" in line
        ]
        return running if not marked or (running and running.kernel == marked[0]) else Boot(marked[0])

    def _running(self) -> Boot | None:
        current = self._switcher("current")
        if current is None or current.status:
            return None
        return Boot.of(current.output.strip(), self.run("cat", "/proc/cmdline"))

    def is_busy(self) -> bool:
        """Whether a probe script is running."""
        return not self.attempt("sh", "-c", _IS_BUSY).status

    def boot(self, wanted: Boot) -> None:
        self.check_held()
        if self._rebooted_as and self._rebooted_as != self.run("cat", _BOOT_ID):
            self.booted = None
        if self.booted is None and wanted == Boot(OWN) == self._running():
            self.booted = wanted
        if self.booted == wanted:
            return
        if self.is_busy():
            raise WcrtError(
                f"a probe script is running on {self.connection.target}, and a reboot would end it "
                "(wait for it, or end it there with --stop)"
            )
        left, self.booted = self.booted, None
        self._choose(wanted)
        self._reboot()
        # The kernel that is left must ask the firmware for the trial, and a mainline build does not.
        if left and left.kernel in self._added and wanted.kernel != OWN and self._running() == Boot(OWN):
            self._choose(wanted)
            self._reboot()
        # At once, so that not even a kill of the study leaves its kernel there for good.
        self._choose(self.earlier or wanted)
        self.check_booted(wanted)
        self.booted = wanted

    def hand_back(self, say: Callable[[str], None], *, reboot: bool) -> None:
        name, earlier = self.connection.target, self.earlier
        self.given_up = self._stayed_away
        if earlier is None:
            return
        if self._chosen not in (None, earlier):
            say(f"Waiting for {name}, to restore its choice of kernel. Ctrl-C gives that up.")
        if self._chosen or earlier.kernel == OWN or self.choice() != earlier:
            self._choose(earlier)
        if earlier.kernel == OWN and reboot:  # a study that was killed may have left it in a trial
            self.booted = self._running()
        elif not self._rebooted_as:
            return
        if self.booted == earlier:
            return
        if reboot:
            say(f"Rebooting {name} into its earlier choice: {' '.join(earlier.arguments)}.")
            self.boot(earlier)
        elif earlier.kernel == OWN:
            say(f"In a few minutes {name} returns to its own kernel by itself, unless a study goes on.")
        else:
            say(f"At its next reboot {name} returns to its earlier choice: {' '.join(earlier.arguments)}.")

    def forget_boot(self) -> None:
        """After a restart that we did not ask for, anything may be running."""
        if self.connection.ssh and self.switches:
            self.booted = None

    def _choose(self, wanted: Boot) -> None:
        self._chosen = wanted
        chosen = self._switcher("next", *wanted.arguments) if self.connection.ssh else None
        if chosen is None:
            raise WcrtError(
                f"{self.connection.target} has no wcrt-kernel to change how it boots (drop that tuning)"
            )
        if chosen.status:
            raise WcrtError(chosen.last_words)

    def _reboot(self) -> None:
        old = self.run("cat", _BOOT_ID)

        def new_boot() -> str:
            if (now := self.connection.run("cat", _BOOT_ID).output) in (old, ""):
                self.connection.run(*self.reboot_words)
                time.sleep(_RETRY_S)
                raise ConnectionLostError("it does not reboot")
            return now

        self._rebooted_as = self._persist(new_boot)

    def check_booted(self, wanted: Boot) -> None:
        """The Pi's firmware falls back to another kernel in silence."""
        current = self._switcher("current") if self.connection.ssh else None
        running = current.output.strip() if current else wanted.kernel
        if running == OWN != wanted.kernel:
            raise BootError(
                f"the trial of '{' '.join(wanted.arguments)}' did not come up, and the board is back "
                "on its own kernel (watch a trial on its screen or serial console; or leave it out)"
            )
        if running != wanted.kernel:
            raise BootError(
                f"the board booted '{running}', not '{wanted.kernel}' (check that kernel's files on the card)"
            )
        if missing := wanted.lacking_in(self.run("cat", "/proc/cmdline")):
            raise BootError(f"the board booted without {' '.join(missing)} (check its cmdline.txt)")

    def push(self, file: Path, folder: str = "/tmp/wcrt-copied") -> str:
        """Returns the copy's path on the board. It does not outlast a reboot."""
        copy = f"{folder}/{file.name}"

        def send() -> Answer:
            with file.open("rb") as content:
                return self.login.run("dd", f"of={copy}", "bs=65536", stdin=content)

        self.run("mkdir", "-p", "-m", "700", folder, as_user=True)
        if (answer := self._persist(send)).status:
            raise WcrtError(f"cannot copy {file} to the board: {answer.last_words}")
        self.run("chmod", "755", copy, as_user=True)
        return copy

    def _new_folder(self) -> str:
        return self.run("mktemp", "-d", "/tmp/wcrt-copied-XXXXXX", as_user=True).strip()

    def add_kernel(self, build: Build) -> None:
        self._added.add(build.name)
        folder = self._new_folder()
        try:
            with tempfile.TemporaryDirectory() as here:
                build.pack(Path(here, "kernel.tar"))
                self.run("tar", "-xf", self.push(Path(here, "kernel.tar"), folder), "-C", folder)
            self.run("wcrt-kernel", "add", build.name, folder)
        finally:
            self.connection.run("rm", "-r", folder)

    def install(self, script: Script, folder: str) -> str:
        """Returns the script's path. One that is brought gets the board's library beside it."""
        path = f"{folder if script.is_brought else self.probes}/{script.name}.sh"
        needed = f"{self.probes}/lib/probe.sh" if script.is_brought else path
        if self.attempt("test", "-f", needed).status:
            raise WcrtError(
                f"{self.connection.target} has no {needed} "
                "(check the script's name, or give --probes-dir the probes folder of a checkout there)"
            )
        for file in script.files:
            self.push(file, folder)
        if script.is_brought:
            self.run(
                "sh", "-c", 'ln -sfn "$(readlink -f "$1")" "$2"', "sh", f"{self.probes}/lib", f"{folder}/lib"
            )
        return path

    def describe(self, script: Script) -> Offer:
        folder = self._new_folder() if script.is_brought else ""
        try:
            path = self.install(script if folder else Script(script.name), folder)
            answer = self.attempt("sh", path, "--describe")
            return Offer.model_validate_json(answer.output)
        except ValidationError:
            raise WcrtError(
                f"{script.name}.sh on {self.connection.target} cannot describe itself: {answer.last_words} "
                "(if the board's wcrt is older than this one, upgrade it)"
            ) from None
        finally:
            if folder:
                self.run("rm", "-r", folder)

    def _control(self, script: str) -> tuple[str, ...]:
        """Following, stopping and fetching need no workload, and a restart may have cost a brought script."""
        return "sh", "-c", '. "${0%/*}/lib/probe.sh" && main "$@"', f"{self.probes}/{script}.sh"

    def follow(self, script: str, name: str, on_line: Callable[[str], None]) -> tuple[Outcome, str]:
        """Waits for a run to end. Returns how it ended and, after a failure, why."""
        answer = self._persist(
            lambda: self.connection.run(*self._control(script), "--follow", name, on_line=on_line)
        )
        outcome = Outcome(answer.status) if answer.status in tuple(Outcome) else Outcome.DIED
        lines = answer.output.splitlines()
        complaints = [line for line in lines if line.startswith((f"{script}:", f"{script}.sh:", "wcrt-"))]
        return outcome, complaints[0] if complaints else answer.last_words

    def start(self, path: str, name: str, flags: Sequence[str]) -> None:
        """`path` is the script's. The run is detached, so it goes on if the connection is lost."""
        script, unsure = Path(path).stem, False

        def attempt() -> None:
            nonlocal unsure
            maybe_started, unsure = unsure, True
            answer = self.connection.run("sh", path, "--detach", "--name", name, *flags)
            if answer.status and not (
                maybe_started and self.follow(script, name, lambda _: None)[0] != Outcome.ABSENT
            ):
                raise WcrtError(answer.last_words)

        self._persist(attempt)

    def stop(self, script: str, name: str) -> None:
        self.connection.run(*self._control(script), "--name", name, "--stop")

    def fetch(self, script: str, name: str, folder: Path) -> None:
        folder.mkdir(parents=True)
        with tempfile.TemporaryFile(dir=folder) as archive:

            def receive() -> Answer:
                archive.seek(0)
                archive.truncate()
                return self.connection.run(
                    *self._control(script),
                    *("--export", name),
                    on_stream=lambda stream: transfer.receive(stream, archive, folder),
                )

            if (answer := self._persist(receive)).status:
                raise WcrtError(f"cannot fetch the run {name}: {answer.last_words}")
            archive.seek(0)
            transfer.unpack(archive, folder)
