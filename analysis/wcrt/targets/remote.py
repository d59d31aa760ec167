"""A host over SSH. wcrt's image and a checkout are used as they are; any other host gets wcrt installed."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from wcrt.model.boot import OWN, Boot
from wcrt.model.errors import WcrtError
from wcrt.targets import asking, lease
from wcrt.targets.board import Board
from wcrt.targets.connection import Connection, ConnectionLostError
from wcrt.targets.installation import KERNEL_PACKAGES, RUNS, Installation
from wcrt.targets.survey import NO_WATCHING, Lack, Survey, survey
from wcrt.targets.target import Needs, Say, Target, TargetOptions

_PLACES = "/var/lib/wcrt and /boot/firmware/wcrt"


class Remote(Target):
    def __init__(self, destination: str, folder: Path, options: TargetOptions, say: Say) -> None:
        self.name, self._folder, self._options, self._say = destination, folder, options, say
        self._board = Board(
            Connection.over_ssh(destination, options.ssh_config),
            probes=options.probes_dir or "probes",
            patience_s=options.patience_s,
        )
        self._needs = Needs(frozenset())
        self._trials: list[str] = []

    @cached_property
    def _host(self) -> Survey:
        # Patience is for a board that has been there. A wrong name should fail at once.
        try:
            return survey(self._board.login, self._board.probes)
        except ConnectionLostError as error:
            raise WcrtError(
                f"cannot reach {self.name}: {error} (check that `ssh {self.name}` works)"
            ) from None

    @cached_property
    def _ours(self) -> Installation | None:
        is_as_is = self._options.probes_dir or self._host.has_probes
        return None if is_as_is else Installation(self._board, self._host)

    def can_probe_functions(self) -> bool:
        """Where the user has put several kernels, any of them might."""
        return self._host.has_uprobes or self._host.has_switch

    def _become_root(self) -> None:
        if not self._host.is_root and self._host.has("sudo"):
            prelude = f"export WCRT_USER={shlex.quote(self._host.user)};"
            self._board.connection = replace(asking.as_root(self._board.login), prelude=prelude)

    def _enter(self, ours: Installation, *, switches: bool) -> None:
        self._become_root()
        self._board.connection = ours.set_up(self._board.connection, switches=switches)
        self._board.probes = f"{ours.folder}/probes"
        self._board.reboot_words = ("wcrt-kernel", "reboot")

    def prepare(self, needs: Needs) -> None:
        self._needs, host = needs, self._host
        self.can_overheat = host.model.startswith("Raspberry Pi")
        if "traces" in needs.uses:
            for lack in host.lacks(is_built_there=False):
                if lack.is_fatal:
                    raise WcrtError(f'{self.name} lacks {lack.what} ({lack.cure}; or set probes = "none")')
        if self._ours:
            self._trials = self._choose_trials(self._ours, needs)
            if "watch" in needs.uses and host.bits == 32 and (self._trials or "64" in host.machine):
                raise WcrtError(
                    f"{self.name} has a 32-bit system, so wcrt cannot watch there ({NO_WATCHING})"
                )
            self._enter(self._ours, switches=not host.obstacle)
            self._install(self._ours, needs)
        elif needs.builds and not host.has_switch:
            super().prepare(needs)
        elif "traces" in needs.uses and needs.measures and not host.is_root:
            self._board.run("mkdir", "-p", "runs")  # while it can still be the user's
            self._become_root()

    def _choose_trials(self, ours: Installation, needs: Needs) -> list[str]:
        named = [name for name in needs.kernels or () if name != OWN]
        if obstacle := self._host.obstacle or (
            not self._host.is_root and not self._host.has("sudo") and "it has no sudo"
        ):
            if needs.builds or set(named) - {self._host.release}:
                raise WcrtError(f"{self.name} cannot try other kernels: {obstacle} (give --kernel {OWN})")
            self._say(f"{self.name} stays on the kernel that it runs: {obstacle}.")
            return []
        known = [*KERNEL_PACKAGES, *(build.name for build in needs.builds)]
        if unknown := [name for name in named if name not in known]:
            raise WcrtError(f"the target has no kernel '{unknown[0]}' (it has: {', '.join([*known, OWN])})")
        if loose := [build for build in needs.builds if not build.is_package]:
            raise WcrtError(f"{loose[0].file}: Raspberry Pi OS takes a kernel as a .deb (make bindeb-pkg)")
        return known if needs.kernels is None or (named and needs.may_switch) else named

    def _install(self, ours: Installation, needs: Needs) -> None:
        host = self._host
        packages = host.packages_for(needs.uses)
        trials = self._trials if needs.measures else []
        at_hand = (ours.own_flavour, *host.fetched.split())
        fetched = [name for name in trials if name in KERNEL_PACKAGES and name not in at_hand]
        if packages and not (host.has("apt-get") and (host.is_root or host.has("sudo"))):
            raise WcrtError(
                f"{self.name} lacks {', '.join(packages)} (install them or their equivalents there)"
            )
        if packages or fetched or not ours.is_current(host):
            lease.check_free(self._board, self._folder, take_over=self._options.take_over)
        with ours.package_lists() if packages or fetched else nullcontext():
            new, upgraded = ours.plan(packages) if packages else ([], [])
            steps = [
                *[f"install the packages {', '.join(new)}"] * bool(new),
                *[f"upgrade the packages {', '.join(upgraded)}, as those require"] * bool(upgraded),
                *(
                    f"unpack {KERNEL_PACKAGES[name]} into {_PLACES}, without installing it"
                    for name in fetched
                ),
                *self._trial_steps(trials),
            ]
            if steps:
                instead = f"; with --kernel {OWN} nothing is rebooted" * bool(trials)
                asking.confirm(
                    f"On {self.name}, wcrt will:", steps, self._say, yes=self._options.yes, instead=instead
                )
            if packages:
                ours.install(packages, new)
                host = survey(self._board.login, self._board.probes)
            if not ours.is_current(host):
                self._say(
                    f"Building wcrt in {ours.folder} on {self.name}. This happens once, and takes minutes."
                )
                ours.send_sources(built_for=host)
            for name in fetched:
                self._say(f"Fetching {KERNEL_PACKAGES[name]}.")
                ours.fetch_kernel(name)
        if {"stock", "rt"} <= set(self._trials) and host.page_size > 4096:
            self._say(
                f"The kernels also differ in page size: {host.page_size >> 10} KB on stock, 4 KB on rt."
            )

    def _trial_steps(self, trials: Sequence[str]) -> list[str]:
        if not trials:
            return []
        is_confirmed = "Pi 4 Model B" in self._host.model
        return [
            f"reboot it several times, into {' and '.join(trials)}, each for one boot through "
            "/boot/firmware/tryboot.txt. config.txt and cmdline.txt stay as they are",
            "return to its own kernel at the end, and after a power cut, a panic or a dead network. "
            + (
                "So does a hang"
                if is_confirmed
                else "On this model, a kernel that hangs may need the power switched off and on"
            ),
        ]

    def kernels(self) -> list[str]:
        if not self._ours or self._host.obstacle:
            return self._board.kernels()
        added = [build.name for build in self._needs.builds]
        own = [OWN] * (OWN in (self._needs.kernels or ()) or not self._trials)
        return [*(name for name in self._trials if name not in added), *own]

    def open(self, first: Boot) -> AbstractContextManager[Board]:
        return nullcontext(self._board)

    @contextmanager
    def held(self) -> Iterator[None]:
        take_over = self._options.take_over
        try:
            with lease.held(
                self._board, self._folder, self._needs.builds, take_over=take_over, say=self._say
            ):
                yield
        finally:
            if self._ours:
                with suppress(WcrtError):
                    self._ours.hand_over_runs()

    def examine(self) -> tuple[list[str], list[Lack]]:
        host, ours = self._host, self._ours
        facts = [f"{self.name} is {host.model or 'a host'} ({host.machine}) with Linux {host.release}."]
        lacks = host.lacks(is_built_there=bool(ours))
        if not ours:
            facts.append(f"It has wcrt in {self._board.probes}, which is used as it is.")
            if not host.has_probes:
                cure = "give --probes-dir the probes folder of a checkout there"
                lacks.append(Lack(f"{self._board.probes}/lib/probe.sh", cure, is_fatal=True))
        else:
            state = "is" if ours.is_current(host) else "will be built"
            facts.append(f"This version of wcrt {state} in {ours.folder}.")
            if host.obstacle:
                lacks.append(Lack(f"trial boots, as {host.obstacle}", "a study stays on the running kernel"))
            else:
                facts.append("It can try stock and rt, each for one boot.")
        if host.in_trial:
            facts.append("It is in a trial boot, which ends by itself when no study keeps it up.")
        return facts, lacks

    def uninstall(self) -> None:
        host = self._host
        if not (host.has_folder or host.has_root_files):
            self._say(f"wcrt has installed nothing on {self.name}.")
            return
        ours = Installation(self._board, host)
        self._enter(ours, switches=host.has_root_files)
        lease.check_free(self._board, None, take_over=self._options.take_over)
        steps = [
            f"delete {ours.folder}",
            *[f"delete {_PLACES}, and put back any tryboot.txt of yours"] * host.has_root_files,
            *["reboot it into its own kernel"] * host.in_trial,
        ]
        asking.confirm(f"On {self.name}, wcrt will:", steps, self._say, yes=self._options.yes)
        if host.has_root_files and not host.installed:
            ours.send_sources()
        if host.in_trial:
            self._board.boot(Boot(OWN))
        lease.forget(self._board)
        ours.remove()
        self._say(f"Done. Any runs stay in ~/{RUNS}.")
        if packages := " ".join(dict.fromkeys(host.packages.split())):
            self._say(f"The packages stay too. To remove them: sudo apt purge {packages}")
