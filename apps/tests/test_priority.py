"""The workloads that have normal priority unless they are given one."""

import pytest
from io_apps import App

from wcrt.readers import read


@pytest.mark.parametrize(
    "command",
    ["tiffgen --runs 1 --side 8", "echobench --round-trips 5", "iobench --size 64K --pattern write"],
)
@pytest.mark.parametrize(
    ("flags", "granted"),
    [("", ("other", 0)), ("--priority 5", ("fifo", 5)), ("--policy other --priority 5", ("other", 0))],
)
def test_a_priority_alone_asks_for_fifo(bin_dir, needs_rt, tmp_path, command, flags, granted):
    name, *words = command.split()
    threads = App(bin_dir / name, tmp_path, *words)(*flags.split()).succeeded().manifest["threads"]
    assert {(thread["policy"], thread["priority"]) for thread in threads if thread["role"] == "task"} == {
        granted
    }


@pytest.mark.parametrize("words", ["netio --cycles 5 --period 2ms", "pi --runs 2"])
def test_a_task_can_have_a_reservation(run_app, needs_rt, tmp_path, words):
    done = run_app(*words.split(), "--policy=deadline", "--out=run")
    if "not permitted" in done.stderr:
        pytest.skip("SCHED_DEADLINE needs every CPU")
    assert {thread.policy for thread in read(tmp_path / "run").threads("task")} == {"deadline"}


def test_a_budget_needs_its_policy(run_app):
    assert "needs --policy deadline" in run_app("netio", "--budget=1ms").stderr
