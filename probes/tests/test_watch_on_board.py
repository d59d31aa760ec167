"""watch.sh and `wcrt watch` on the emulated board, whose time is exact. bench_watch.py is the long form."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import paced
import programs
import pytest

from wcrt.diagnosis import explain, story
from wcrt.stats.verdict import Result, judge
from wcrt.targets import qemu

pytestmark = pytest.mark.emulator

CONTROLLER = Path(__file__).parents[2] / "docs/controller.c"
CHAIN = "sensor,control,output"
CC = "aarch64-linux-gnu-gcc"


@pytest.fixture(scope="module")
def poor_board(board):
    board.hide_probes()
    board.run("sh", "-c", "ip link add dev vcan0 type vcan && ip link set vcan0 up")
    return board


def watched(board, folder, source, flags, *arguments):
    program = board.push(programs.build(CC, source, folder / Path(source).stem, "-s"))
    run = board.measure("watch", [*flags, "--", program, *arguments], folder)
    return paced.tasks_of(run), paced.own_jobs((run / "log.txt").read_text())


def check_waits(board, folder, kinds):
    tasks, own = watched(board, folder, "paced.c", ["--probes=none"], 32, 7000, *kinds)
    for kind in set(kinds) - {"deadline"}:
        found = paced.agreement(tasks[kind], own[kind], 25)
        assert np.median(abs(found.errors_us)) < 25, kind
        assert found.uncovered == 0, kind
        assert found.floor_us - 25 < found.own_worst_us < found.worst_us + 25, kind
    assert paced.off_the_kernels_period(tasks["deadline"], own["deadline"], 25) == 0


def test_each_kind_of_wait_agrees_with_the_programs_own_clock(poor_board, tmp_path):
    check_waits(poor_board, tmp_path, [*paced.TIMERS, "deadline", *paced.EVENTS, "can"])


def test_a_buffer_past_the_boards_memory_is_refused_by_its_own_flag(poor_board):
    said = poor_board.run("sh", "-c", "probes/watch.sh --buffer 1G -- sleep 1 2>&1; echo status $?")
    assert "(lower --buffer)" in said and "status 0" not in said


def test_a_chain_is_explained_through_the_loggers_mutex_to_the_disk(poor_board, tmp_path):
    tasks, own = watched(poor_board, tmp_path, CONTROLLER, [f"--chain={CHAIN}=2ms"], "/data/log", 150)
    found = paced.agreement(tasks[CHAIN], own["chain"], 25)
    assert 0.95 * found.own_worst_us < found.floor_us <= found.own_worst_us <= found.worst_us
    assert (found.uncovered, tasks[CHAIN].account.gaps) == (0, "")
    assert judge([tasks[CHAIN]], 2_000_000).result is Result.MISSED
    assert judge([tasks["control"]], 2_000_000).result is Result.INCONCLUSIVE
    explanation = explain(tasks[CHAIN])
    assert list(explanation.cycles[0].stages_ns) == CHAIN.split(",")
    for words in ("in the control stage", "a mutex held by logger", "for the disk"):
        assert words in story.sentence(explanation)


def test_a_gpio_edges_job_starts_at_its_interrupt(poor_board, tmp_path):
    program = poor_board.push(programs.build(CC, "listener.c", tmp_path / "listener", "-s"))
    poor_board.board.start("probes/watch.sh", "gpio", ["--probes=none", "--", program, "8"])
    poor_board.run("sh", "-c", "until [ -e /tmp/listening ]; do sleep 0.1; done")
    for _ in range(4):
        qemu.tell(poor_board.guest.monitor, [("system_powerdown", {})])
        poor_board.run("sleep", "0.2")
    poor_board.board.follow("watch", "gpio", print)
    poor_board.board.fetch("watch", "gpio", tmp_path / "run")
    edges_ns = re.findall(r"^edge (\d+)", (tmp_path / "run/log.txt").read_text(), re.M)
    task = paced.tasks_of(tmp_path / "run")["listener"]
    early_ns = np.array(edges_ns[:-1], dtype=int) - task.jobs.rows()["start_ns"].to_numpy()
    assert ((early_ns > 0) & (early_ns < 5000)).all()
    assert "by the interrupt" in task.account.found


def test_raw_system_calls_serve_where_the_named_ones_are_absent(poor_board, tmp_path):
    poor_board.run("rm", "/sys/kernel/tracing/events/syscalls")
    check_waits(poor_board, tmp_path, ["absolute", "timerfd", "deadline", "condition", "poll"])


@pytest.mark.slow
def test_one_command_brings_a_program_with_its_library_and_gives_the_verdict(boot_board, tmp_path):
    def wcrt(*words):
        command = [Path(sys.executable).with_name("wcrt"), *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "lib").mkdir()
    assert not wcrt("cc", "-shared", "-fPIC", "-Dmain=run", CONTROLLER, "-o", "lib/libloop.so").returncode
    (tmp_path / "main.c").write_text("int run(int, char **); int main(int c, char **v) { return run(c, v); }")
    assert not wcrt("cc", "-s", "main.c", "-Llib", "-lloop", "-o", "controller").returncode
    flags = ["watch", "--target=emulator", "--kernel=rt", "--repeats=1", "--load=none", "--duration=600ms"]
    done = wcrt(*flags, "-L", "lib", f"--chain={CHAIN}=2ms", "--", "./controller", "/data/secret")
    assert done.returncode == 1, done.stderr
    assert "Does it meet its deadline? No.\n  The chain sensor → control → output took" in done.stdout
    stored = [path.read_bytes() for path in (tmp_path / "out/controller").rglob("*") if path.is_file()]
    assert not any(b"/data/secret" in content for content in stored)
