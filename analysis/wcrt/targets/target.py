"""What a study needs of a target, and what every kind of target gives it: boards that can be opened."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from wcrt.changes.offer import Offer
from wcrt.model.boot import Boot
from wcrt.model.errors import WcrtError
from wcrt.targets.board import PATIENCE_S, Board, Script
from wcrt.targets.builds import Build
from wcrt.targets.survey import Lack

Say = Callable[[str], None]


@dataclass(frozen=True)
class TargetOptions:
    ssh_config: Path | None = None
    probes_dir: str | None = None
    cpus: int = 1
    patience_s: float = PATIENCE_S
    take_over: bool = False
    yes: bool = False


@dataclass(frozen=True)
class Needs:
    uses: frozenset[str]
    """The scripts' names, and `traces` and `functions` where a workload has those probes."""
    kernels: Sequence[str] | None = None
    """None for all of the target's."""
    builds: Sequence[Build] = ()
    may_switch: bool = False
    """Whether it may come to want the other kernels too, as for remedies."""
    measures: bool = True


class Target(ABC):
    name: str
    boards = 1
    """How many can measure at once without disturbing one another."""
    is_emulated = False
    can_overheat = False

    cpus: int | None = None
    """Where the study chooses how many."""

    def can_probe_functions(self) -> bool:
        return True

    def prepare(self, needs: Needs) -> None:
        if needs.builds:
            raise WcrtError(f"{self.name} cannot boot another kernel (leave out --kernel NAME=PATH)")

    def held(self) -> AbstractContextManager[None]:
        """Keeps other studies off a board that they could reach too."""
        return nullcontext()

    def kept_open(self) -> AbstractContextManager[None]:
        """Within this, a board that has been opened stays up for the next runs."""
        return nullcontext()

    def describe(self, scripts: Sequence[Script]) -> list[Offer]:
        with self.open(Boot(self.kernels()[0])) as board:
            return list(map(board.describe, scripts))

    def uninstall(self) -> None:
        raise WcrtError(f"wcrt installs nothing on '{self.name}' (give a host; or delete ~/.cache/wcrt)")

    @abstractmethod
    def examine(self) -> tuple[list[str], list[Lack]]:
        """What it is, in sentences, and what it lacks."""

    @abstractmethod
    def kernels(self) -> list[str]: ...

    @abstractmethod
    def open(self, first: Boot) -> AbstractContextManager[Board]:
        """A board, running `first` already if that saves a reboot."""
