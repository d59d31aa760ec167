"""`wcrt study` against the real probe scripts, through a stand-in for ssh that can fail."""

import io
import os
import random
import signal
import tarfile
import time
from pathlib import Path

import pytest
from fake_board import study as study
from wcrt_command import wcrt

from wcrt.model.boot import Boot
from wcrt.model.errors import WcrtError
from wcrt.stats.analysis import Analysis
from wcrt.targets import transfer
from wcrt.targets.board import Board
from wcrt.targets.connection import Answer


@pytest.mark.slow
def test_odd_words_stay_text_and_lost_connections_are_made_again(study):
    process = study.start()
    assert any(line.startswith("[1/4") for line in process.stdout)
    (study.board / "drop").write_text("2")
    assert "Report:" in process.communicate()[0]
    assert sorted((run.study.variant, run.study.repeat) for run in study.runs()) == [
        (f"-a 'b' $(touch pwned) <i>é {engine}", repeat) for engine in ("sync", "uring") for repeat in (1, 2)
    ]
    assert len((study.board / "-f $(touch pwned) 'é'").read_text().splitlines()) == 4 * 50
    assert not list(study.folder.glob("*/pwned"))
    assert "never pooled" in study.finish(target="another-pi")[0]


@pytest.mark.slow
def test_a_study_killed_at_any_moment_resumes_and_measures_nothing_twice(study):
    moments = random.Random(1)
    for _ in range(6):
        process = study.start(cycles=300)
        assert any(line.startswith("4 runs") for line in process.stdout)
        time.sleep(moments.uniform(0, 1.2))
        process.kill()
        process.wait()
        if list(study.out.glob("runs/[!.]*")):
            assert not any(run.cut_short for run in study.runs())
    output, status = study.finish(cycles=300)
    assert status == 0, output
    assert [run.jobs.distribution.samples for run in study.runs()] == [300] * 4
    assert len(list(study.board.glob("runs/*"))) == 4
    assert not list(study.out.glob("runs/.*"))


@pytest.mark.slow
def test_a_run_that_dies_with_the_board_is_kept_and_run_again(study):
    process = study.start(cycles=700)
    study.wait_for_samples()
    os.kill(int((study.state / "work/pid").read_text()), signal.SIGKILL)
    output = process.communicate()[0]
    assert "died, as when a board restarts" in output
    assert sorted(run.cut_short for run in study.runs()) == [False] * 4 + [True]
    assert "invalid: The run was cut short" in output


def test_a_board_that_stays_away_gets_instructions(study):
    process = study.start("--patience", "1s")
    assert any(line.startswith("[1/4") for line in process.stdout)
    (study.board / "away").touch()
    assert "run the same command again" in process.communicate()[0]
    assert process.returncode == 2
    assert "cannot reach pi" in study.finish()[0]


def test_a_refused_flag_stops_the_study_with_the_boards_words(study):
    output, status = study.finish(cycles='"many"')
    assert status == 2
    assert "--cycles cannot be 'many'" in output.splitlines()[-1]


def test_the_plan_alone_touches_nothing(study):
    output, _ = study.finish("--plan")
    assert "4 runs. About" in output
    assert study.starts() == 0
    assert not study.out.exists()


@pytest.mark.slow
def test_this_machine_is_a_target_and_changed_settings_are_not_pooled(study):
    output, status = study.finish(target="local")
    assert status == 0, output
    assert [run.study.target for run in study.runs()] == ["local"] * 4

    assert "Nothing is left" in study.finish(target="local", head='deadline = "7ms"')[0]
    assert {run.deadline_ns for run in study.runs()} == {7_000_000}

    study.finish(target="local", cycles=20)
    groups = Analysis(study.runs()).groups
    assert sorted(group.distribution.samples for group in groups) == [40, 40]
    assert "Left out 4 runs that the study no longer has" in wcrt("compare", study.out).out
    assert "Nothing is left" in study.finish(target="local", head='name = "renamed"')[0]
    assert [len(group.runs) for group in Analysis(study.runs()).groups] == [2, 2]


def test_a_board_that_booted_another_kernel_is_caught():
    class FellBack:
        target, ssh = "pi", ["ssh"]

        def run(self, *words):
            return Answer(0, "none\n", "")

    with pytest.raises(WcrtError, match="booted 'none', not 'rt'"):
        Board(FellBack()).check_booted(Boot("rt"))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../x", tarfile.REGTYPE),
        ("a/../../x", tarfile.REGTYPE),
        ("ABSOLUTE", tarfile.REGTYPE),
        ("x", tarfile.SYMTYPE),
        ("x", tarfile.LNKTYPE),
    ],
)
def test_what_a_board_sends_stays_inside_its_folder(tmp_path, name, kind):
    member = tarfile.TarInfo(name.replace("ABSOLUTE", str(tmp_path / "x")))
    member.type, member.linkname = kind, str(tmp_path)
    with pytest.raises(WcrtError, match="the board sent"):
        transfer.unpack(io.BytesIO(member.tobuf() + bytes(1024)), tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


def test_what_a_board_sends_is_refused_past_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "ARCHIVE_LIMIT", 4 << 20)
    with Path("/dev/zero").open("rb") as endless, pytest.raises(WcrtError, match="the board sent over"):
        transfer.receive(endless, io.BytesIO(), tmp_path)
