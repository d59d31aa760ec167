"""wcrt-kernel under busybox, on a folder that stands for a Pi."""

import gzip
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from pi_firmware import MODELS, what_boots

from wcrt.model.boot import Boot

RPI = Path(__file__).parents[1]
WCRT_KERNEL = RPI.parents[1] / "firmware/overlay/card/usr/bin/wcrt-kernel"
DYNAMIC, RT, OWN = "#1 SMP PREEMPT_DYNAMIC Mon", "#1 SMP PREEMPT_RT Mon", "#7 SMP PREEMPT_RT Tue"
SWITCH_FILES = ("next.txt", "cmdline-a.txt", "cmdline-b.txt")

pytestmark = pytest.mark.skipif(not shutil.which("busybox"), reason="needs busybox")


def banner(version):
    return f"Linux version 6.12.0 (builder@computer) (gcc 14) {version}\n"


def put_kernel(folder, version, vendor=False):
    folder.mkdir(parents=True)
    image = bytes(56) + b"ARM\x64" + bytes(100) + banner(version).encode() + bytes(100)
    (folder / ("kernel8.img" if vendor else "Image")).write_bytes(gzip.compress(image) if vendor else image)
    for model in MODELS.values():
        (folder / (model.vendor_tree if vendor else model.mainline_tree)).write_bytes(b"\xd0\x0d\xfe\xed")
    return folder


