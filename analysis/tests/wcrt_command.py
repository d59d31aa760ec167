"""Run the `wcrt` command in this process, which spares each test Python's start-up."""

import contextlib
import io
import json
from dataclasses import dataclass
from unittest import mock

from wcrt import cli


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def wcrt(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["wcrt", *map(str, arguments)]),
        mock.patch.dict("os.environ", WCRT_DEBUG="1"),
        mock.patch("wcrt.cli.gc"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as end:
            return Ended(end.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("wcrt did not exit")


def stats_of(path, *flags):
    ended = wcrt("stats", path, "--json", *flags)
    assert ended.status == 0, ended.err
    (figures,) = ended.json
    return figures


def refusal(*arguments):
    """The one line with which the command gave up."""
    ended = wcrt(*arguments)
    assert ended.status == 2, ended.out
    assert ended.err.startswith("wcrt: ") and ended.err.count("\n") == 1, ended.err
    return ended.err


def kinds(figures):
    return {finding["kind"] for finding in figures["findings"]}
