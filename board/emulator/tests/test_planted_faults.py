"""`wcrt explain` on the emulated board. Each commit draws its own share of the planted faults."""

import contextlib
import os
import random
import re
import subprocess

import plantings
import pytest

from wcrt import readers
from wcrt.diagnosis import explain, story
from wcrt.stats import validity

pytestmark = pytest.mark.emulator

_COMMIT = subprocess.run(["git", "rev-parse", "HEAD"], cwd=plantings.HERE, capture_output=True, text=True)
SEED = os.environ.get("WCRT_SEED") or _COMMIT.stdout[:8] or "1"
UNSTEADY = "busy-cgroup"
"""Right in only some runs. bench_causes.py counts it."""
SHARES = {1: (plantings.ONE_CPU, 10), 4: (plantings.ACROSS_CPUS, 5)}


@pytest.mark.parametrize("cpus", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_the_planted_causes_are_named_at_their_size(board, boot_board, cpus, tmp_path):
    print(f"WCRT_SEED={SEED} draws these again")
    every, count = SHARES[cpus]
    plans = random.Random(SEED).sample([plan for plan in every if not re.search(UNSTEADY, plan)], count)
    with contextlib.nullcontext(board) if cpus == 1 else boot_board(cpus) as guest:
        cases = plantings.plant(guest, plans, tmp_path)
    assert {plan: wrong for plan, case in cases.items() if (wrong := plantings.mistakes(*case))} == {}


def instrument_of(run):
    cycle = explain(run).cycles[0]
    (finding,) = [one for one in validity.findings(run) if one.kind == "instrument"]
    print(story.sentence(explain(run)), finding.message)
    return cycle.parts_ns["instrument"] / cycle.response_ns, story.sentence(explain(run))


def test_a_stall_in_the_tracer_is_owned_up_to(board, tmp_path):
    shim = board.push(plantings.build(tmp_path / "shim.so", "slow_tracer.c", flags=["-shared", "-fPIC"]))
    board.run("env", f"LD_PRELOAD={shim}", "probes/netio.sh", "--period=2ms", "--cycles=200", "--name=slow")
    board.board.fetch("netio", "slow", tmp_path / "slow")
    share, told = instrument_of(readers.read(tmp_path / "slow"))
    assert share > 0.85
    assert "wcrt-trace" in told


def test_a_probe_that_waits_for_the_memory_map_is_owned_up_to(board, tmp_path):
    program = board.push(plantings.build(tmp_path / "sibling", "sibling.c"))
    flags = ["--function=step", "--period=1ms", "--", program]
    share, told = instrument_of(readers.read(board.measure("attach", flags, tmp_path)))
    assert share > 0.85
    assert "function probe for sibling" in told


def test_a_loaded_run_is_explained_and_its_hazards_listed(board, tmp_path):
    flags = ["--load=mixed", "--load-duty=15", "--period=2ms", "--cycles=200"]
    found = explain(readers.read(board.measure("netio", flags, into=tmp_path)))
    print(f"{found.unexplained_share:.2%} unexplained. {story.sentence(found)}")
    assert len(found.cycles) == 20
    assert all(sum(cycle.parts_ns.values()) == cycle.response_ns for cycle in found.cycles)
    assert found.unexplained_share <= 0.05
    assert {"file_io", "less_urgent"} <= {hazard.name for hazard in found.hazards}
