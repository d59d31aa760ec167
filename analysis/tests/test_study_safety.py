"""A study harms no board, mislabels no run and leaks no secret, however it is ended."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from fake_board import STUDY
from fake_board import study as study
from run_builder import MS, US, edit_json, make_run
from wcrt_command import wcrt

from wcrt.readers import read_all
from wcrt.stats.analysis import Analysis
from wcrt.targets import payload

ONE_ENGINE = STUDY.replace('engines = ["sync", "uring"]\n', "").replace("repeats = 2", "repeats = 1")
ATTACHED = """
repeats = 1
[[workloads]]
script = "attach"
probes = "none"
options = { function = "step", cycles = 5 }
command = ["PROGRAM", "MODE", "5", "--password=hunter2"]
"""


@pytest.fixture
def ending(tmp_path, needs_perf):
    source = Path(__file__).parents[2] / "probes/tests/subjects/ending.c"
    subprocess.run(["cc", "-O2", source, "-o", tmp_path / "ending"], check=True)
    return lambda mode: ATTACHED.replace("PROGRAM", str(tmp_path / "ending")).replace("MODE", mode)


def test_ctrl_c_ends_the_run_on_the_board_and_restores_its_choice(study):
    study.add_switch("stock quiet")
    process, keyboard = study.start_in_a_terminal(cycles=100_000_000 // 100, head='kernels = ["rt"]')
    study.wait_for_samples()
    os.write(keyboard, b"\x03")
    output = process.communicate()[0]
    assert "Waiting for the board to save" in output and output.endswith("wcrt: interrupted\n")
    (run,) = study.runs()
    assert run.cut_short
    assert not (study.state / "work").exists()
    assert (study.board / "chosen").read_text() == "stock quiet\n"


@pytest.mark.slow
def test_a_board_is_handed_back_as_it_was_even_after_a_kill(study):
    study.add_switch("stock quiet")
    process = study.start(text=ONE_ENGINE, cycles=1000, head='kernels = ["rt"]')
    study.wait_for_samples()
    process.kill()
    assert (study.board / "chosen").read_text() == "stock quiet\n"
    assert study.finish(text=ONE_ENGINE, cycles=1000)[1] == 0
    assert {(study.board / name).read_text() for name in ("chosen", "running")} == {"stock quiet\n"}
    assert sorted(run.kernel for run in study.runs()) == ["rt", "stock"]


@pytest.mark.slow
def test_a_paused_study_still_holds_its_board(study):
    study.add_switch("stock")
    first = study.start(text=ONE_ENGINE, cycles=1000, head='kernels = ["rt"]')
    study.wait_for_samples()
    first.send_signal(signal.SIGSTOP)
    boots = (study.board / "boot_id").read_text()
    output, status = study.finish("-o", study.folder / "second", text=ONE_ENGINE)
    assert status == 2 and "another study holds pi" in output
    assert (study.board / "boot_id").read_text() == boots
    first.send_signal(signal.SIGCONT)
    assert first.wait() == 0


@pytest.mark.slow
def test_a_run_made_on_another_kernel_is_never_stored_as_this_one(study):
    study.add_switch("stock")
    process = study.start(cycles=500, head='kernels = ["rt"]')
    study.wait_for_samples()
    (study.board / "running").write_text("stock\n")
    assert "set aside" in process.communicate()[0]
    assert [run.system["before/kernel"] for run in study.runs()] == ["rt\n"] * 4


@pytest.mark.slow
def test_runs_that_were_deleted_are_measured_again(study):
    for _ in range(2):
        assert study.finish(text=ONE_ENGINE)[1] == 0
        shutil.rmtree(study.out / "runs")
    assert study.starts() == 2


@pytest.mark.parametrize("shell", ["sh", "tcsh"])
def test_what_a_login_prints_and_its_shell_do_not_matter(study, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    study.environment["LOGIN_SHELL"] = shell
    (study.board / "rc").write_text("Welcome to the lab!\nno line end")
    output, status = study.finish(text=ONE_ENGINE.replace("-f ", "-f !1 "))
    assert status == 0, output
    assert [run.kernel for run in study.runs()] == [os.uname().release]


@pytest.mark.slow
def test_the_report_is_written_though_nobody_reads_the_output(study):
    process = study.start(text=ONE_ENGINE)
    process.stdout.readline()
    process.stdout.close()
    process.wait()
    assert (study.out / "report.html").is_file()


def test_no_file_of_a_study_holds_the_programs_arguments(study, ending):
    for _ in range(2):
        output, status = study.finish(text=ending("hang"))
        assert status == 0 and "hunter2" not in output, output
    assert study.starts() == 1
    assert not [path for path in study.out.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.slow
def test_a_study_stops_for_a_program_that_does_not_end_and_leaves_it_running(study, ending):
    output, status = study.finish(text=ending("deaf"))
    assert status == 2 and "is left running" in output
    os.killpg(int(output.partition("process group ")[2].partition(")")[0]), signal.SIGKILL)
    assert study.finish(text=ending("deaf"))[1] == 0
    assert study.starts() == 1


FULL = "cannot write f: No space left on device (free some space)"


@pytest.mark.parametrize(
    ("outcome", "reason", "took_ms", "statuses", "verdict"),
    [
        ("interrupted", "interrupted by SIGTERM", [1, 1], [0, 0], "met"),
        ("interrupted", "interrupted by SIGTERM", [150, 1], [0, 0], "missed"),
        ("failed", FULL, [1, 130], [0, 1], "met"),
        ("failed", FULL, [100, 100], [1, 1], "missed"),
        ("failed", "it died of signal 11", [1, 1], [0, 0], "inconclusive"),
        ("running", "", [1, 1], [0, 0], "inconclusive"),
    ],
)
def test_a_whole_run_clears_a_cut_attempt_but_not_its_misses(
    tmp_path, outcome, reason, took_ms, statuses, verdict
):
    alike = {"variant": "netio", "probes": "events", "period_ns": 100 * MS}
    cut = make_run(tmp_path / "cut", [ms * MS for ms in took_ms], status=statuses, **alike)
    edit_json(cut / "end.json", complete=False, reason=reason)
    edit_json(cut / "probe.json", outcome=outcome)
    assert wcrt("check", tmp_path).status != 0
    make_run(tmp_path / "whole", [400 * US] * 6000, **alike)
    assert [one["verdict"] for one in wcrt("check", tmp_path, "--json").json] == [verdict]
    (group,) = Analysis(read_all([tmp_path])).groups
    assert len(group.repeats) == (2 if verdict == "inconclusive" else 1)


def test_a_restart_that_left_nothing_bars_met(tmp_path):
    run = make_run(tmp_path, [400 * US] * 6000, variant="netio", period_ns=100 * MS)
    edit_json(run / "study.json", lost_attempts=1)
    ended = wcrt("check", run)
    assert ended.status == 3 and "hung or restarted" in ended.out


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("\0" * 6)])
def test_a_damaged_cache_is_built_again(tmp_path, harm):
    def is_kept():
        with payload.sealed(tmp_path / "base") as is_whole:
            if not is_whole:
                (tmp_path / "base").mkdir()
                (tmp_path / "base/Image").write_text("kernel")
            return is_whole

    assert [is_kept(), is_kept()] == [False, True]
    harm(tmp_path / "base/Image")
    assert [is_kept(), is_kept()] == [False, True]
