"""Which files go to a board with a program."""

import os
import subprocess
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from wcrt.model.errors import WcrtError
from wcrt.targets import shipping

HERE = os.uname().machine


def board_with(machine, *libraries):
    board = SimpleNamespace(run=lambda *_: "\n".join([machine, "libc.so.6", *libraries]))
    return SimpleNamespace(
        name="pi", is_emulated=False, kernels=lambda: ["rt"], open=lambda _: nullcontext(board)
    )


@pytest.fixture
def program(tmp_path):
    """It needs libouter, which finds libinner on its own run path."""
    for name, code, flags in (
        ("deep/libinner.so", "int inner;", "-shared -fPIC"),
        (
            "lib/libouter.so",
            "extern int inner; int outer(void) { return inner; }",
            "-shared -fPIC -Ldeep -linner -Wl,-rpath,$ORIGIN/../deep",
        ),
        ("loop", "int outer(void); int main(void) { return outer(); }", "-Llib -louter"),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        subprocess.run(
            ["cc", "-xc", "-", "-o", name, *flags.split()], input=code.encode(), cwd=tmp_path, check=True
        )
    return tmp_path / "loop"


def prepare(target, program, *folders):
    return shipping.prepare(target, [str(program), "-v"], [], folders, print)


def test_only_the_libraries_that_the_board_lacks_go_along(program):
    lib = program.parent / "lib"
    shipment = prepare(board_with(HERE), program, lib)
    assert [file.name for file in shipment.files] == ["loop", "libouter.so", "libinner.so"]
    assert (shipment.command, shipment.has_libraries) == (["{copied}/loop", "-v"], True)
    assert prepare(board_with(HERE, "libouter.so"), program).files == [program]


def test_a_bare_name_is_the_boards_own():
    assert prepare(board_with(HERE), "cyclictest") == shipping.Shipment(["cyclictest", "-v"], [])


def test_what_cannot_run_there_is_refused_with_its_cure(program):
    with pytest.raises(WcrtError, match=r"needs libouter\.so.*-L"):
        prepare(board_with(HERE), program)
    with pytest.raises(WcrtError, match=f"built for {HERE}, and the board is riscv64"):
        prepare(board_with("riscv64"), program)
    with pytest.raises(WcrtError, match="no such file"):
        prepare(board_with(HERE), "build/none")
