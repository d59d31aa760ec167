"""The C and shell sources that come with the package, and what is built from them and cached."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.report.files import cache_folder


def sources() -> Path:
    """The folder that holds apps/, probes/ and board/: inside the wheel, or the checkout itself."""
    package = Path(__file__).resolve().parents[1]
    packed = package / "payload"
    return packed if packed.is_dir() else package.parents[1]


def cache(*keys: str | bytes, name: str) -> Path:
    """A place in the user's cache that changes when any of the keys does."""
    digest = hashlib.sha256(repr(keys).encode()).hexdigest()[:12]
    root = cache_folder()
    root.mkdir(parents=True, exist_ok=True)
    return root / f"{name}-{digest}"


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def sealed(folder: Path) -> Iterator[bool]:
    """Locks a folder of the cache, and empties it unless it is as it was left. Yields whether it was."""
    seal = folder.with_name(f"{folder.name}.seal")
    with _locked(folder):
        is_whole = seal.is_file() and folder.is_dir() and seal.read_bytes() == fingerprint(folder)
        if not is_whole:
            shutil.rmtree(folder, ignore_errors=True)
        yield is_whole
        seal.write_bytes(fingerprint(folder))


def fingerprint(folder: Path) -> bytes:
    """Of every file's content; but of a sysroot's many thousands, only their sizes."""
    digest = hashlib.sha256()
    for parent, _, names in sorted(os.walk(folder)):
        for path in (Path(parent, name) for name in sorted(names)):
            inside = path.relative_to(folder)
            is_read = "sysroot" not in inside.parts and not path.is_symlink()
            digest.update(
                f"{inside} {zlib.crc32(path.read_bytes()) if is_read else path.lstat().st_size}".encode()
            )
    return digest.hexdigest().encode()


def require(packages_by_program: Mapping[str, str], purpose: str) -> None:
    missing = {
        program: package for program, package in packages_by_program.items() if not shutil.which(program)
    }
    if missing:
        packages = " ".join(dict.fromkeys(missing.values()))
        raise WcrtError(
            f"{purpose} needs {', '.join(missing)} (on Debian or Ubuntu: sudo apt install {packages})"
        )


def build(what: str, *command: str | Path, cure: str) -> None:
    # Under `make demo` these would hand a job server and variables to a make that is not its child.
    environment = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")}
    done = subprocess.run(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        tail = "\n".join(done.stdout.splitlines()[-8:])
        raise WcrtError(f"cannot build {what} ({cure}):\n{tail}")


def host_apps() -> Path:
    """Builds the apps for this machine, and returns their folder."""
    require({"make": "make", "cc": "gcc"}, "building the workloads")
    folder = cache(str(sources()), name="host")
    with sealed(folder):
        build(
            "the workloads",
            *(
                "make",
                "-s",
                f"-j{os.cpu_count()}",
                "-C",
                sources() / "apps",
                f"BUILD={folder}",
                "SOURCE_MAP=",
            ),
            cure="it needs libssl-dev liburing-dev libaio-dev libtiff-dev libdw-dev libtraceevent-dev",
        )
    return folder
