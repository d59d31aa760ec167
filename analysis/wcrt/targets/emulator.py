"""The emulated board: QEMU with counted instructions, started again whenever the guest reboots."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.targets import payload, qemu
from wcrt.targets.builds import Build

KERNELS = ("stock", "rt")
HOST_ALIAS = "emulated-board"

TOOLS = {
    qemu.PROGRAM: "qemu-system-arm",
    "mmdebstrap": "mmdebstrap debian-archive-keyring",
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu",
    "make": "make",
    "cpio": "cpio",
    "xz": "xz-utils",
    "setpriv": "util-linux",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
}
# With addresses that change, QEMU would translate every program anew each time that it starts.
_COMMAND_LINE = "console=ttyAMA0 quiet panic=-1 cryptomgr.notests norandmaps wcrt.time=instruction-counted"
_POWER_OFF = re.compile("Requesting system poweroff|reboot: Power down|terminating on signal")
_NEXT = re.compile(r"^wcrt-emulator: next (\S+)(.*)$", re.MULTILINE)
_LAST_BREATH_S = 5
_BASE_SCRIPTS = ("build-base.sh", "pack-kernel.sh", "pack-modules.sh")
_PACE = re.compile(rb"wcrt-emulator: pace (on|off)")


@dataclass(frozen=True)
class Image:
    base: Path
    kernels: Mapping[str, Path]
    """Each folder has an Image and its modules.cpio."""
    payload: bytes
    key: bytes
    """The same for as long as the programs and scripts are."""


def _script(name: str) -> Path:
    return payload.sources() / "board" / "emulator" / name


def _build_base(say: Callable[[str], None]) -> Path:
    script = _script("build-base.sh")
    base = payload.cache(*(_script(name).read_bytes() for name in _BASE_SCRIPTS), name="emulator")
    with payload.sealed(base) as is_whole:
        if not is_whole:
            say("Building the emulated board from Debian's packages. This happens once and takes a minute.")
            payload.build(
                "the emulated board",
                "sh",
                script,
                base,
                cure="it needs Debian's archive and 1.5 GB of disk",
            )
    return base


def _pack(build: Build) -> Path:
    if build.name in KERNELS:
        raise WcrtError(f"the emulated board already has a kernel '{build.name}' (choose another name)")
    with build.file.open("rb") as file:
        head = file.read(60)
    if not (head.endswith(b"ARMd") or head.startswith(b"\x1f\x8b")):
        raise WcrtError(
            f"{build.file} is not an arm64 kernel (give its build folder, or arch/arm64/boot/Image)"
        )
    folder = payload.cache(build.digest, str(build.folder), name="kernel")
    with payload.sealed(folder):
        words = (_script("pack-kernel.sh"), build.file, build.folder or "/dev/null", folder)
        payload.build(f"the modules of {build.name}", "sh", *words, cure="check that they can be read")
    return folder


def build_image(say: Callable[[str], None], builds: Sequence[Build] = ()) -> Image:
    """Debian's part is built once. Ours is brought up to date at each call."""
    payload.require(TOOLS, "the emulated board")
    added = {build.name: _pack(build) for build in builds}
    base = _build_base(say)
    kernels = {name: base / name for name in KERNELS} | added
    ours = payload.cache(str(payload.sources()), base.name, name="payload")
    with payload.sealed(ours):
        payload.build(
            "the workloads for arm64",
            "sh",
            _script("build-payload.sh"),
            base,
            ours,
            cure="see the compiler's words",
        )
        return Image(base, kernels, (ours / "payload.cpio").read_bytes(), payload.fingerprint(ours / "stage"))


def sysroot(say: Callable[[str], None]) -> Path:
    payload.require(TOOLS, "the emulated board")
    return _build_base(say) / "sysroot"


