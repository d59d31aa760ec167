"""The BR2_EXTERNAL tree: by itself, and in the Buildroot checkout that WCRT_BUILDROOT names."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

EXTERNAL = Path(__file__).parents[3] / "buildroot-ext"
DEFCONFIG = (EXTERNAL / "configs/wcrt_rpi_defconfig").read_text()


def test_every_path_in_the_defconfig_exists():
    paths = re.findall(r"\$\(BR2_EXTERNAL_WCRT_PATH\)/([^ \"]+)", DEFCONFIG)
    assert paths and [path for path in paths if not (EXTERNAL / path).exists()] == []


def test_every_kernel_fragment_is_used():
    recipes = DEFCONFIG + (EXTERNAL / "package/linux-rt/linux-rt.mk").read_text()
    for fragment in (EXTERNAL.parent / "firmware/kernel").glob("*.config"):
        assert f"firmware/kernel/{fragment.name}" in recipes


@pytest.mark.parametrize("package", ["linux", "linux-headers"])
def test_the_pinned_kernel_has_a_hash(package):
    version = re.search(r'CUSTOM_VERSION_VALUE="(.*)"', DEFCONFIG)[1]
    hashes = (EXTERNAL / f"patches/{package}/{package}.hash").read_text()
    assert re.search(rf"^sha256  [0-9a-f]{{64}}  linux-{re.escape(version)}\.tar\.xz$", hashes, re.M)
    assert "BR2_DOWNLOAD_FORCE_CHECK_HASHES=y" in DEFCONFIG


@pytest.fixture(scope="module")
def buildroot():
    if "WCRT_BUILDROOT" not in os.environ:
        pytest.skip("set WCRT_BUILDROOT to a Buildroot 2025.02 checkout")
    return Path(os.environ["WCRT_BUILDROOT"]).resolve()


@pytest.fixture(scope="module")
def output(buildroot, tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    command = ["make", "-C", buildroot, f"O={folder}", f"BR2_EXTERNAL={EXTERNAL}", "wcrt_rpi_defconfig"]
    subprocess.run(command, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def packages(output):
    return json.loads(
        subprocess.check_output(["make", "-s", "--no-print-directory", "-C", output, "show-info"])
    )


def test_check_package_is_clean(buildroot):
    files = [path for path in EXTERNAL.rglob("*") if path.is_file()]
    result = subprocess.run([buildroot / "utils/check-package", "-b", *files], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_loading_the_defconfig_loses_no_option(output):
    wanted = {line for line in DEFCONFIG.splitlines() if re.match(r"(# )?BR2_", line)}
    assert wanted - set((output / ".config").read_text().splitlines()) == set()


def test_every_download_has_a_hash(buildroot, packages):
    downloads = [
        (download["source"], package["hashes"])
        for package in packages.values()
        for download in package.get("downloads", [])
        if not download["uris"][0].startswith("local")
    ]
    assert len(downloads) > 40
    for source, hash_files in downloads:
        assert any(f"  {source}\n" in (buildroot / name).read_text() for name in hash_files), source


def test_the_tools_that_make_the_image_are_built(packages):
    # genimage calls the other three. xz and sha256sum are Buildroot's own prerequisites.
    assert {"host-genimage", "host-dosfstools", "host-mtools", "host-e2fsprogs"} <= set(packages)
