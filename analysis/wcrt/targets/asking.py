"""What only the user can give: consent, and the password for sudo."""

import getpass
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

from wcrt.model.errors import WcrtError
from wcrt.targets.connection import Connection

_TRIES = 3


def confirm(
    heading: str, steps: Sequence[str], say: Callable[[str], None], *, yes: bool, instead: str = ""
) -> None:
    say(heading)
    for step in steps:
        say(f"  - {step}")
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise WcrtError(f"nobody is here to agree, so none of that was done (pass --yes{instead})")
    print("Go ahead? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise WcrtError(f"none of that was done (answer y{instead})")


def as_root(connection: Connection) -> Connection:
    """The password stays in memory, and is tried once at a time so that a slip locks no account."""
    if not (answer := connection.run("sudo", "-n", "-k", "true")).status:
        return replace(connection, password="")
    for _ in range(_TRIES):
        password = _ask(f"The password for sudo on {connection.target}: ")
        answer = connection.run("env", "LC_ALL=C", "sudo", "-S", "-k", "-p", "", "true", told=f"{password}\n")
        if not answer.status:
            return replace(connection, password=password)
        if "incorrect password" not in answer.errors or not sys.stdin.isatty():
            break
        print("That password is wrong.", file=sys.stderr)
    raise WcrtError(
        f"sudo on {connection.target} refuses: {answer.last_words} (check that `sudo true` works there)"
    )


def _ask(prompt: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore", category=getpass.GetPassWarning):
            return getpass.getpass(prompt)
    except EOFError:
        raise WcrtError(
            "sudo there asks for a password (run this in a terminal, or give the password on standard input)"
        ) from None
