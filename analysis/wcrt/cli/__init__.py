"""The command line. A command is a module and one line here.

Commands import Polars and the rest inside their function, so that `--help` is instant.
"""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from wcrt.cli import check, compare, emulator, explain, export, host, plot, search, stats, study, watch
from wcrt.cli.options import Exit
from wcrt.model.errors import WcrtError
from wcrt.model.units import printable

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done or met, 1 missed or worse, 2 bad input or a failure, 3 inconclusive.",
)
app.command()(watch.watch)
app.command()(study.study)
app.command()(search.hunt)
app.command()(search.tune)
app.command()(emulator.emulator)
app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})(emulator.cc)
app.command()(stats.stats)
app.command()(compare.compare)
app.command()(explain.explain)
app.command()(check.check)
app.command()(plot.plot)
app.command()(export.export)
app.command()(host.doctor)
app.command()(host.uninstall)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"wcrt {version('wcrt')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find, explain and fix the worst-case response time of a real-time task."""


def main() -> None:
    """Python exits with 1 on a crash, which here means a missed deadline. So nothing may escape."""
    # Start-up is half of a short command: spare it collections and a pool of threads that nothing uses.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        _run()
    except SystemExit as end:
        if end.code == 128 + signal.SIGINT:  # Typer's answer to Ctrl-C
            print("wcrt: interrupted", file=sys.stderr)
        if isinstance(end.__context__, BrokenPipeError):  # to which Typer and Rich answer with 1
            sys.exit(Exit.FAILURE)
        raise
    except WcrtError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else f"cannot go on: {error}")
    except MemoryError:
        _fail("out of memory: give fewer runs at a time")
    except Exception as error:
        if os.environ.get("WCRT_DEBUG"):
            raise
        _fail(f"internal error ({error!r}): please report it, with the output under WCRT_DEBUG=1")
    finally:
        gc.freeze()  # or Python searches every object for cycles on its way out


def _run() -> None:
    """An answer that could not be written is a failure, whatever it was."""
    if sys.stdout is None:
        raise WcrtError("the standard output is closed: send it to /dev/null instead")
    try:
        app(prog_name="wcrt")
    finally:
        sys.stdout.flush()


def _fail(message: str) -> None:
    shown = "\n".join(map(printable, message.split("\n")))
    with suppress(OSError):
        print(f"wcrt: {shown}", file=sys.stderr)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again on its way out, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(Exit.FAILURE)
