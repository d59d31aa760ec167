"""Running a command on a target: through the user's own OpenSSH client, or on this machine."""

import os
import re
import shlex
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from wcrt.model.errors import WcrtError

_SSH_FAILED = 255
_LINES_KEPT, _LONGEST_LINE = 10_000, 10_000
_BEGINS = "wcrt-begins"
"""What a login prints before this line is not the command's."""
_RUN_WHAT_IS_TOLD = f'while read -r line && [ "$line" != {_BEGINS} ]; do :; done; eval "$(cat)"'
"""sudo logs its arguments, so it gets none of the user's. Nor may a password that it left unread be run."""
_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=15", "ServerAliveCountMax=8")
_REFUSALS = {
    "Host key verification failed": "its host key is unknown or has changed (check it with `ssh {target}`)",
    "Permission denied": "it refuses your key (add your public key to it, or load the key into ssh-agent)",
    "Bad configuration option": "your SSH settings have an error (run `ssh {target}` to see it)",
    "Can't open user config file": "the SSH settings cannot be read (check --ssh-config)",
}


class ConnectionLostError(WcrtError):
    """The target did not answer. It may come back."""


@dataclass(frozen=True)
class Answer:
    status: int
    output: str
    errors: str

    @property
    def last_words(self) -> str:
        lines = (self.errors.strip() or self.output.strip()).splitlines()
        return lines[-1] if lines else f"exit status {self.status}"


@dataclass(frozen=True)
class Connection:
    target: str
    ssh: Sequence[str] = ()
    """The client and its options. Empty for this machine."""
    prelude: str = ""
    """Shell code that comes before each command."""
    password: str | None = field(default=None, repr=False)
    """If set, commands run through sudo. Empty where that asks for none."""

    @classmethod
    def over_ssh(cls, destination: str, config: Path | None = None) -> "Connection":
        if not destination or destination.startswith("-"):
            raise WcrtError(f"'{destination}' is not a target (give emulator, local or [user@]host)")
        options = [word for option in _SSH_OPTIONS for word in ("-o", option)]
        return cls(destination, ["ssh", "-T", *(["-F", str(config)] if config else []), *options])

    def run(
        self,
        *words: str,
        stdin: IO[bytes] | None = None,
        told: str | None = None,
        on_stream: Callable[[IO[bytes]], None] | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> Answer:
        """Each word reaches the command as it is. `on_line` gets its errors too, as they come."""
        script = f"{self.prelude} exec {shlex.join(words)}{' 2>&1' if on_line else ''}"
        if self.password is not None:
            assert not stdin and not told
            told = f"{self.password}\n{_BEGINS}\n{script}"
            asks = ("-S", "-p", "") if self.password else ("-n",)
            script = "exec " + shlex.join(["sudo", "-k", *asks, "sh", "-c", _RUN_WHAT_IS_TOLD])
        script = f"echo {_BEGINS}; echo {_BEGINS} >&2; {script}"
        command = [*self.ssh, "--", self.target, _for_any_shell(script)] if self.ssh else ["sh", "-c", script]
        with tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE if told else stdin or subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    start_new_session=True,  # Ctrl-C is ours to handle
                )
            except FileNotFoundError:
                raise WcrtError("ssh is missing (install the package openssh-client)") from None
            with process:
                try:
                    if process.stdin and told:
                        with suppress(BrokenPipeError), process.stdin:
                            process.stdin.write(os.fsencode(told))
                    output = _collect(process.stdout, on_stream, on_line) if process.stdout else ""
                except BaseException:
                    process.kill()
                    raise
            errors.seek(0)
            answer = Answer(process.returncode, output, _kept(_lines(errors)).split(f"{_BEGINS}\n")[-1])
        if self.ssh and answer.status == _SSH_FAILED:
            raise self._failure(answer)
        return answer

    def _failure(self, answer: Answer) -> WcrtError:
        for symptom, meaning in _REFUSALS.items():
            if symptom in answer.errors:
                return WcrtError(f"cannot log in to {self.target}: {meaning.format(target=self.target)}")
        return ConnectionLostError(answer.last_words)


def _for_any_shell(script: str) -> str:
    """The login shell may be tcsh or fish, which quote in other ways. It sees nothing that needs quoting."""
    plain = re.sub(rb"[^\w ./=:,;+-]", lambda byte: b"\\%03o" % byte[0][0], os.fsencode(script)).decode()
    return f"""exec sh -c 'eval "$(printf "{plain}")"'"""


def _lines(stream: IO[bytes]) -> Iterator[str]:
    return (line.decode(errors="replace") for line in iter(lambda: stream.readline(_LONGEST_LINE), b""))


def _kept(lines: Iterator[str]) -> str:
    return "".join(deque(lines, _LINES_KEPT))


def _collect(
    stream: IO[bytes], on_stream: Callable[[IO[bytes]], None] | None, on_line: Callable[[str], None] | None
) -> str:
    def shown(line: str) -> str:
        if on_line:
            on_line(line.rstrip("\n"))
        return line

    any(line.endswith(f"{_BEGINS}\n") for line in _lines(stream))
    if on_stream:
        on_stream(stream)
    return _kept(map(shown, _lines(stream)))
