"""A way to boot a board."""

import re
from dataclasses import dataclass

OWN = "own"
"""The name for a host's own way of booting, where every other is a trial."""

_ADDED = re.compile(r"(?:wcrt\.kernel=\S+(?: preempt=\S+)?|wcrt\.time=\S+)(.*)")
_ISOLATION = re.compile(r"isolcpus=\S*managed_irq\S*,(\d+) nohz_full=\1 irqaffinity=\S+")


@dataclass(frozen=True)
class Boot:
    kernel: str
    words: tuple[str, ...] = ()
    isolate: int | None = None

    @classmethod
    def of(cls, kernel: str, cmdline: str) -> "Boot":
        """From a command line to which `wcrt-kernel next` added its words."""
        added = found[1] if (found := _ADDED.search(cmdline)) else ""
        isolated = _ISOLATION.search(added)
        return cls(kernel, tuple(_ISOLATION.sub("", added).split()), int(isolated[1]) if isolated else None)

    @property
    def arguments(self) -> list[str]:
        """For `wcrt-kernel next`."""
        return [self.kernel, *([] if self.isolate is None else ["--isolate", str(self.isolate)]), *self.words]

    def lacking_in(self, cmdline: str) -> list[str]:
        isolated = [] if self.isolate is None else [f"nohz_full={self.isolate}"]
        return [word for word in (*self.words, *isolated) if word not in cmdline.split()]
