"""Another tool's file as text. It is measured first, so one past a limit costs only its unpacking."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wcrt.model.errors import WcrtError
from wcrt.readers.files import MIB, as_text, bad_json, opened, read_text, scan

STREAM_LIMIT = 8192 * MIB
ROW_LIMIT = 100_000_000
LINE_LIMIT = MIB

_BLOCK = 8 * MIB
_HEAD = 256 * 1024
_JSON_OBJECT = re.compile(r'(?:^|(?<=\}))[ \t]*(\{)\s*"', re.MULTILINE)
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|c)")
_OTHER_ARCHIVES = {
    b"PK\x03\x04": "a zip archive or a spreadsheet: unpack it, or save the sheet as CSV",
    b"\xfd7zXZ": "compressed with xz: unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it first",
    b"BZh9": "compressed with bzip2: unpack it first",
    b"PERFILE2": "a perf.data file, which holds no latencies: record with a script from probes/",
}


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = 0
        self._has_long_line = False
        self._is_plain = True
        """Whether its bytes are already what `blocks` gives."""
        unended = 0
        for number, block in enumerate(scan(path, STREAM_LIMIT)):
            for magic, advice in _OTHER_ARCHIVES.items() if not number else ():
                if block.startswith(magic):
                    raise self.error(f"is {advice}")
            end = b"\n" if b"\n" in block else b"\r"
            self._is_plain &= block.isascii() and b"\r" not in block and b"\0" not in block
            self.lines += _count(block, end)
            if self.lines > ROW_LIMIT:
                raise self.error(f"has more than {ROW_LIMIT:,} lines, the limit: split it")
            unended += block.find(end) if end in block else len(block)
            self._has_long_line |= unended > LINE_LIMIT
            unended = len(block) - block.rfind(end) - 1 if end in block else unended

    def error(self, message: str) -> WcrtError:
        return WcrtError(f"{self.path}: {message}")

    def error_at(self, number: int, line: str, complaint: str) -> WcrtError:
        return self.error(f"line {number:,} ({line.strip()[:60]!r}) {complaint}")

    def refuse(self, bad: pl.DataFrame, complaint: str) -> None:
        """The first of some `numbered_lines`, if there are any."""
        if bad.height:
            raise self.error_at(bad["number"][0], bad["line"][0], complaint)

    @cached_property
    def start(self) -> str:
        """Enough whole lines to find a table by."""
        with opened(self.path) as file:
            text = self._checked(as_text(file).read(_HEAD))
        return text if len(text) < _HEAD else text[: text.rfind("\n") + 1 or _HEAD]

    @cached_property
    def head(self) -> str:
        """The start of `text`, to tell the format by."""
        return _as_printed(self.start)

    @cached_property
    def text(self) -> str:
        """As the tool printed it, before a terminal or a web page had it."""
        return _as_printed(self._checked(read_text(self.path)))

    def json_objects(self) -> list[Any]:
        """At least one. Tools print their other output before, between and after them."""
        objects, end = [], 0
        try:
            while start := _JSON_OBJECT.search(self.text, end):
                found, end = json.JSONDecoder().raw_decode(self.text, start.start(1))
                objects.append(found)
        except (ValueError, RecursionError) as error:
            raise bad_json(self.path, error) from None
        if not objects:
            raise bad_json(self.path, "no object starts in it")
        return objects

    def blocks(self) -> Iterator["Block"]:
        """Megabytes of whole lines at a time. Only the last may lack its line end."""
        if self._has_long_line:
            raise self.error(f"has a line of over {LINE_LIMIT // MIB} MiB, so it is no list of samples")
        first = 1
        with opened(self.path) as file:
            lines: Any = file if self._is_plain else as_text(file)
            while piece := lines.read(_BLOCK) + lines.readline():
                block = Block(first, piece if self._is_plain else self._checked(piece).encode())
                first += block.height
                yield block

    def numbered_lines(self) -> Iterator[pl.DataFrame]:
        return (block.numbered_lines() for block in self.blocks())

    def _checked(self, text: str) -> str:
        if "\0" in text:
            raise self.error("holds binary data: wcrt reads run folders and text files, plain or gzipped")
        return text


class Block:
    def __init__(self, first: int, data: bytes) -> None:
        self.first = first
        """The number of its first line."""
        self.data = data
        self.unfinished = not data.endswith(b"\n")
        self.height = _count(data, b"\n") + self.unfinished

    def from_line(self, number: int) -> "Block":
        if number <= self.first:
            return self
        return Block(number, b"".join(self.data.split(b"\n", number - self.first)[number - self.first :]))

    def numbered_lines(self) -> pl.DataFrame:
        """The columns `number`, `line` and `unfinished`, which is true of a last line with no line end."""
        lines = pl.Series("line", self.data.decode().removesuffix("\n").split("\n"), pl.String).to_frame()
        is_last = pl.col("number") == self.first + self.height - 1
        return lines.with_row_index("number", self.first).with_columns(unfinished=is_last & self.unfinished)


def _count(data: bytes, byte: bytes) -> int:
    """Ten times as fast as `bytes.count` where lines are short."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def _as_printed(text: str) -> str:
    return _TERMINAL_CODE.sub("", text).replace("\u00a0", " ")
