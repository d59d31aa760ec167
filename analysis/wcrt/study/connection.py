"""Running a command on a target: through the user's own OpenSSH client, or on this machine."""

import os
import shlex
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from wcrt.model.errors import WcrtError

_SSH_FAILED = 255
_LINES_KEPT, _LONGEST_LINE = 1000, 10_000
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
    environment: Mapping[str, str] = field(default_factory=dict)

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
        stdout: IO[bytes] | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> Answer:
        """Each word reaches the command as it is, whatever it holds."""
        command = [*self.ssh, "--", self.target, shlex.join(words)] if self.ssh else list(words)
        try:
            process = subprocess.Popen(
                command,
                stdin=stdin or subprocess.DEVNULL,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.STDOUT if on_line else subprocess.PIPE,
                env={**os.environ, **self.environment},
                start_new_session=True,  # Ctrl-C is ours to handle
                text=True,
                errors="replace",
            )
        except FileNotFoundError:
            if self.ssh:
                raise WcrtError("ssh is missing (install the package openssh-client)") from None
            return Answer(127, "", f"{words[0]}: not found")
        with process:
            try:
                answer = _collect(process, on_line)
            except BaseException:
                process.kill()
                raise
        if self.ssh and answer.status == _SSH_FAILED:
            raise self._failure(answer)
        return answer

    def _failure(self, answer: Answer) -> WcrtError:
        for symptom, meaning in _REFUSALS.items():
            if symptom in (answer.errors or answer.output):
                return WcrtError(f"cannot log in to {self.target}: {meaning.format(target=self.target)}")
        return ConnectionLostError(answer.last_words)


def _collect(process: "subprocess.Popen[str]", on_line: Callable[[str], None] | None) -> Answer:
    if on_line is None or process.stdout is None:
        output, errors = process.communicate()
        return Answer(process.returncode, output or "", errors or "")
    lines: deque[str] = deque(maxlen=_LINES_KEPT)
    while line := process.stdout.readline(_LONGEST_LINE):
        lines.append(line)
        on_line(line.rstrip("\n"))
    return Answer(process.wait(), "".join(lines), "")
