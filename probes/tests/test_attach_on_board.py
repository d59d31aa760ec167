"""What attach.sh does differently on arm64, where it probes the return instructions themselves."""

import shutil

import pytest
from programs import build

from wcrt.diagnosis import explain
from wcrt.readers import read

pytestmark = pytest.mark.emulator


@pytest.fixture(scope="module")
def loop(board, tmp_path_factory):
    if not shutil.which("aarch64-linux-gnu-g++"):
        pytest.skip("needs g++-aarch64-linux-gnu")
    return board.push(build("aarch64-linux-gnu-g++", "loop.cpp", tmp_path_factory.mktemp("arm64") / "loop"))


def test_the_worst_call_is_explained(board, loop, tmp_path):
    flags = ["--function", "step", "--period", "1ms", "--priority", "80", "--", loop, "500", "catch-up"]
    run = read(board.measure("attach", flags, tmp_path))
    assert "exception" not in (run.path / "log.txt").read_text()
    worst = explain(run).cycles[0]
    assert run.jobs.distribution.samples == 500
    assert worst.response_ns > 3_500_000
    assert worst.parts_ns.get("unexplained", 0) <= worst.response_ns / 20
