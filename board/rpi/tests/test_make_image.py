"""`make image`, against a Buildroot that only notes what it is asked for."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BUILDROOT = """\
export BR2_VERSION := {version}
.DEFAULT:
\t@echo $@ $(BOARD) $(BUILDROOT) >>$(O)/asked
\t@case $@ in *defconfig) touch $(O)/.config ;; all) exit {status} ;; esac
"""


def put_buildroot(folder, version="2025.02.16", status=0):
    folder.mkdir()
    (folder / "Makefile").write_text(BUILDROOT.format(version=version, status=status))
    return folder


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "wcrt"
    for path in (ROOT / "Makefile", ROOT / "board/rpi/build-image.sh", *ROOT.glob("buildroot-ext/configs/*")):
        copy = folder / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        os.utime(shutil.copy(path, copy), (0, 0))
    return folder


def make_image(checkout, *words):
    environment = {"PATH": os.environ["PATH"], "HOME": str(checkout.parent)}
    command = ["make", "image", *words]
    return subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("words", "output", "defconfig"),
    [
        (["BUILDROOT=../buildroot"], "image", "wcrt_rpi_defconfig"),
        (["BUILDROOT=~/buildroot", "BOARD=cm4"], "image", "wcrt_rpi_defconfig"),
        (["BUILDROOT=../buildroot", "BOARD=pi5"], "image-pi5", "wcrt_rpi5_defconfig"),
    ],
)
def test_it_configures_once_and_rebuilds_wcrt_each_time(checkout, words, output, defconfig):
    put_buildroot(checkout.parent / "buildroot")
    for _ in range(2):
        assert f"build/{output}/images/sdcard.img.xz" in make_image(checkout, *words).stdout
    asked = (checkout / "build" / output / "asked").read_text().split()
    assert asked == [defconfig, "wcrt-dirclean", "all", "wcrt-dirclean", "all"]


def test_a_changed_defconfig_is_loaded_again(checkout):
    put_buildroot(checkout.parent / "buildroot")
    make_image(checkout, "BUILDROOT=../buildroot")
    os.utime(checkout / "build/image/.config", (1, 1))
    (checkout / "buildroot-ext/configs/wcrt_rpi_defconfig").touch()
    make_image(checkout, "BUILDROOT=../buildroot")
    assert (checkout / "build/image/asked").read_text().count("defconfig") == 2


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ([], "git clone"),
        (["BUILDROOT=nowhere"], "not a Buildroot checkout"),
        (["BUILDROOT=."], "not a Buildroot checkout"),
        (["BUILDROOT=../newer"], "git checkout 2025.02.16"),
        (["BUILDROOT=../two words"], "move that folder"),
        (["BUILDROOT=../failing", "BOARD=pi2"], "or pi5"),
        (["BUILDROOT=../failing"], "to start afresh"),
    ],
)
def test_an_error_names_its_cure(checkout, words, cure):
    put_buildroot(checkout.parent / "newer", "2026.02")
    put_buildroot(checkout.parent / "two words")
    put_buildroot(checkout.parent / "failing", status=1)
    result = make_image(checkout, *words)
    assert result.returncode == 2 and cure in result.stderr
    assert "Flash" not in result.stdout
