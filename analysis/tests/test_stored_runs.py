"""Runs and a study that the release of format 1 stored. They are not part of the project."""

import json
import shutil
from pathlib import Path

import pytest
from wcrt_command import stats_of, wcrt

STORED = Path(__file__).parents[3] / "shared/stored"
if not STORED.is_dir():
    pytest.skip(f"no stored runs at {STORED}", allow_module_level=True)


def holds(found, recorded):
    """Keys may have been added since."""
    if isinstance(recorded, dict):
        return all(
            holds(found[key], value) for key, value in recorded.items() if key not in ("path", "message")
        )
    if isinstance(recorded, list):
        return len(found) == len(recorded) and all(map(holds, found, recorded))
    return found == recorded


@pytest.mark.parametrize(
    "recorded", json.loads((STORED / "stats.json").read_text()), ids=lambda one: one["path"]
)
def test_the_figures_are_those_recorded(recorded):
    assert holds(stats_of(STORED / recorded["path"]), recorded)


def test_the_explanation_is_the_one_recorded():
    recorded = json.loads((STORED / "explain.json").read_text())
    found = wcrt("explain", STORED / "runs/netio-traced", "--json").json
    assert [cause["cause"] for cause in found["causes"]] == recorded["causes"]
    assert holds(found["cycles"][: len(recorded["cycles"])], recorded["cycles"])


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("flags", "told"), [([], "Nothing is left to measure"), (["--cpus", 2, "--plan"], "2 runs. ")]
)
def test_the_study_resumes_by_what_its_runs_state(tmp_path, flags, told):
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    next((folder / "runs").iterdir()).rename(folder / "runs/any name")
    ended = wcrt("study", STORED / "study.toml", "--target", "emulator", "-o", folder, *flags)
    assert ended.status == 0 and told in ended.out, ended.err
