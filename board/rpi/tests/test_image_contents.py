"""What each Pi model needs, looked for in the built image: QEMU has only the 3B, without its firmware."""

import hashlib
import re
import subprocess
import zlib
from pathlib import Path

import pytest
from pi_firmware import MODELS, is_for_a_pi5, what_boots
from virtual_pi import copy_boot_partition, partition, unpack

ROOT = Path(__file__).parents[3]
KERNELS = {"dynamic": ".", "rt": "kernels/rt"}

# For SD, Ethernet, USB, serial and the header: the devices in each model's tree.
HEADER = {"brcm,bcm2835-aux-uart", "brcm,bcm2835-i2c", "brcm,bcm2835-spi"}
PI3 = HEADER | {"brcm,bcm2835-sdhost", "brcm,bcm2835-dma", "brcm,bcm2835-usb", "brcm,bcm2835-gpio"}
PI4 = HEADER | {"brcm,bcm2711-emmc2", "regulator-gpio", "brcm,bcm2711-genet-v5", "brcm,bcm2711-gpio"}
RP1 = {"raspberrypi,rp1-gem", "raspberrypi,rp1-gpio", "snps,dwc3", "snps,designware-i2c", "snps,dw-apb-ssi"}
PI5 = RP1 | {"brcm,bcm2712-sdhci", "brcm,bcm2712-pcie", "arm,pl011", "brcm,bcm2712-pm", "brcm,bcm2835-mbox"}
ESSENTIAL_DEVICES = {
    "3B": PI3 | {"usb424,ec00"},
    "3B+": PI3 | {"usb424,7800"},
    "Zero2W": PI3,
    "4B": PI4 | {"brcm,bcm2711-pcie"},
    "CM4": PI4 | {"brcm,bcm2835-usb"},
    "5": PI5 | {"brcm,bcm2712c0-pinctrl"},
    "5-D0": PI5 | {"brcm,bcm2712d0-pinctrl"},
}
DRIVERS_FOUND_BY_ID = {
    "pi4": "USB_NET_SMSC95XX SMSC_PHY USB_LAN78XX MICROCHIP_PHY BROADCOM_PHY USB_XHCI_PCI MMC_BLOCK",
    "pi5": "MISC_RP1 BROADCOM_PHY USB_XHCI_PLATFORM SERIAL_AMBA_PL011 MMC_BLOCK",
}

# Devices that are meant to have no platform driver.
NO_DRIVER = re.compile(
    r"""usb424, | ^pci | arm,cortex-a\d+$ | cache$ | ^brcm,bcm(2837|271\d)$ | arm,pl011   # found otherwise
      | hdmi | vc[456] | v3d | hvs | txp | pixelvalve | -vec$ | framebuffer | -mop | -dvp$   # display
      | bcm2711-hdmi-i2c | brcmstb-i2c | vchiq | pispbe   # the display's bus, camera
      | -bt$ | bcm7271-uart | fmac   # radios
      | i2c-mux-pinctrl | pcf85063a   # the CM4 board's clock, behind the camera's bus
      | pwm | leds | gpio-keys | nvram | nvmem-rmem | shared-dma-pool | bcm2835-system-timer""",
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


@pytest.fixture(scope="module")
def family(boot):
    return "pi5" if is_for_a_pi5(boot) else "pi4"


@pytest.fixture(params=MODELS)
def model(request, family):
    if ("pi5" in MODELS[request.param].filters) != (family == "pi5"):
        pytest.skip("this board takes the other image")
    return request.param


def config_text(folder):
    packed = (folder / "Image").read_bytes().split(b"IKCFG_ST", 1)[1]
    return zlib.decompressobj(wbits=31).decompress(packed).decode()


def config(folder):
    return dict(re.findall(r"^CONFIG_(\w+)=(.*)", config_text(folder), re.M))


def source_of(tree):
    return subprocess.check_output(["dtc", "-q", "--sort", "-I", "dtb", "-O", "dts", tree], text=True)


def enabled_devices(tree):
    """The `compatible` names of each node that is switched on."""
    for properties in re.findall(r"\{([^{}]*)", source_of(tree)):
        compatible = re.search(r"\bcompatible = (.*);", properties)
        if compatible and 'status = "disabled"' not in properties:
            yield re.findall(r'[^"\0 ]{2,}', compatible[1].replace("\\0", "\0"))


def test_the_download_is_small_and_its_checksum_right(image):
    packed = image.with_name(image.name.removesuffix(".xz") + ".xz")
    assert packed.stat().st_size < 100_000_000
    digest = hashlib.sha256(packed.read_bytes()).hexdigest()
    assert Path(f"{packed}.sha256").read_text().split() == [digest, packed.name]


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
@pytest.mark.parametrize("overlay", ["spi", "mcp2515"])
def test_every_device_has_a_built_in_driver(boot, family, model, kernel, overlay, tmp_path):
    folder = boot / KERNELS[kernel]
    loaded = what_boots(boot, model)
    assert (folder / loaded.device_tree.name).read_bytes() == loaded.device_tree.read_bytes()
    overlays = [boot / f"overlays/{overlay}.dtbo", *boot.glob("overlays/i2c.dtbo")]
    devices = list(enabled_devices(loaded.write_final_tree(tmp_path / "tree", *overlays)))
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
    assert [option for option in DRIVERS_FOUND_BY_ID[family].split() if built.get(option) != "y"] == []


def test_a_d0_chip_gets_what_mainline_describes(boot, family, tmp_path):
    if family != "pi5":
        pytest.skip("needs the Pi 5's image")

    def hardware(tree):
        labels = re.compile(r"gpio-line-names = |model = |raspberrypi,5-model-b")
        return [line for line in source_of(tree).splitlines() if not labels.search(line)]

    ours = what_boots(boot, "5-D0").write_final_tree(tmp_path / "tree")
    assert hardware(ours) == hardware(boot / "bcm2712-d-rpi-5-b.dtb")


def test_only_the_pi5_has_no_temperature_sensor(boot, family, model):
    assert ("thermal-zones" in source_of(what_boots(boot, model).device_tree)) == (family != "pi5")


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_kernel_has_what_the_fragments_ask_for(boot, family, kernel, tmp_path):
    (tmp_path / "config").write_text(config_text(boot / KERNELS[kernel]))
    folder = ROOT / "firmware/kernel"
    fragments = [path for path in folder.glob("*.config") if path.stem == kernel or path.stem not in KERNELS]
    fragments += [ROOT / "board/rpi/linux.config", ROOT / f"board/rpi/{family}/linux.config"]
    subprocess.run([folder / "check-config.sh", tmp_path / "config", *fragments], check=True)


def test_the_kernels_differ_in_preemption_alone(boot):
    dynamic, rt = (config(boot / folder) for folder in KERNELS.values())
    different = {option for option in dynamic | rt if dynamic.get(option) != rt.get(option)}
    assert "PREEMPT_RT" in different
    assert {option for option in different if not FOLLOWS_FROM_RT.fullmatch(option)} == set()
