"""A Pi 3B in QEMU that boots a copy of the SD image, reading its boot partition anew at each reset.

QEMU has no Pi 5. That card boots on the generic machine, with the Pi 5's CPU and none of its devices.

By hand: python board/rpi/tests/virtual_pi.py IMAGE FOLDER
"""

import lzma
import os
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

from pi_firmware import is_for_a_pi5, what_boots

SECTOR_BYTES = 512
CARD_BYTES = 2 << 30
PATIENCE_S = 600
SSH_CONFIG = """\
Host pi
    HostName 127.0.0.1
    Port {port}
    User root
    IdentityFile "{folder}/key"
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile "{folder}/known_hosts"
    StrictHostKeyChecking accept-new
    BatchMode yes
    ConnectTimeout 120
    # A key exchange takes the emulated CPU seconds: use the cheapest, once a boot.
    KexAlgorithms curve25519-sha256
    ControlMaster auto
    ControlPath "{folder}/master"
    ControlPersist 600
"""


def unpack(image, card):
    with (lzma.open if image.suffix == ".xz" else open)(image, "rb") as source, card.open("wb") as copy:
        shutil.copyfileobj(source, copy)


def partition(card, number):
    """Its offset and size in bytes."""
    with card.open("rb") as file:
        start, sectors = struct.unpack_from("<II", file.read(SECTOR_BYTES), 446 + 16 * (number - 1) + 8)
    return start * SECTOR_BYTES, sectors * SECTOR_BYTES


def mtools(tool, card, *arguments):
    subprocess.run([tool, "-i", f"{card}@@{partition(card, 1)[0]}", *arguments], check=True)


def copy_boot_partition(card, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    mtools("mcopy", card, "-s", "::*", folder)
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(1)
    return result


class VirtualPi:
    def __init__(self, image, folder):
        self.folder = folder
        self.card = folder / "card.img"
        self.console = folder / "console.log"
        self.ssh_config = folder / "ssh_config"
        self.port = free_port()
        self.network = f"user,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22"
        # Guest time follows its instructions, so a busy host does not drown it in timer interrupts.
        self.clock = {"-icount": "shift=1,sleep=off"}
        self._power = threading.Lock()
        self._qemu = self._firmware = None

        self.console.touch()
        unpack(image, self.card)
        os.truncate(self.card, CARD_BYTES)
        self.is_pi5 = is_for_a_pi5(copy_boot_partition(self.card, folder / "boot"))
        self.ssh_config.write_text(SSH_CONFIG.format(port=self.port, folder=folder))
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)

    def copy_key_as_windows_would(self):
        notepad = self.folder / "id_ed25519.pub.txt"
        notepad.write_text((self.folder / "key.pub").read_text(), encoding="utf-8-sig", newline="\r\n")
        mtools("mcopy", self.card, notepad, "::")

    def _pi3(self, folder):
        boot = what_boots(folder, "3B")
        tree = boot.write_final_tree(self.folder / "final.dtb")
        # The console is the mini UART, which is QEMU's second port.
        machine = ["-M", "raspi3b", "-serial", "null", "-drive", f"if=sd,format=raw,file={self.card}"]
        return [*machine, "-kernel", boot.kernel, "-dtb", tree, "-append", boot.cmdline]

    def _pi5(self, folder):
        boot = what_boots(folder, "5")
        machine = ["-M", "virt", "-cpu", "cortex-a76", "-smp", "4", "-m", "1G"]
        machine += ["-drive", f"if=none,id=card,format=raw,file={self.card}"]
        machine += ["-blockdev", "null-co,node-name=ssd,read-zeroes=on"]
        for device in ("sdhci-pci", "sd-card,drive=card", "qemu-xhci", "usb-uas", "scsi-hd,drive=ssd"):
            machine += ["-device", device]
        return [*machine, "-kernel", boot.kernel, "-append", boot.cmdline.replace("ttyAMA10", "ttyAMA0")]

    def _start_qemu(self):
        machine = self._pi5 if self.is_pi5 else self._pi3
        self._console_start = self.console.stat().st_size
        options = {
            **self.clock,
            "-netdev": f"{self.network},id=net",
            "-device": "usb-net,netdev=net",
            "-chardev": f"stdio,id=console,logfile={self.console},logappend=on",
            "-serial": "chardev:console",
            "-display": "none",
        }
        command = ["qemu-system-aarch64", "-no-reboot"]
        command += machine(copy_boot_partition(self.card, self.folder / "boot"))
        command += [word for option in options.items() for word in option]
        with (self.folder / "qemu.log").open("a") as log:
            self._qemu = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log
            )

    def _restart_at_each_reset(self):
        qemu = self._qemu
        while qemu.wait() == 0:
            with self._power:
                if self._qemu is None:
                    return
                self._start_qemu()
                qemu = self._qemu

    def power_on(self):
        self._start_qemu()
        self._firmware = threading.Thread(target=self._restart_at_each_reset, daemon=True)
        self._firmware.start()

    def pull_the_plug(self):
        with self._power:
            qemu, self._qemu = self._qemu, None
        if qemu:
            qemu.kill()
            self._firmware.join()

    def type_on_console(self, text):
        self._qemu.stdin.write(text.encode())
        self._qemu.stdin.flush()

    def ssh_command(self, command, *options):
        return ["ssh", "-n", "-F", self.ssh_config, *options, "pi", command]

    def ssh(self, command, *options):
        assert self._firmware.is_alive(), f"QEMU has stopped: see qemu.log in {self.folder}"
        command = self.ssh_command(command, *options)
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)

    def run(self, command):
        result = self.ssh(command)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout.strip()

    def boot_id(self):
        return self.ssh("cat /proc/sys/kernel/random/boot_id").stdout

    def console_shows(self, text):
        """Whether the text has appeared since the last reset."""
        return text.encode() in self.console.read_bytes()[self._console_start :]

    def wait_for_boot(self, old_id=""):
        def is_up():
            listening = self.console_shows("wcrt: ssh root@") and self.console_shows("wcrt login:")
            return listening and self.boot_id() not in ("", old_id)

        wait_until(is_up, f"a boot: see {self.console}")

    def reboot(self, command="reboot"):
        old_id = self.boot_id()
        self.ssh(command)
        self.wait_for_boot(old_id)


def main(image, folder):
    folder.mkdir(parents=True)
    pi = VirtualPi(image, folder)
    pi.copy_key_as_windows_would()
    pi.power_on()
    try:
        pi.wait_for_boot()
        print(f"ssh -F {pi.ssh_config} pi\nCtrl-C pulls the plug. Times in QEMU mean nothing.", flush=True)
        threading.Event().wait()
    except KeyboardInterrupt:
        pass
    finally:
        pi.pull_the_plug()


if __name__ == "__main__":
    if len(sys.argv) != 3 or not Path(sys.argv[1]).is_file() or Path(sys.argv[2]).exists():
        sys.exit(f"usage: {sys.argv[0]} IMAGE FOLDER (a new folder, for the card, the SSH key and the logs)")
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
