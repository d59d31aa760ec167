"""What the Pi's boot firmware would load from a boot partition, as its documentation has it."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Model:
    filters: tuple
    mainline_tree: str
    vendor_tree: str
    firmware: tuple = ()
    overlays: tuple = ()
    """Those that the firmware applies unasked."""


PI3_FIRMWARE = ("bootcode.bin", "start.elf", "fixup.dat")
PI4_FIRMWARE = ("start4.elf", "fixup4.dat")
MODELS = {
    "3B": Model(("pi3",), "bcm2837-rpi-3-b.dtb", "bcm2710-rpi-3-b.dtb", PI3_FIRMWARE),
    "3B+": Model(("pi3", "pi3+"), "bcm2837-rpi-3-b-plus.dtb", "bcm2710-rpi-3-b-plus.dtb", PI3_FIRMWARE),
    "Zero2W": Model(("pi0", "pi02"), "bcm2837-rpi-zero-2-w.dtb", "bcm2710-rpi-zero-2-w.dtb", PI3_FIRMWARE),
    "4B": Model(("pi4",), "bcm2711-rpi-4-b.dtb", "bcm2711-rpi-4-b.dtb", PI4_FIRMWARE),
    "CM4": Model(("pi4", "cm4"), "bcm2711-rpi-cm4-io.dtb", "bcm2711-rpi-cm4.dtb", PI4_FIRMWARE),
    "5": Model(("pi5",), "bcm2712-rpi-5-b.dtb", "bcm2712-rpi-5-b.dtb"),
    "5-D0": Model(("pi5",), "bcm2712-rpi-5-b.dtb", "bcm2712-rpi-5-b.dtb", overlays=("bcm2712d0",)),
}
LINE_LIMIT = 98


@dataclass(frozen=True)
class Boot:
    kernel: Path
    device_tree: Path
    cmdline: str
    overlays: tuple

    def write_final_tree(self, path, *more_overlays):
        if overlays := [*self.overlays, *more_overlays]:
            subprocess.run(["fdtoverlay", "-i", self.device_tree, "-o", path, *overlays], check=True)
        else:
            shutil.copy(self.device_tree, path)
        return path


def is_for_a_pi5(folder):
    return (folder / MODELS["5"].mainline_tree).exists()


def config_lines(folder, name="config.txt"):
    path = folder / name
    for line in path.read_text(errors="replace").splitlines() if path.exists() else []:
        if line.startswith("include "):
            yield from config_lines(folder, line.split()[1])
        elif not line.startswith("#"):
            yield line[:LINE_LIMIT]


def settings(folder, model):
    applies = True
    for line in config_lines(folder):
        if line.startswith("["):
            applies = line.strip("[]") in ("all", *model.filters)
        elif applies and "=" in line:
            yield line.split("=", 1)


def what_boots(folder, model_name="3B"):
    model = MODELS[model_name]
    lines = list(settings(folder, model))
    config = dict(lines)
    assert config["arm_64bit"] == "1"
    mainline = config.get("upstream_kernel") == "1"
    kernel = config.get("kernel", "kernel8.img")
    tree = config.get("device_tree", model.vendor_tree)
    prefix = config.get("os_prefix", "upstream/" if mainline else "")

    def locate(name):
        return folder / (name[1:] if name.startswith("/") else prefix + name)

    if not (locate(kernel).exists() and locate(tree).exists()):
        prefix = ""
    # Mainline's name is preferred only once the prefix is settled, and is documented only for the Pi 3.
    if mainline and "device_tree" not in config and "pi3" in model.filters:
        tree = model.mainline_tree
    cmdline = locate(config.get("cmdline", "cmdline.txt")).read_text().splitlines()[0]
    assert locate(kernel).exists() and locate(tree).exists(), f"a Pi {model_name} would not boot"
    overlays = locate("overlays") if locate("overlays/README").exists() else folder / "overlays"
    names = [*model.overlays, *(value for name, value in lines if name == "dtoverlay")]
    return Boot(locate(kernel), locate(tree), cmdline, tuple(overlays / f"{name}.dtbo" for name in names))