def compile_for(arguments: Sequence[str], say: Callable[[str], None]) -> int:
    """Returns the compiler's exit status."""
    return subprocess.run(["sh", _script("cc.sh"), sysroot(say), *arguments]).returncode


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Emulator:
    """One guest. Its keys and SSH settings are made afresh, and last as long as it does."""

    def __init__(self, image: Image, folder: Path, cpus: int, program: Sequence[str | Path]) -> None:
        self._image, self._folder, self._cpus, self._program = image, folder, cpus, program
        self.monitor = folder / "monitor"
        self._port = _free_port()
        self._qemu: subprocess.Popen[bytes] | None = None
        self._changing = threading.Lock()
        self._closing = False
        self._ended = threading.Event()
        self._trouble: str | None = None
        self.ssh_config = folder / "ssh_config"
        self._make_keys()

    def _make_keys(self) -> None:
        folder, guest = self._folder, self._folder / "guest"
        (guest / "etc").mkdir(parents=True)
        (guest / "root" / ".ssh").mkdir(parents=True, mode=0o700)
        for key in (folder / "key", guest / "etc" / "host_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
        authorized = guest / "root" / ".ssh" / "authorized_keys"
        shutil.copyfile(folder / "key.pub", authorized)
        authorized.chmod(0o600)
        (folder / "known_hosts").write_text(f"{HOST_ALIAS} {(guest / 'etc' / 'host_key.pub').read_text()}")
        settings = _script("ssh_config").read_text()
        self.ssh_config.write_text(settings.format(alias=HOST_ALIAS, port=self._port, folder=folder))

    def _own_files(self, kernel: str) -> bytes:
        guest = self._folder / "guest"
        (guest / "etc" / "kernel").write_text(f"{kernel}\n")
        (guest / "etc" / "kernels").write_text("".join(f"{name}\n" for name in self._image.kernels))
        names = b"etc/kernel\netc/kernels\netc/host_key\nroot/.ssh\nroot/.ssh/authorized_keys\n"
        return subprocess.check_output(
            ["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"], input=names, cwd=guest
        )

    def _command(self, kernel: str, words: str) -> list[str | Path]:
        files, initrd = self._image.kernels[kernel], self._folder / "initrd"
        parts = [(self._image.base / "root.cpio").read_bytes(), (files / "modules.cpio").read_bytes()]
        initrd.write_bytes(b"".join([*parts, self._image.payload, self._own_files(kernel)]))
        return [
            *("setpriv", "--pdeathsig", "KILL"),  # not even a killed wcrt leaves QEMU behind
            *self._program,
            *("-M", "virt", "-cpu", "cortex-a53", "-smp", str(self._cpus), "-m", "2G"),
            *(*qemu.timing(self._cpus), "-qmp", f"unix:{self.monitor},server=on,wait=off"),
            *("-nodefaults", "-display", "none", "-no-reboot"),
            *("-kernel", files / "Image", "-initrd", initrd, "-append", f"{_COMMAND_LINE} {words}"),
            *("-serial", "stdio", "-device", "virtio-net-pci,netdev=net,romfile="),
            *("-netdev", f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{self._port}-:22"),
        ]

    def _boot(self, kernel: str, words: str) -> str:
        """Runs QEMU until it exits, and returns what the console showed."""
        with self._changing:
            if self._closing:
                return ""
            # A session of its own keeps Ctrl-C away until the run under way has been saved.
            self._qemu = process = subprocess.Popen(
                self._command(kernel, words),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        assert process.stdin and process.stdout
        console = self._folder / "console.log"
        with process, console.open("wb", buffering=0) as log:
            try:
                for line in process.stdout:
                    log.write(line)
                    if pace := _PACE.search(line):
                        qemu.set_turns(self.monitor, short=pace[1] == b"on")
                        os.write(process.stdin.fileno(), b"\n" if pace[1] == b"on" else b"")
            except OSError:
                # A guest that is rebooting need not answer. Any other must not measure unpaced.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_LAST_BREATH_S)
                if process.poll() is None:
                    process.kill()
                    raise
                log.write(process.stdout.read())
        return console.read_text(errors="replace")

    def _keep_booting(self, kernel: str, words: str) -> None:
        try:
            while "wcrt-emulator: ready" in (console := self._boot(kernel, words)):
                # PREEMPT_RT does not get its last words out, so any clean exit but this one is a reboot.
                if not self._qemu or self._qemu.returncode or _POWER_OFF.search(console):
                    break
                kernel, words = [(kernel, words), *_NEXT.findall(console)][-1]
            self._trouble = "\n".join(console.splitlines()[-8:])
            if kernel not in KERNELS and "wcrt-emulator: ready" not in console:
                self._trouble += f"\n({kernel} may lack an option that docs/emulator.md lists)"
        except OSError as error:
            self._trouble = str(error)
        finally:
            self._ended.set()

    def start(self, kernel: str) -> None:
        threading.Thread(target=self._keep_booting, args=(kernel, ""), daemon=True).start()

    def check_alive(self) -> None:
        if self._ended.is_set():
            raise WcrtError(f"the emulated board has stopped. Its last words:\n{self._trouble}")

    def wait(self) -> None:
        self._ended.wait()

    def close(self) -> None:
        with self._changing:
            self._closing = True
            if self._qemu:
                self._qemu.kill()
        self._ended.wait()


@contextmanager
def running(image: Image, program: Sequence[str | Path], kernel: str, cpus: int) -> Iterator[Emulator]:
    if kernel not in image.kernels:
        raise WcrtError(f"the emulated board has no kernel '{kernel}' (choose {' or '.join(KERNELS)})")
    # SSH's control socket needs a short path.
    short = "/tmp" if os.access("/tmp", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="wcrt-emulator.", dir=short) as folder:
        emulator = Emulator(image, Path(folder), cpus, program)
        emulator.start(kernel)
        try:
            yield emulator
        finally:
            emulator.close()
