"""The workloads that have normal priority unless they are given one."""

import pytest
from io_apps import App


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
