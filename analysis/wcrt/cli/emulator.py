"""wcrt emulator"""

import shlex
import signal
import sys
from typing import Annotated

import typer

Cpus = Annotated[
    int,
    typer.Option(min=1, max=8, help="The emulated board's cores. They take turns on one of yours, slowly."),
]


def end_on_signals() -> None:
    """A hang-up or SIGTERM ends things in order, as Ctrl-C does. A hang-up under nohup does not."""
    import polars  # noqa: F401

    # Importing Polars makes system calls restart after SIGINT, so that no wait would notice it.
    signal.siginterrupt(signal.SIGINT, True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def emulator(
    kernel: Annotated[str, typer.Option(metavar="stock|rt", help="The kernel to boot first.")] = "rt",
    cpus: Cpus = 1,
) -> None:
    """Start the emulated board, to use it over SSH as you would a Pi."""
    from wcrt.model.boot import Boot
    from wcrt.model.run import EMULATED
    from wcrt.targets.kinds import Emulated

    end_on_signals()
    with Emulated(cpus, print).open_guest(Boot(kernel)) as (guest, board):
        ssh = shlex.join(["ssh", "-F", str(guest.ssh_config), board.connection.target])
        print(f"The board is up. {EMULATED}\nIn another terminal:\n", flush=True)
        print(f"  {ssh} probes/netio.sh --cycles 500 --period 2ms\n\nCtrl-C switches it off.", flush=True)
        guest.wait()


def cc(
    arguments: Annotated[list[str], typer.Argument(metavar="ARGUMENT...", help="As for gcc.")],
) -> None:
    """Compile C for the emulated board, against its own headers and libraries."""
    from wcrt.targets import emulator as board

    raise typer.Exit(board.compile_for(arguments, lambda text: print(text, file=sys.stderr)))
