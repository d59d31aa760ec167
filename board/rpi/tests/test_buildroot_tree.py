"""The BR2_EXTERNAL tree: by itself, and in the Buildroot checkout that WCRT_BUILDROOT names."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

EXTERNAL = Path(__file__).parents[3] / "buildroot-ext"
DEFCONFIGS = {path.name: path.read_text() for path in sorted(EXTERNAL.glob("configs/*"))}
PI4, PI5 = DEFCONFIGS["wcrt_rpi_defconfig"], DEFCONFIGS["wcrt_rpi5_defconfig"]


@pytest.fixture(scope="module", params=DEFCONFIGS)
def name(request):
    return request.param


def options(defconfig):
    return {line for line in defconfig.splitlines() if re.match(r"(# )?BR2_", line)}


def test_every_path_in_the_defconfig_exists(name):
    paths = re.findall(r"\$\(BR2_EXTERNAL_WCRT_PATH\)/([^ \"]+)", DEFCONFIGS[name])
    assert paths and [path for path in paths if not (EXTERNAL / path).exists()] == []


def test_every_kernel_fragment_is_used(name):
    recipes = DEFCONFIGS[name] + (EXTERNAL / "package/linux-rt/linux-rt.mk").read_text()
    for fragment in (EXTERNAL.parent / "firmware/kernel").glob("*.config"):
        assert f"firmware/kernel/{fragment.name}" in recipes


def test_the_two_images_have_the_same_programs():
    may_differ = re.compile(r"HEADERS|CHECK_HASHES|CUSTOM_VERSION_VALUE|DTS_NAME|RPI_FIRMWARE")
    different = options(PI4) ^ options(PI5.replace("pi5", "pi4"))
    assert {line for line in different if not may_differ.search(line)} == set()


@pytest.mark.parametrize("package", ["linux", "linux-headers"])
def test_the_pinned_kernel_has_a_hash(package):
    version = re.search(r'CUSTOM_VERSION_VALUE="(.*)"', PI4)[1]
    hashes = (EXTERNAL / f"patches/{package}/{package}.hash").read_text()
    assert re.search(rf"^sha256  [0-9a-f]{{64}}  linux-{re.escape(version)}\.tar\.xz$", hashes, re.M)
    assert "BR2_DOWNLOAD_FORCE_CHECK_HASHES=y" in PI4


@pytest.fixture(scope="module")
def buildroot():
    if "WCRT_BUILDROOT" not in os.environ:
        pytest.skip("set WCRT_BUILDROOT to a Buildroot 2025.02 checkout")
    return Path(os.environ["WCRT_BUILDROOT"]).resolve()


@pytest.fixture(scope="module")
def output(buildroot, name, tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    command = ["make", "-C", buildroot, f"O={folder}", f"BR2_EXTERNAL={EXTERNAL}", name]
    subprocess.run(command, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def packages(output):
    return json.loads(
        subprocess.check_output(["make", "-s", "--no-print-directory", "-C", output, "show-info"])
    )


def test_check_package_objects_only_to_the_pi5s_unchecked_kernel(buildroot):
    files = [path for path in EXTERNAL.rglob("*") if path.is_file()]
    result = subprocess.run([buildroot / "utils/check-package", "-b", *files], capture_output=True, text=True)
    unchecked = f"{EXTERNAL}/configs/wcrt_rpi5_defconfig:0: missing BR2_DOWNLOAD_FORCE_CHECK_HASHES\n"
    assert result.stdout == unchecked, result.stderr


def test_loading_the_defconfig_loses_no_option(output, name):
    assert options(DEFCONFIGS[name]) - set((output / ".config").read_text().splitlines()) == set()


def test_every_download_but_the_pi5s_kernel_has_a_hash(buildroot, packages):
    downloads = [
        (download["source"], package["hashes"])
        for package in packages.values()
        for download in package.get("downloads", [])
        if not download["uris"][0].startswith("local")
    ]
    assert len(downloads) > 40
    for source, hash_files in downloads:
        hashed = any(f"  {source}\n" in (buildroot / file).read_text() for file in hash_files)
        assert hashed or source.startswith("linux-7.3."), source


def test_the_tools_that_make_the_image_are_built(packages):
    # genimage calls the other three. xz and sha256sum are Buildroot's own prerequisites.
    assert {"host-genimage", "host-dosfstools", "host-mtools", "host-e2fsprogs"} <= set(packages)
