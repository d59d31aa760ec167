"""What a host is, and what it lacks for a study."""

from collections.abc import Collection
from dataclasses import dataclass

from wcrt.model.errors import WcrtError
from wcrt.model.records import Record
from wcrt.targets import payload
from wcrt.targets.connection import Connection

_FOR_ALL = {
    "cc": "gcc",
    "make": "make",
    "stdio.h": "libc6-dev",
    "openssl/evp.h": "libssl-dev",
    "traceevent/event-parse.h": "libtraceevent-dev",
}
_FOR_SOME = {
    "liburing.h": ("liburing-dev", ("netio", "pi", "alloc", "echobench", "iobench", "tiffgen")),
    "libaio.h": ("libaio-dev", ("iobench",)),
    "tiffio.h": ("libtiff-dev", ("tiffgen",)),
    "elfutils/libdw.h": ("libdw-dev", ("attach",)),
    "cyclictest": ("rt-tests", ("cyclictest",)),
    "perf": ("linux-perf", ("functions",)),
}
NO_FUNCTION_PROBES = (
    "it needs CONFIG_UPROBE_EVENTS, which Raspberry Pi OS leaves out: "
    'use `wcrt watch` or probes = "events", or boot wcrt\'s image'
)
NO_WATCHING = "it cannot follow a 32-bit program on a 64-bit kernel: use the 64-bit system"


@dataclass(frozen=True)
class Lack:
    what: str
    cure: str
    is_fatal: bool = False
    """Whether no study with traces can run until the user has cured it."""


class Survey(Record):
    """As survey.sh prints it."""

    user: str
    home: str
    path: str
    machine: str
    release: str
    is_root: bool = False
    bits: int = 64
    page_size: int = 0
    model: str = ""
    has_probes: bool = False
    has_switch: bool = False
    has_tracefs: bool = False
    has_uprobes: bool = False
    has_root_files: bool = False
    has_folder: bool = False
    in_trial: bool = False
    own_is_rt: bool = False
    installed: str = ""
    packages: str = ""
    """Those that wcrt has installed."""
    fetched: str = ""
    obstacle: str = ""
    """To trial boots."""
    present: str = ""

    def has(self, need: str) -> bool:
        return need in self.present.split()

    @property
    def headers(self) -> list[str]:
        return [need for need in self.present.split() if need.endswith(".h")]

    def packages_for(self, uses: Collection[str]) -> list[str]:
        wanted = {need: package for need, (package, users) in _FOR_SOME.items() if set(users) & set(uses)}
        return [package for need, package in (_FOR_ALL | wanted).items() if not self.has(need)]

    def lacks(self, *, is_built_there: bool) -> list[Lack]:
        by_apt = "a study offers to install it" if self.has("apt-get") else "install your system's equivalent"
        found = [
            Lack(f"{package}, to build wcrt", by_apt, not self.has("apt-get"))
            for package in self.packages_for(()) * is_built_there
        ] + [
            Lack(f"{package}, for {', '.join(users)}", by_apt)
            for need, (package, users) in _FOR_SOME.items()
            if not self.has(need) and (is_built_there or not need.endswith(".h"))
        ]
        if not self.is_root and not self.has("sudo"):
            found.append(Lack("sudo, to trace", "install it, or log in as root", is_fatal=True))
        if not self.has_tracefs:
            found.append(Lack("tracefs, to trace", "boot a kernel with CONFIG_FTRACE", is_fatal=True))
        if self.bits == 32:
            found.append(Lack("`wcrt watch` on any 64-bit kernel", NO_WATCHING))
        if not self.has_uprobes:
            found.append(Lack("function probes", NO_FUNCTION_PROBES))
        return found


def script(name: str) -> str:
    return (payload.sources() / "board" / "raspios" / name).read_text()


def survey(connection: Connection, probes: str) -> Survey:
    answer = connection.run(
        "sh", "-c", script("survey.sh"), "survey.sh", probes, *_FOR_ALL, *_FOR_SOME, "sudo", "apt-get"
    )
    facts = dict(line.partition("=")[::2] for line in answer.output.splitlines())
    if "present" not in facts:
        raise WcrtError(f"cannot look at {connection.target}: {answer.last_words} (it needs a POSIX shell)")
    return Survey.model_validate({key: value for key, value in facts.items() if value})
