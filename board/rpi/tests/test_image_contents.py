"""What each Pi model needs, looked for in the built image: QEMU boots only a 3B, and without its firmware."""

import hashlib
import re
import subprocess
import zlib
from pathlib import Path

import pytest
from pi_firmware import MODELS, what_boots
from virtual_pi import copy_boot_partition, partition, unpack

ROOT = Path(__file__).parents[3]
KERNELS = {"dynamic": ".", "rt": "kernels/rt"}

# For SD, Ethernet and serial: the devices in each model's tree, then drivers that no tree names.
PI3 = {"brcm,bcm2835-sdhost", "brcm,bcm2835-dma", "brcm,bcm2835-usb", "brcm,bcm2835-aux-uart"}
ESSENTIAL_DEVICES = {
    "3B": PI3 | {"usb424,ec00"},
    "3B+": PI3 | {"usb424,7800"},
    "4B": {"brcm,bcm2711-emmc2", "regulator-gpio", "brcm,bcm2711-genet-v5", "brcm,bcm2835-aux-uart"},
}
DRIVERS_FOUND_BY_ID = (
    "USB_NET_SMSC95XX SMSC_PHY USB_LAN78XX MICROCHIP_PHY BROADCOM_PHY USB_XHCI_PCI MMC_BLOCK"
)

# Devices that are meant to have no platform driver.
NO_DRIVER = re.compile(
    r"""usb424, | ^pci | arm,cortex-a\d+$ | cache$ | raspberrypi,\d-model   # found by other means
      | hdmi | vc[45] | v3d | hvs | txp | pixelvalve | -vec$ | framebuffer | vchiq   # display, camera
      | -bt$ | fmac   # radios
      | i2c | pwm | leds | nvram | nvmem-rmem | bcm2835-system-timer""",
    re.X,
)

# What Kconfig itself derives from PREEMPT_RT.
FOLLOWS_FROM_RT = re.compile(
    r"PREEMPT(_RT|_BUILD|_DYNAMIC)?|RCU_BOOST(_DELAY)?|RCU_NOCB_CPU_CB_BOOST"
    r"|QUEUED_RWLOCKS|SOFTIRQ_ON_OWN_STACK|UNINLINE_SPIN_UNLOCK"
)


@pytest.fixture(scope="module")
def card(image, tmp_path_factory):
    path = tmp_path_factory.mktemp("contents") / "card.img"
    unpack(image, path)
    return path


@pytest.fixture(scope="module")
def boot(card):
    return copy_boot_partition(card, card.parent / "boot")


def config_text(folder):
    packed = (folder / "Image").read_bytes().split(b"IKCFG_ST", 1)[1]
    return zlib.decompressobj(wbits=31).decompress(packed).decode()


def config(folder):
    return dict(re.findall(r"^CONFIG_(\w+)=(.*)", config_text(folder), re.M))


def enabled_devices(tree):
    """The `compatible` names of each node that is switched on."""
    source = subprocess.check_output(["dtc", "-q", "-I", "dtb", "-O", "dts", tree], text=True)
    for properties in re.findall(r"\{([^{}]*)", source):
        compatible = re.search(r"\bcompatible = (.*);", properties)
        if compatible and 'status = "disabled"' not in properties:
            yield re.findall(r'[^"\0 ]{2,}', compatible[1].replace("\\0", "\0"))


def test_the_download_is_small_and_its_checksum_right(image):
    packed = image.with_name(image.name.removesuffix(".xz") + ".xz")
    assert packed.stat().st_size < 100_000_000
    digest = hashlib.sha256(packed.read_bytes()).hexdigest()
    assert Path(f"{packed}.sha256").read_text().split() == [digest, packed.name]


@pytest.mark.parametrize("model", MODELS)
def test_the_firmware_finds_its_files_and_the_kernel_its_root(card, boot, model):
    for name in MODELS[model].firmware:
        assert (boot / name).stat().st_size > 1000
    with card.open("rb") as file:
        table = file.read(512)
    assert table[450] == 0x0C, "the first partition must be FAT"
    signature = int.from_bytes(table[440:444], "little")
    assert f"root=PARTUUID={signature:08x}-02" in what_boots(boot, model).cmdline.split()
    assert partition(card, 2)[1] > 0


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", MODELS)
def test_every_device_has_a_built_in_driver(boot, model, kernel):
    folder = boot / KERNELS[kernel]
    devices = list(enabled_devices(folder / MODELS[model].mainline_tree))
    assert ESSENTIAL_DEVICES[model] <= {name for names in devices for name in names}

    # A driver's match table holds each name in a field of 128 bytes.
    binary = (folder / "Image").read_bytes()
    orphans = [
        names
        for names in devices
        if not any(name.encode().ljust(128, b"\0") in binary or NO_DRIVER.search(name) for name in names)
    ]
    assert orphans == []
    built = config(folder)
    assert [option for option in DRIVERS_FOUND_BY_ID.split() if built.get(option) != "y"] == []


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_kernel_has_what_the_fragments_ask_for(boot, kernel, tmp_path):
    (tmp_path / "config").write_text(config_text(boot / KERNELS[kernel]))
    folder = ROOT / "firmware/kernel"
    fragments = [path for path in folder.glob("*.config") if path.stem == kernel or path.stem not in KERNELS]
    command = [folder / "check-config.sh", tmp_path / "config", ROOT / "board/rpi/linux.config", *fragments]
    subprocess.run(command, check=True)


def test_the_kernels_differ_in_preemption_alone(boot):
    dynamic, rt = (config(boot / folder) for folder in KERNELS.values())
    different = {option for option in dynamic | rt if dynamic.get(option) != rt.get(option)}
    assert "PREEMPT_RT" in different
    assert {option for option in different if not FOLLOWS_FROM_RT.fullmatch(option)} == set()
