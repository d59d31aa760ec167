"""A kernel that the user built, as `--kernel NAME=PATH` gives it."""

import hashlib
import re
import tarfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wcrt.model.boot import OWN
from wcrt.model.errors import WcrtError

_IMAGES = ("arch/arm64/boot/Image", "Image", "kernel8.img")
_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]{0,30}[a-z0-9_-])?")


@dataclass(frozen=True)
class Build:
    name: str
    file: Path
    """The kernel itself, or its Debian package."""
    folder: Path | None = None
    """Where its modules may be."""

    @classmethod
    def parse(cls, text: str) -> "Build":
        name, _, given = text.partition("=")
        if not _NAME.fullmatch(name) or name in (OWN, "unknown"):
            raise WcrtError(
                f"'{name}' cannot be a kernel's name (use up to 32 of a-z, 0-9, '.', '_' and '-')"
            )
        path = Path(given).expanduser().absolute()
        if path.is_file():
            return cls(name, path)
        if given and (image := next((path / one for one in _IMAGES if (path / one).is_file()), None)):
            return cls(name, image, path)
        raise WcrtError(f"there is no kernel in '{given}' (give its build folder, its Image or its .deb)")

    @property
    def is_package(self) -> bool:
        return self.file.suffix == ".deb"

    @cached_property
    def files(self) -> dict[str, Path]:
        """By their names on a boot partition, where the kernel's name tells the vendor's from mainline."""
        if self.is_package:
            return {self.file.name: self.file}
        beside = self.file.parent
        trees = {
            path.name: path
            for pattern in ("*.dtb", "dts/broadcom/bcm2*.dtb")
            for path in beside.glob(pattern)
        }
        overlays = (*beside.glob("overlays/*.dtb*"), *beside.glob("dts/overlays/*.dtb*"))
        is_vendors = self.file.name == "kernel8.img" or any(name.startswith("bcm2710") for name in trees)
        return {
            "kernel8.img" if is_vendors else "Image": self.file,
            **trees,
            **{f"overlays/{path.name}": path for path in overlays},
        }

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for _, path in sorted(self.files.items()):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def pack(self, archive: Path) -> None:
        with tarfile.open(archive, "w", dereference=True) as tar:
            for name, path in self.files.items():
                tar.add(path, name)
