"""A Debian 13 guest that stands for a Pi with Raspberry Pi OS, behind a model of the Pi's firmware.

Two things are pretended. Debian's kernels have uprobes, so the guest hides them. They ignore the
reboot's `tryboot` argument, so the guest prints it as it shuts down, and this firmware reads it there.
"""

import hashlib
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wcrt.targets import payload
from wcrt.targets.connection import Connection, ConnectionLostError

HERE = Path(__file__).parent
PASSWORD = r"a rasp\berry $HOME"
HOST = "pi@stand-in"
SLOWER = 2
"""The firmware's watchdog gives an emulated CPU that much longer."""

FAULTS = {
    "panics": "rdinit=/usr/bin/false",
    "hangs": "rdinit=/usr/bin/sleep -- 9999",  # before anything has opened the watchdog
    "has no network": "module_blacklist=virtio_net",
}


@dataclass(frozen=True)
class Loaded:
    is_trial: bool
    kernel: Path
    initramfs: Path | None
    tree: Path
    overlays: list[Path]
    cmdline: str
    watchdog_s: int


def load(folder, tryboot):
    """What the firmware of a Pi 4B takes from a boot partition, by its documentation."""
    config, overlays, applies = {}, [], True
    for line in (folder / ("tryboot.txt" if tryboot else "config.txt")).read_text().splitlines():
        key, value = [*re.split("[= ]", line[:98], maxsplit=1), ""][:2]
        if line.startswith("["):
            applies = line in ("[all]", "[pi4]")
        elif applies and key == "dtoverlay":
            overlays.append(f"{value}.dtbo")
        elif applies:
            config[key] = value
    assert config["arm_64bit"] == "1"
    kernel, tree, prefix = (
        config.get("kernel", "kernel8.img"),
        "bcm2711-rpi-4-b.dtb",
        config.get("os_prefix", ""),
    )

    def locate(name):
        return folder / (name[1:] if name.startswith("/") else prefix + name)

    if not (locate(kernel).exists() and locate(tree).exists()):
        prefix = ""
    automatic = config.get("auto_initramfs") == "1" and Path(kernel).stem.replace("kernel", "initramfs")
    initramfs = config.get("initramfs", "").partition(" ")[0] or automatic
    overlay_folder = locate("overlays") if locate("overlays/README").exists() else folder / "overlays"
    cmdline = locate(config.get("cmdline", "cmdline.txt")).read_text().splitlines()[0]
    is_disarmed = initramfs and "watchdog_disarm=0" not in cmdline.split()
    return Loaded(
        tryboot,
        locate(kernel),
        locate(initramfs) if initramfs else None,
        locate(tree),
        [overlay_folder / name for name in overlays],
        cmdline,
        0 if is_disarmed else int(config.get("kernel_watchdog_timeout", 0)),
    )


def build():
    files = sorted(path for path in (HERE / "stand-in").rglob("*") if path.is_file())
    folder = payload.cache(
        *(path.read_bytes() for path in [HERE / "build-stand-in.sh", *files]), name="stand-in"
    )
    if not (folder / "whole").exists():
        shutil.rmtree(folder, ignore_errors=True)
        payload.build("the stand-in", "sh", HERE / "build-stand-in.sh", folder, cure="it needs root")
        (folder / "whole").touch()
    return folder


