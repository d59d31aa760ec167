"""What the benchmarks of the board's side share."""

import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
sys.path += [str(TOP / name) for name in ("analysis/bench", "probes/tests", "board/emulator/tests", "")]

import conftest  # noqa: E402

Guest = conftest.EmulatedBoard


def emulated_board(cpus: int = 1, kernel: str = "rt") -> AbstractContextManager[Guest]:
    return conftest.emulated_board(cpus, kernel, on_line=lambda _: None)


def built(name: str) -> Path:
    program = TOP / "build/host" / name
    subprocess.run(["make", "-s", "-C", TOP / "apps", f"../build/host/{name}"], check=True)
    return program


def numbers_from(*command: object) -> list[list[float]]:
    done = subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True)
    return [[float(word) for word in line.split()] for line in done.stdout.splitlines()]
