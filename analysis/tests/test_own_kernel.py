"""--kernel NAME=PATH, on a card and on the emulated board."""

import shutil
import subprocess

import pytest
from fake_board import study as study

from wcrt.readers import read_all
from wcrt.targets import emulator

ONE_RUN = """
repeats = 1
[[workloads]]
script = "netio"
probes = "none"
options = { period = "1ms", cycles = CYCLES, policy = "other" }
"""


@pytest.fixture
def build(tmp_path):
    boot = tmp_path / "linux/arch/arm64/boot"
    (boot / "dts/broadcom").mkdir(parents=True)
    (boot / "Image").write_text("first")
    (boot / "dts/broadcom/bcm2711-rpi-4-b.dtb").write_text("tree")
    return tmp_path / "linux"


def test_a_card_gets_the_kernel_for_the_study_alone(study, build):
    study.add_switch("stock")
    flags = ("--kernel", f"mine={build}", "--kernel", "mine")
    output, status = study.finish(*flags, text=ONE_RUN)
    assert status == 0, output
    assert (study.board / "added").read_text().split() == ["Image", "bcm2711-rpi-4-b.dtb"]
    assert not any((study.board / "kernels").iterdir())
    assert (study.board / "running").read_text() == "stock\n"
    (build / "arch/arm64/boot/Image").write_text("rebuilt")
    assert study.finish(*flags, text=ONE_RUN)[1] == 0
    assert study.starts() == 2 and [run.study.kernel for run in study.runs()] == ["mine"]


@pytest.mark.parametrize(
    ("given", "said"),
    [("rt={}", "already has a kernel"), ("My Own={}", "kernel's name"), ("a={}/arch", "no kernel in")],
)
def test_a_bad_kernel_is_refused(study, build, given, said):
    study.add_switch("stock")
    output, status = study.finish("--kernel", given.format(build), text=ONE_RUN)
    assert status == 2 and said in output
    assert not (study.board / "added").exists()


@pytest.mark.emulator
def test_the_emulator_boots_it_with_its_modules(boot_board, tmp_path):
    debians = emulator.build_image(print).kernels["rt"]
    shutil.copy(debians / "Image", tmp_path)
    subprocess.run(["cpio", "-i", "--quiet", "-F", debians / "modules.cpio"], cwd=tmp_path, check=True)
    (tmp_path / "study.toml").write_text('kernels = ["my-1.0"]' + ONE_RUN.replace("CYCLES", "20"))
    command = ["wcrt", "study", "study.toml", "--target=emulator", "--kernel=my-1.0=.", "-o", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (run,) = read_all([tmp_path / "out/runs"])
    assert run.system["before/kernel"].strip() == "my-1.0" and "PREEMPT_RT" in run.manifest.host.version
