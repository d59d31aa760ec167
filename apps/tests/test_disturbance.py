"""The recorder adds no allocation, page fault, lock or system call to a cycle."""

import json
import subprocess
from pathlib import Path

import pytest

CYCLES = 50_000
NOTHING = {"allocations": 0, "locks": 0, "faults": 0, "system calls": 0}


@pytest.fixture(scope="module", autouse=True)
def watched_cycles(bin_dir):
    subprocess.run(
        ["make", "-s", "-C", Path(__file__).parents[1], "../build/host/watched_cycles"], check=True
    )


@pytest.fixture
def watch(run_app, tmp_path):
    def run(out, spool, mode):
        done = run_app("watched_cycles", out, spool, mode)
        assert done.returncode == 0, done.stderr
        assert json.loads((tmp_path / out / "end.json").read_text())["tables"]["cycles"]["rows"] == CYCLES
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize("spool", [".", "memory", "summary"])
@pytest.mark.parametrize("mode", ["periodic", "library"])
def test_a_cycle_gets_nothing_but_clock_reads(watch, mode, spool):
    seen = watch("run", spool, mode)
    # A kernel that compacts memory can cause a fault of its own. One of ours would come again.
    if seen["faults"]:
        seen["faults"] = watch("again", spool, mode)["faults"]
    assert seen == NOTHING


def test_the_watch_sees_each_kind(watch):
    seen = watch("run", "memory", "careless")
    assert seen.pop("faults") >= 1
    assert seen == {"allocations": 1, "locks": 1, "system calls": 1}