class FakePi:
    def __init__(self, root, family="pi4"):
        self.root, self.boot = root, root / "boot"
        shutil.copytree(RPI / "overlay", root)
        shutil.copytree(RPI / family / "overlay", root, dirs_exist_ok=True)
        shutil.copytree(RPI.parents[1] / "firmware/overlay/common/usr", root / "usr", dirs_exist_ok=True)
        put_kernel(self.boot, DYNAMIC)
        put_kernel(self.boot / "kernels/rt", RT)
        for name in ("config.txt", f"{family}/cmdline.txt"):
            shutil.copy(RPI / name, self.boot)
        for name in SWITCH_FILES:
            self.write(f"boot/{name}", "\n" * 512)
        self.write("proc/device-tree/compatible", "raspberrypi,3-model-b\0brcm,bcm2837\0")
        self.write("sys/devices/system/cpu/possible", "0-3\n")
        (root / "run").mkdir()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def running(self, version, modes="none voluntary (full)", cmdline=""):
        self.write("proc/version", banner(version))
        self.write("proc/sys/kernel/version", version + "\n")
        self.write("proc/cmdline", cmdline + "\n")
        self.write("sys/kernel/debug/sched/preempt", modes + " \n")

    def run(self, *arguments, prelude=""):
        command = ["busybox", "sh", "-c", f'{prelude}\n. "$0"', WCRT_KERNEL, *arguments]
        environment = {**os.environ, "WCRT_TEST_ROOT": str(self.root)}
        return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=self.root)

    def ok(self, *arguments):
        result = self.run(*arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def files(self):
        return {path: path.read_bytes() for path in self.boot.rglob("*") if path.is_file()}


@pytest.fixture
def pi(tmp_path):
    return FakePi(tmp_path / "pi")


def test_list_names_the_models_and_marks_the_next(pi):
    assert [line.split()[0] for line in pi.ok("list").splitlines()] == ["none", "voluntary", "full", "rt"]
    pi.ok("next", "rt")
    assert [line.split()[0] for line in pi.ok("list").splitlines() if "(next boot)" in line] == ["rt"]


def test_a_pi5_has_the_models_of_its_own_kernel(tmp_path):
    pi = FakePi(tmp_path / "pi", "pi5")
    assert [line.split()[0] for line in pi.ok("list").splitlines()] == ["full", "lazy", "rt"]
    assert "there are: full lazy rt" in pi.run("next", "none").stderr
    pi.ok("next", "lazy")
    assert what_boots(pi.boot, "5").cmdline.endswith(" wcrt.kernel=lazy preempt=lazy")
    pi.running(DYNAMIC, "full (lazy)")
    assert pi.ok("current") == "lazy\n"


@pytest.mark.parametrize("name", ["none", "voluntary", "full", "rt"])
def test_every_board_boots_the_choice(pi, name):
    pi.ok("next", "rt", "old=1")
    pi.ok("next", name, "nosmt", "*", r"a\nb")
    base = (RPI / "pi4/cmdline.txt").read_text().split()
    preempt = [] if name == "rt" else [f"preempt={name}"]
    for model in MODELS:
        boot = what_boots(pi.boot, model)
        assert boot.kernel == pi.boot / ("kernels/rt/Image" if name == "rt" else "Image")
        assert boot.device_tree == boot.kernel.with_name(MODELS[model].mainline_tree)
        assert boot.cmdline.split() == [*base, f"wcrt.kernel={name}", *preempt, "nosmt", "*", r"a\nb"]


@pytest.mark.parametrize("model", MODELS)
def test_a_new_card_boots_every_board_with_its_own_tree(pi, model):
    assert what_boots(pi.boot, model).device_tree == pi.boot / MODELS[model].mainline_tree


def test_the_longest_choice_fits_its_sector(pi):
    put_kernel(pi.boot / "kernels" / ("x" * 32), OWN, vendor=True)
    pi.ok("next", "x" * 32)
    assert (pi.boot / "next.txt").stat().st_size == 512


@pytest.mark.parametrize("option", [["--isolate", "2"], ["--isolate=2"]])
def test_isolate(pi, option):
    pi.ok("next", "rt", "quiet", *option)
    assert what_boots(pi.boot).cmdline.endswith("isolcpus=managed_irq,domain,2 nohz_full=2 irqaffinity=0,1,3")


def test_a_switch_only_overwrites_sectors(pi):
    def layout():
        return {path: (path.stat().st_ino, path.stat().st_size) for path in pi.files()}

    before = layout()
    for name in ("rt", "none", "full"):
        pi.ok("next", name, "--isolate", "3")
        assert layout() == before


@pytest.mark.parametrize("earlier_switches", [0, 1, 2])
@pytest.mark.parametrize("victim", ["cmdline-", "next.txt"])
def test_a_write_that_is_lost_leaves_the_old_choice(pi, earlier_switches, victim):
    for count in range(earlier_switches):
        pi.ok("next", "none", f"old={count}")
    before = what_boots(pi.boot)
    failing_dd = f'dd() {{ case $1 in *{victim}*) return 1 ;; esac; busybox dd "$@"; }}'
    result = pi.run("next", "rt", "new=1", prelude=failing_dd)
    assert result.returncode == 2 and "cannot write" in result.stderr
    assert what_boots(pi.boot) == before


@pytest.mark.parametrize("content", [None, b"", b"os_prefix=gone/\r\n" * 50, b"\xff" * 512])
def test_a_missing_or_damaged_choice_boots_the_default_and_is_mended(pi, content):
    pi.ok("next", "rt")
    (pi.boot / "next.txt").unlink()
    if content is not None:
        (pi.boot / "next.txt").write_bytes(content)
    assert what_boots(pi.boot).kernel == pi.boot / "Image"
    pi.ok("next", "rt")
    assert what_boots(pi.boot).kernel == pi.boot / "kernels/rt/Image"


def test_a_cmdline_saved_by_notepad(pi):
    (pi.boot / "cmdline.txt").write_bytes(b"\xef\xbb\xbfroot=/dev/x mine\r\n")
    pi.ok("next", "rt")
    assert what_boots(pi.boot).cmdline == "root=/dev/x mine wcrt.kernel=rt"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "usage"),
        (["next"], "usage"),
        (["list", "all"], "usage"),
        (["next", "RT"], "there are: none voluntary full rt"),
        (["next", ".."], "no kernel is named"),
        (["next", ""], "no kernel is named"),
        (["next", "rt", "--isolate"], "needs a CPU"),
        (["next", "rt", "--isolate", "0"], "from 1 to 3"),
        (["next", "rt", "--isolate", "4"], "from 1 to 3"),
        (["next", "rt", "--isolate="], "from 1 to 3"),
        (["next", "rt", "--isolate", "3", "isolcpus=2"], "given twice"),
        (["next", "rt", "--quiet"], "unknown option"),
        (["next", "rt", "root=/dev/sda"], "unbootable"),
        (["next", "none", "preempt=full"], "set by the kernel's name"),
        (["next", "rt", "two words"], "not one word"),
        (["next", "rt", "two\nlines"], "not one word"),
        (["next", "rt", "x" * 500], "511 fit"),
        (["add", "rt", "boot"], "already a kernel"),
        (["add", "none", "boot"], "already a kernel"),
        (["add", "../up", "boot"], "cannot be a kernel's name"),
        (["add", "mine", "nowhere"], "not a folder"),
        (["add", "mine", "run"], "holds no kernel"),
        (["remove", "rt"], "part of the image"),
        (["remove", "none"], "part of the image"),
    ],
)
def test_bad_input_changes_nothing(pi, arguments, complaint):
    before = pi.files()
    result = pi.run(*arguments)
    assert result.returncode == 2 and complaint in result.stderr
    assert pi.files() == before


