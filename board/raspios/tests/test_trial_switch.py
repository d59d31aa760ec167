"""wcrt-kernel and the survey, on a folder that stands for Raspberry Pi OS."""

import os
import shutil
import subprocess

import pytest
from stand_in import HERE, load

RELEASE = "6.12.1+rpt-rpi-v8-rt"
TOOLS = {
    "systemctl": 'echo "$*" >"$WCRT_TEST_ROOT/asked"',
    "unshare": 'for last; do :; done; [ -z "$last" ] || echo made >"$last"',
    "sync": "",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


class Host:
    def __init__(self, folder):
        self.root, self.boot, self.packages = folder / "root", folder / "root/boot/firmware", folder / "debs"
        shutil.copytree(HERE / "stand-in/boot", self.boot)
        own = (
            "kernel8.img",
            "initramfs8",
            "bcm2711-rpi-4-b.dtb",
            "overlays/my-hat.dtbo",
            "overlays/vc4-kms-v3d.dtbo",
        )
        write(self.boot, dict.fromkeys(own, "own") | {"tryboot.txt": "kernel=mine.img\n"})
        write(self.root, {"etc/rpi-issue": "", "var/lib/x": "", "lib/modules/x": "", "run/x": ""})
        self.runs("root=/dev/vda", "6.12.1+rpt-rpi-v8")
        write(folder / "bin", {name: f"#!/bin/sh\n{text}\n" for name, text in TOOLS.items()})
        for tool in (folder / "bin").iterdir():
            tool.chmod(0o755)
        trees = f"usr/lib/linux-image-{RELEASE}"
        inside = (
            f"boot/vmlinuz-{RELEASE}",
            f"lib/modules/{RELEASE}/a.ko",
            f"{trees}/broadcom/bcm2711-rpi-4-b.dtb",
            f"{trees}/overlays/vc4-kms-v3d.dtbo",
        )
        control = "Package: k\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n"
        write(
            folder / "package",
            dict.fromkeys(inside, "rt") | {"DEBIAN/control": control.replace(": k", ": kernel")},
        )
        self.packages.mkdir()
        subprocess.run(["dpkg-deb", "-b", folder / "package", self.packages], check=True, capture_output=True)
        self._env = os.environ | {
            "WCRT_TEST_ROOT": str(self.root),
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
        }

    def runs(self, cmdline, release):
        version = "#1 SMP PREEMPT_RT" if release.endswith("rt") else "#1 SMP PREEMPT"
        write(
            self.root / "proc",
            {"cmdline": cmdline, "sys/kernel/osrelease": f"{release}\n", "sys/kernel/version": version},
        )
        write(self.root, {"sys/devices/system/cpu/possible": "0-3\n"})
        for name in ("run/wcrt-kernel.rebooting", "asked"):
            (self.root / name).unlink(missing_ok=True)

    def script(self, name, *words, status=0):
        done = subprocess.run(
            ["sh", HERE.parent / name, *words], env=self._env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).strip()

    def switch(self, *words, status=0):
        return self.script("wcrt-kernel", *words, status=status)

    def reboot(self):
        self.switch("reboot")
        loaded = load(self.boot, "--reboot-argument=0 tryboot" in (self.root / "asked").read_text())
        self.runs(loaded.cmdline, RELEASE if loaded.kernel.read_text() == "rt" else "6.12.1+rpt-rpi-v8")
        return loaded


@pytest.fixture
def host(tmp_path):
    if not shutil.which("dpkg-deb"):
        pytest.skip("needs dpkg-deb")
    return Host(tmp_path)


def test_a_trial_boots_the_packages_files_and_leaves_the_users(host):
    before, own = contents(host.boot), load(host.boot, False)
    host.switch("add", "rt", host.packages)
    host.switch("next", "rt", "--isolate", "3", "threadirqs")
    assert load(host.boot, False) == own
    assert all(
        path.read_bytes() == text for path, text in before.items() if text and path.name != "tryboot.txt"
    )
    trial = host.reboot()
    files = (trial.kernel, trial.tree, trial.initramfs, *trial.overlays)
    assert [path.read_text().strip() for path in files] == ["rt", "rt", "made", "rt", "own"]
    assert trial.watchdog_s and trial.cmdline.startswith(own.cmdline)
    assert {"panic=10", "threadirqs", "isolcpus=managed_irq,domain,3"} <= set(trial.cmdline.split())
    assert (host.switch("current"), host.switch("chosen")) == ("rt", "wcrt.kernel=own")

    host.switch("next", "stock")
    assert host.reboot().kernel == own.kernel and host.switch("current") == "stock"
    host.switch("next", "own")
    assert host.reboot() == own and host.switch("current") == "own"
    host.switch("clear")
    assert contents(host.boot) == before and not list((host.root / "var/lib/wcrt").iterdir())
    assert [path.name for path in (host.root / "lib/modules").iterdir()] == ["x"]


def test_a_firmware_that_passes_over_the_prefix_is_noticed(host):
    host.switch("add", "rt", host.packages)
    host.runs("wcrt.own=stock wcrt.kernel=rt", "6.12.1+rpt-rpi-v8")
    assert host.switch("current") == "unknown"


def test_nothing_changes_once_the_reboot_has_begun(host):
    host.switch("next", "stock")
    host.switch("reboot")
    host.switch("next", "own", status=255)
    assert load(host.boot, True).watchdog_s


def test_two_tryboot_files_of_the_users_are_both_kept(host):
    host.switch("next", "stock")
    (host.boot / "tryboot.txt").write_text("a newer one")
    before = contents(host.boot)
    assert "are yours" in host.switch("next", "stock", status=2)
    assert contents(host.boot) == before


@pytest.mark.parametrize(
    "words", [["rt"], ["own", "quiet"], ["stock", "panic=0"], ["stock", "init=/bin/sh"], ["../x"]]
)
def test_a_bad_choice_writes_nothing(host, words):
    before = contents(host.boot)
    assert host.switch("next", *words, status=2).startswith("wcrt-kernel: ")
    assert contents(host.boot) == before


def test_a_package_that_is_no_kernel_leaves_nothing(host, tmp_path):
    write(tmp_path / "bad", {"a.deb": "text"})
    assert "cannot unpack" in host.switch("add", "rt", tmp_path / "bad", status=2)
    assert not (host.boot / "wcrt/rt").exists() and host.switch("list").split()[0] == "stock"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({}, None),
        ({"autoboot.txt": "[all]\ntryboot_a_b=1\n"}, "another partition"),
        ({"config.txt": "os_prefix=current/\r\n"}, "os_prefix="),
        ({"config.txt": "include more.txt\r\n", "more.txt": "cmdline=mine.txt\n"}, "cmdline="),
        ({"cmdline.txt": "overlayroot=tmpfs root=/dev/vda"}, "read-only"),
    ],
)
def test_a_boot_of_the_users_own_making_is_an_obstacle(host, files, said):
    write(host.boot, files)
    (line,) = (
        line for line in host.script("survey.sh", "probes").splitlines() if line.startswith("obstacle=")
    )
    assert said in line if said else line == "obstacle="
