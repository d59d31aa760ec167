"""Which QEMU runs the emulated board, and how it is made to keep time on several cores."""

import asyncio
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.targets import payload

PROGRAM = "qemu-system-aarch64"

_SHARES_FAIRLY_FROM = (8, 1)
"""Before that, one core could use up the instructions that all were allowed until the next timer."""
_SHORT_TURN_US, _LONG_TURN_US = 10, 100_000_000
_CURE = "install QEMU 8.1 or later, such as qemu-system-arm from Debian 12's backports; or use one core"


def _version() -> tuple[int, ...]:
    said = subprocess.run([PROGRAM, "--version"], capture_output=True, text=True, errors="replace").stdout
    return tuple(map(int, found.groups())) if (found := re.search(r"version (\d+)\.(\d+)", said)) else (0, 0)


def command(cpus: int, say: Callable[[str], None]) -> list[str | Path]:
    if cpus == 1 or (version := _version()) >= _SHARES_FAIRLY_FROM:
        return [PROGRAM]
    too_old = f"QEMU {'.'.join(map(str, version))} is too old to keep time on several cores"
    script = payload.sources() / "board/emulator/build-qemu.sh"
    folder = payload.cache(script.read_bytes(), name="qemu")
    with payload.sealed(folder) as is_whole:
        fate = "is used" if is_whole else "is being fetched"
        say(f"{too_old}, so Debian 13's {fate}. To do without: {_CURE}.")
        if not is_whole:
            payload.build("a newer QEMU", "sh", script, folder, cure=f"{too_old}: {_CURE}")
    if not (loader := next(folder.glob("sysroot/usr/lib/*/ld-linux*"), None)):
        raise WcrtError(f"{too_old} ({_CURE})")
    return [loader, "--library-path", loader.parent, folder / "sysroot/usr/bin" / PROGRAM]


def timing(cpus: int) -> list[str]:
    """A core's turn lasts until QEMU's next timer. A filter on an unused hub has one that no guest sees."""
    if cpus == 1:
        return ["-icount", "shift=1,sleep=off"]
    return [
        *("-icount", "shift=0,sleep=off"),
        *("-netdev", "hubport,id=pace,hubid=0"),
        *("-object", f"filter-buffer,id=turns,netdev=pace,interval={_LONG_TURN_US}"),
    ]


def set_turns(monitor: Path, *, short: bool) -> None:
    steps = (("status", "off"), ("interval", _SHORT_TURN_US if short else _LONG_TURN_US), ("status", "on"))
    tell(
        monitor, [("qom-set", {"path": "/objects/turns", "property": key, "value": to}) for key, to in steps]
    )


def tell(monitor: Path, commands: Sequence[tuple[str, Mapping[str, object]]]) -> None:
    from qemu.qmp import QMPClient, QMPError

    async def send() -> None:
        client = QMPClient()
        await client.connect(str(monitor))
        try:
            for name, arguments in commands:
                await client.execute(name, arguments)
        finally:
            await client.disconnect()

    try:
        asyncio.run(send())
    except (QMPError, EOFError) as error:
        raise OSError(f"QEMU's monitor did not take a command: {error}") from None