@pytest.mark.parametrize(
    ("version", "modes", "asked", "name"),
    [
        (DYNAMIC, "(none) voluntary full", "none", "none"),
        (DYNAMIC, "none (voluntary) full", "none", "voluntary"),
        (DYNAMIC, "none voluntary (full)", "rt", "full"),
        (DYNAMIC, "none voluntary (full)", "mine", "full"),
        (DYNAMIC, "", "none", "unknown"),
        (RT, "", "rt", "rt"),
        (OWN, "", "mine", "mine"),
        (OWN, "", "rt", "unknown"),
        ("#1 SMP PREEMPT", "", "full", "unknown"),
    ],
)
def test_current_is_what_runs_not_what_was_asked(pi, version, modes, asked, name):
    put_kernel(pi.boot / "kernels/mine", OWN, vendor=True)
    pi.running(version, modes, f"ro wcrt.kernel={asked}")
    result = pi.run("current")
    assert (result.stdout, result.returncode) == (name + "\n", 1 if name == "unknown" else 0)


@pytest.mark.parametrize(("vendor", "console"), [(False, "ttyS1"), (True, "serial0")])
def test_add_boot_and_remove(pi, tmp_path, vendor, console):
    before = set(pi.files())
    pi.ok("add", "mine", put_kernel(tmp_path / "my kernel", OWN, vendor))
    assert pi.ok("list").splitlines()[-1].startswith("mine ")
    pi.ok("next", "mine", "preempt=none")
    for model in MODELS:
        boot = what_boots(pi.boot, model)
        assert boot.kernel.parent == pi.boot / "kernels/mine"
        assert f"console={console},115200" in boot.cmdline.split()
    assert "choose another first" in pi.run("remove", "mine").stderr
    pi.ok("next", "full")
    pi.ok("remove", "mine")
    assert set(pi.files()) == before


def test_a_replaced_kernel_is_not_taken_for_the_running_one(pi, tmp_path):
    put_kernel(pi.boot / "kernels/mine", OWN)
    pi.running(OWN, "", "wcrt.kernel=mine")
    assert pi.ok("current") == "mine\n"
    pi.ok("remove", "mine")
    pi.ok("add", "mine", put_kernel(tmp_path / "newer", "#8 SMP PREEMPT_RT Wed"))
    assert pi.run("current").stdout == "unknown\n"


def test_a_kernel_that_could_not_boot_is_not_chosen(pi):
    folder = put_kernel(pi.boot / "kernels/mine", OWN)
    (folder / "bcm2837-rpi-3-b.dtb").unlink()
    assert "lacks this board's device tree, bcm2837-rpi-3-b.dtb" in pi.run("next", "mine").stderr
    (folder / "Image").write_bytes(b"\x7fELF" + bytes(100))
    assert "not an arm64 kernel" in pi.run("next", "mine").stderr
    assert what_boots(pi.boot).kernel == pi.boot / "Image"


def test_the_choice_can_be_read_back_with_its_words(pi):
    assert pi.ok("chosen") == "wcrt.kernel=full preempt=full\n"
    pi.ok("next", "rt", "--isolate", "3", "quiet")
    assert Boot.of("rt", pi.ok("chosen")) == Boot("rt", ("quiet",), 3)
