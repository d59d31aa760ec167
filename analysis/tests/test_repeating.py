"""What a study leaves for whoever wants to measure again."""

import subprocess
import sys
import tomllib

import pytest
from fake_board import study as study

from wcrt.model.errors import WcrtError
from wcrt.readers import read
from wcrt.report.text import commands
from wcrt.study import definition, replica


def test_a_study_can_be_repeated_from_its_folder_and_by_its_command(study):
    said, status = study.finish()
    assert status == 0 and max(len(line) for line in said.partition("netio: ")[2].splitlines()[:-1]) <= 80
    first = study.runs()[0]
    kept = (study.out / replica.NAME).read_text()
    assert first.manifest.host.release in kept and "By wcrt 0." in kept
    assert definition.load(study.out / replica.NAME) == definition.load(study.folder / "study.toml")
    starts = study.starts()
    subprocess.run(
        ["sh", "-c", commands.of_study(first.study)], cwd=study.folder, env=study.environment, check=True
    )
    assert study.starts() == 2 * starts


def test_private_arguments_stay_out_and_are_asked_for(tmp_path):
    workload = {
        "script": "watch",
        "copy": sys.executable,
        "command": ["{copied}/python", "--password=s3cret"],
    }
    replica.keep(tmp_path, definition.from_tables({"workloads": [workload]}), "wcrt", [])
    kept = (tmp_path / replica.NAME).read_text()
    assert "s3cret" not in kept and (tmp_path / tomllib.loads(kept)["workloads"][0]["copy"][0]).is_file()
    with pytest.raises(WcrtError, match="put them in place of args"):
        definition.load(tmp_path / replica.NAME)


@pytest.mark.emulator
def test_a_runs_command_can_be_pasted_on_the_board_that_made_it(board, tmp_path):
    flags = ["--period=2ms", "--cycles=20", "--io=uring", "--load-command=own=sleep 1 # it's", "--load=own"]
    first = read(board.measure("netio", flags, tmp_path))
    for _ in range(2):
        said = board.run("sh", "-c", f"cd /; {commands.of_run(first)}")
    board.board.fetch("netio", said.split("Run folder: ")[-1].split()[0], tmp_path / "again")
    again = read(tmp_path / "again")
    assert again.conditions == first.conditions and again.manifest.id != first.manifest.id
