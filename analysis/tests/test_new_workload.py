"""A workload that is one folder and one script gets engines, remedies and a report."""

import shutil
from pathlib import Path

import pytest
from fake_board import study as study

import wcrt
from wcrt.targets import payload

HERE = Path(__file__).parent
STUDY = """
repeats = 1
remedies = true
kernels = ["rt"]
[[workloads]]
script = "blinker"
engines = ["plain", "other"]
"""


@pytest.mark.emulator
@pytest.mark.slow
def test_it_goes_through_the_whole_remedy_loop(tmp_path, monkeypatch):
    if not shutil.which("qemu-system-aarch64"):
        pytest.skip("needs qemu-system-arm")
    sources = tmp_path / "checkout"
    for folder in ("apps", "probes", "board/emulator", "firmware/overlay/common/etc"):
        shutil.copytree(payload.sources() / folder, sources / folder)
    shutil.copytree(HERE / "new_workload/blinker", sources / "apps/blinker")
    shutil.copy(HERE / "new_workload/blinker.sh", sources / "probes")
    cache = payload.cache
    monkeypatch.setattr(payload, "sources", lambda: sources)
    monkeypatch.setattr(
        payload,
        "cache",
        lambda *keys, name: cache(*keys, name=name) if name == "emulator" else tmp_path / name,
    )
    (tmp_path / "study.toml").write_text(STUDY)

    found = wcrt.run_study(tmp_path / "study.toml", target="emulator", output=tmp_path / "out").json

    # Either engine may have had the worst case, and so the remedies.
    *engines, cured = sorted((group["variant"] for group in found["groups"]), key=len)
    assert sorted(engines) == ["blinker other", "blinker plain"] and cured.endswith("with a kept pool")
    results = {(one["stage"], one["remedy"]): one["result"] for one in found["remedies"]}
    assert results["trial", "a kept pool"] == results["confirmation", "a kept pool"] == "better"
    assert "is a kept pool" in (tmp_path / "out/report.html").read_text()


@pytest.mark.slow
def test_a_study_can_bring_its_own_script(study):
    script = (
        (HERE / "new_workload/blinker.sh")
        .read_text()
        .replace("workload blinker\nwrites_no_file", "workload pi")
    )
    text = 'repeats = 1\n[[workloads]]\nscript = "mine.sh"\nprobes = "none"\nengines = "uring"'
    for runs in (3, 3, 4):
        (study.folder / "mine.sh").write_text(script.replace("main ", f"defaults --runs {runs}\nmain "))
        output, status = study.finish(text=text)
        assert status == 0, output
        assert [run.jobs.distribution.samples for run in study.runs()] == [runs]
    assert study.starts() == 2
