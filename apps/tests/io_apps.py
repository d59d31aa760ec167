"""Running iobench, tiffgen and echobench, and reading what they leave."""

import csv
import itertools
import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Outcome:
    status: int
    error: str
    folder: Path

    @property
    def manifest(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def end(self):
        return json.loads((self.folder / "end.json").read_text())

    @property
    def facts(self):
        return self.manifest["facts"] | self.end["facts"]

    @property
    def totals(self):
        return self.end["tables"][self.manifest["headline"]]

    @property
    def rows(self):
        chunks = sorted((self.folder / "samples" / self.manifest["headline"]).iterdir())
        rows = (row for chunk in chunks for row in csv.DictReader(chunk.read_text().splitlines()))
        return [{name: int(value) for name, value in row.items()} for row in rows]

    def succeeded(self):
        assert (self.status, self.error) == (0, "")
        assert self.end["complete"]
        return self

    def failed(self, words):
        assert self.status == 2, self.error
        assert words in self.error
        assert len(self.error.splitlines()) == 1
        return self

    def refused(self, words):
        assert not self.failed(words).folder.exists()


class App:
    """Runs in `folder`. `under` is a command to run it under."""

    def __init__(self, program, folder, *defaults):
        self.program, self.folder, self.defaults = program, folder, defaults
        self.numbers = itertools.count()

    def __call__(self, *flags, under=(), meanwhile=None):
        out = self.folder / f"run{next(self.numbers)}"
        command = [str(word) for word in (*under, self.program, *self.defaults, *flags, "--out", out)]
        with subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                if meanwhile:
                    while not any(out.glob("samples/*/*.csv")) and process.poll() is None:
                        time.sleep(0.01)
                    meanwhile(process)
                error = process.communicate(timeout=120)[1]
            finally:
                process.kill()
        return Outcome(process.returncode, error, out)


def small_disk(folder):
    """A command to run under, which alone sees a file system of 256K on `folder`."""
    folder.mkdir()
    command = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=256K tmpfs "$0" && exec "$@"', folder]
    if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
        pytest.skip("cannot mount a small file system in a namespace of its own")
    return command
