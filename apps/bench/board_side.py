"""What the benchmarks of the recorder and of attach.sh share."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wcrt.model.boot import Boot
from wcrt.targets.kinds import Emulated

TOP = Path(__file__).resolve().parents[2]
sys.path += [str(TOP / "analysis/bench"), str(TOP / "probes/tests"), str(TOP)]

from conftest import EmulatedBoard as Guest  # noqa: E402


@contextmanager
def emulated_board(cpus: int = 1) -> Iterator[Guest]:
    with Emulated(cpus, print).open_guest(Boot("rt")) as (emulator, board):
        yield Guest(emulator, board, on_line=lambda _: None)


def built(name: str) -> Path:
    program = TOP / "build/host" / name
    subprocess.run(["make", "-s", "-C", TOP / "apps", f"../build/host/{name}"], check=True)
    return program


def numbers_from(*command: object) -> list[list[float]]:
    done = subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True)
    return [[float(word) for word in line.split()] for line in done.stdout.splitlines()]