def clone(disks, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(
        ["cp", "--sparse=always", *(disks / name for name in ("root.img", "boot.img", "key")), folder],
        check=True,
    )
    return folder


class StandIn:
    def __init__(self, folder):
        """The folder has its disks and its key."""
        self.folder, self.config = folder, folder / "ssh_config"
        self.boots, self.fault = [], None
        """Each boot's Loaded; and what is wrong with trial kernels."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self._port = probe.getsockname()[1]
        self.config.write_text(
            f"HostName 127.0.0.1\nPort {self._port}\nIdentityFile {folder}/key\nIdentitiesOnly yes\n"
            f"UserKnownHostsFile {folder}/known_hosts\nStrictHostKeyChecking accept-new\n"
            f"KexAlgorithms curve25519-sha256\nControlMaster auto\nControlPath /tmp/wcrt-stand-in.%C\n"
            "ControlPersist 60\n"
        )
        self._login = Connection.over_ssh(HOST, self.config)
        self._root = Connection(HOST, self._login.ssh, password=PASSWORD)
        self._lock, self._is_off, self._is_cut = threading.Lock(), False, False
        self._booted = threading.Event()
        self._firmware = threading.Thread(target=self._keep_booting, daemon=True)
        self._firmware.start()

    def _start(self, loaded):
        assert all(path.exists() for path in (loaded.tree, *loaded.overlays))
        fault = FAULTS.get(self.fault, "") if loaded.is_trial else ""
        drives = (
            f"file={self.folder / name},format=raw,if=virtio,cache=unsafe"
            for name in ("root.img", "boot.img")
        )
        return subprocess.Popen(
            [
                *(
                    "setpriv",
                    "--pdeathsig",
                    "KILL",
                    "qemu-system-aarch64",
                    "-M",
                    "virt",
                    "-cpu",
                    "cortex-a72",
                ),
                *(
                    "-smp",
                    "2",
                    "-m",
                    "768M",
                    "-nodefaults",
                    "-display",
                    "none",
                    "-no-reboot",
                    "-serial",
                    "stdio",
                ),
                *("-kernel", loaded.kernel, "-append", f"{loaded.cmdline} {fault}"),
                *(("-initrd", loaded.initramfs) if loaded.initramfs else ()),
                *(word for drive in drives for word in ("-drive", drive)),
                *("-device", "i6300esb", "-device", "virtio-net-pci,netdev=net,romfile="),
                *("-netdev", f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{self._port}-:22"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def _keep_booting(self):
        tryboot, card = False, self.folder / "card"
        while True:
            with self._lock:
                if self._is_off:
                    return
                shutil.rmtree(card, ignore_errors=True)
                card.mkdir()
                subprocess.run(["mcopy", "-s", "-i", self.folder / "boot.img", "::", card], check=True)
                self.boots.append(loaded := load(card, tryboot and not self._is_cut))
                self._qemu, self._is_cut, tryboot = self._start(loaded), False, False
                self._booted.set()
            watchdog = threading.Timer(loaded.watchdog_s * SLOWER, self._qemu.kill)
            if loaded.watchdog_s:
                watchdog.start()
            with self._qemu, (self.folder / "console.log").open("ab", buffering=0) as log:
                log.write(f"\n== {loaded}\n".encode())
                for line in self._qemu.stdout:
                    log.write(line)
                    tryboot |= b"stand-in: reboot '0 tryboot'" in line
                    if b"stand-in: watchdog active" in line:
                        watchdog.cancel()
            watchdog.cancel()

    def cut_power(self):
        with self._lock:
            self._is_cut = True
            self._booted.clear()
            self._qemu.kill()
        self._booted.wait()

    def reboot(self):
        """As its user would, unless it is rebooting already; and then once more, if that was into a trial."""
        count = len(self.boots)
        while len(self.boots) == count or self.boots[-1].is_trial:
            with suppress(ConnectionLostError):
                self._root.run("sh", "-c", "[ -e /run/wcrt-kernel.rebooting ] || systemctl reboot")
            time.sleep(3)

    def log_out(self):
        subprocess.run(["ssh", "-F", self.config, "-O", "exit", HOST], capture_output=True)

    def close(self):
        with self._lock:
            self._is_off = True
            self._qemu.kill()
        self._firmware.join()

    def run(self, script):
        """As root, once the guest is up."""
        while self._firmware.is_alive():
            try:
                answer = self._root.run("sh", "-ec", script)
            except ConnectionLostError:
                time.sleep(1)
                continue
            assert not answer.status, answer.errors
            return answer.output
        raise AssertionError("the firmware found nothing to boot")

    def files(self):
        """Each file's size, age, owner and mode; and on the boot partition, its content."""
        script = (
            r"find / -xdev -type d -printf '%p\t%u %m\n' -o -printf '%p\t%u %m %s %T@ %l\n'; "
            r"find /boot/firmware -type d -printf '%p\t\n' -o -printf '%p\t' -exec sh -c 'md5sum <$0' {} \;"
        )
        self.run("true")
        lines = []
        self._root.run("sh", "-ec", script, on_line=lines.append)
        return dict(line.split("\t") for line in lines if "\t" in line)

    def what_booted(self):
        """The digest of what the firmware last loaded."""
        last = self.boots[-1]
        paths = (last.kernel, last.initramfs, last.tree, *last.overlays, self.folder / "card/config.txt")
        return hashlib.sha256(
            repr((last.cmdline, [path.read_bytes() for path in paths])).encode()
        ).hexdigest()
