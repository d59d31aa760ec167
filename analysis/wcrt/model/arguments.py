"""A measured program's arguments may hold secrets, so outputs hold a digest of them instead."""

import hashlib
import os
import re
from collections.abc import Sequence
from functools import cache

_SALT = b"wcrt arguments"
_ROUNDS = 100_000
_DIGEST = re.compile(r"args:[0-9a-f]{16}")


def digest(arguments: Sequence[str]) -> str:
    """One word, the same as the board writes. It is slow, so that guessing a password from it is too."""
    return _digest(b"".join(os.fsencode(word) + b"\0" for word in arguments))


@cache
def _digest(joined: bytes) -> str:
    return "args:" + hashlib.pbkdf2_hmac("sha256", joined, _SALT, _ROUNDS, 8).hex()


def is_digest(word: str) -> bool:
    return bool(_DIGEST.fullmatch(word))


def concealed(program: Sequence[str]) -> tuple[str, ...]:
    """A program's command line, as its name and the digest of the rest."""
    if len(program) < 2 or (len(program) == 2 and is_digest(program[1])):
        return tuple(program)
    return program[0], digest(program[1:])


def concealed_after_dashes(command: Sequence[str]) -> tuple[str, ...]:
    """A command line of wcrt's own, in which another program's follows `--`."""
    at = command.index("--") + 1 if "--" in command else len(command)
    return (*command[:at], *(command[at:] if "--keep-args" in command[:at] else concealed(command[at:])))
