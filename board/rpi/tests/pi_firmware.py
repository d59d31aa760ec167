"""What the Pi's boot firmware would load from a boot partition, as its documentation has it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Model:
    filters: tuple
    mainline_tree: str
    vendor_tree: str
    firmware: tuple


PI3_FIRMWARE = ("bootcode.bin", "start.elf", "fixup.dat")
MODELS = {
    "3B": Model(("pi3",), "bcm2837-rpi-3-b.dtb", "bcm2710-rpi-3-b.dtb", PI3_FIRMWARE),
    "3B+": Model(("pi3", "pi3+"), "bcm2837-rpi-3-b-plus.dtb", "bcm2710-rpi-3-b-plus.dtb", PI3_FIRMWARE),
    "4B": Model(("pi4",), "bcm2711-rpi-4-b.dtb", "bcm2711-rpi-4-b.dtb", ("start4.elf", "fixup4.dat")),
}
LINE_LIMIT = 98


@dataclass(frozen=True)
class Boot:
    kernel: Path
    device_tree: Path
    cmdline: str


def config_lines(folder, name="config.txt"):
    path = folder / name
    for line in path.read_text(errors="replace").splitlines() if path.exists() else []:
        if line.startswith("include "):
            yield from config_lines(folder, line.split()[1])
        elif not line.startswith("#"):
            yield line[:LINE_LIMIT]


def settings(folder, model):
    found, applies = {}, True
    for line in config_lines(folder):
        if line.startswith("["):
            applies = line.strip("[]") in ("all", *model.filters)
        elif applies and "=" in line:
            name, value = line.split("=", 1)
            found[name] = value
    return found


def what_boots(folder, model_name="3B"):
    model = MODELS[model_name]
    config = settings(folder, model)
    assert config["arm_64bit"] == "1"
    mainline = config.get("upstream_kernel") == "1"
    kernel = config.get("kernel", "kernel8.img")
    tree = config.get("device_tree", model.mainline_tree if mainline else model.vendor_tree)
    prefix = config.get("os_prefix", "upstream/" if mainline else "")

    def locate(name):
        return folder / (name[1:] if name.startswith("/") else prefix + name)

    if not (locate(kernel).exists() and locate(tree).exists()):
        prefix = ""
    cmdline = locate(config.get("cmdline", "cmdline.txt")).read_text().splitlines()[0]
    assert locate(kernel).exists() and locate(tree).exists(), f"a Pi {model_name} would not boot"
    return Boot(locate(kernel), locate(tree), cmdline)
