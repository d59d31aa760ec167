"""Bounded reading of files that may be gzipped, cut off, enormous or not text at all."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BufferedIOBase, IncrementalNewlineDecoder
from pathlib import Path
from typing import Any, TypeVar

from isal import igzip, igzip_lib
from pydantic import ValidationError

from wcrt.model.errors import WcrtError
from wcrt.model.records import Record

MIB = 1 << 20
WHOLE_FILE_LIMIT = 64 * MIB
"""For what is parsed at once: JSON and histograms."""
STREAM_LIMIT = 8192 * MIB
LINE_LIMIT = MIB

_EXPANSION_LIMIT = 200
_BLOCK = 4 * MIB
_HEAD = 256 * 1024
_JSON_OBJECT = re.compile(r'^[ \t]*(\{)\s*"', re.MULTILINE)
_GZIP_MAGIC = b"\x1f\x8b"
_OTHER_ARCHIVES = {
    b"PK\x03\x04": "a zip archive or a spreadsheet: unpack it, or save the sheet as CSV",
    b"\xfd7zXZ": "compressed with xz: unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it first",
    b"BZh9": "compressed with bzip2: unpack it first",
    b"PERFILE2": "a perf.data file, which holds no latencies: record with a script from probes/",
}

R = TypeVar("R", bound=Record)


# ISA-L unpacks twice as fast as zlib, but ships few types.
_unpacked: Callable[[BufferedIOBase], BufferedIOBase] = igzip.open
_DAMAGED_GZIP: Any = (igzip.BadGzipFile, igzip_lib.IsalError)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        if path.exists() and not path.is_file():
            raise WcrtError(f"{path}: not a regular file (save a pipe's output to a file first)")
        with path.open("rb") as file:
            yield _unpacked(file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    except _DAMAGED_GZIP as error:
        raise WcrtError(f"{path}: damaged gzip data ({error}): copy the file again") from None
    except OSError as error:
        raise WcrtError(f"{path}: cannot read it: {error.strerror}") from None


def byte_blocks(path: Path, limit: int, *, salvage: bool = False) -> Iterator[bytes]:
    """The content, unpacked. With `salvage`, a gzip file that was cut off gives what it has."""
    size = 0
    with _opened(path) as file:
        stored = path.stat().st_size
        believable = max(WHOLE_FILE_LIMIT, _EXPANSION_LIMIT * stored)
        try:
            while block := file.read1(_BLOCK):
                size += len(block)
                if size > believable:
                    raise WcrtError(
                        f"{path}: unpacks to over {_EXPANSION_LIMIT} times its size, as no samples do"
                    )
                if max(size, stored) > limit:
                    raise WcrtError(f"{path}: holds more than {limit // MIB:,} MiB, the limit for its kind")
                yield block
        except EOFError:
            if not salvage:
                raise WcrtError(f"{path}: the gzip data is cut off: copy the file again") from None


def read_bytes(path: Path, limit: int = WHOLE_FILE_LIMIT, *, salvage: bool = False) -> bytes:
    return b"".join(byte_blocks(path, limit, salvage=salvage))


def whole_lines(data: bytes) -> bytes:
    """Drop an unfinished last line, which would read as a smaller number."""
    return data[: data.rfind(b"\n") + 1]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path).decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError) as error:
        raise _bad_json(path, error) from None


def _bad_json(path: Path, why: object) -> WcrtError:
    return WcrtError(f"{path}: damaged or unfinished JSON ({why}): copy the file again")


def validated(path: Path, kind: type[R], value: Any) -> R:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(step) for step in first["loc"]) or "the top level"
        raise WcrtError(f"{path}: {where}: {first['msg'].lower()}") from None


class Document:
    """Another tool's file as text with Unix line ends, whatever it was saved as."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def error(self, message: str) -> WcrtError:
        return WcrtError(f"{self.path}: {message}")

    @cached_property
    def head(self) -> str:
        """Enough whole lines to tell the format by."""
        first = next(self.blocks(), "")
        return first if len(first) <= _HEAD else first[: first.rfind("\n", 0, _HEAD) + 1 or _HEAD]

    def text(self) -> str:
        return "".join(self._decoded(WHOLE_FILE_LIMIT))

    def json_objects(self) -> list[Any]:
        """At least one. Tools print their other output before, between and after them."""
        text, objects, end = self.text(), [], 0
        try:
            while start := _JSON_OBJECT.search(text, end):
                found, end = json.JSONDecoder().raw_decode(text, start.start(1))
                objects.append(found)
        except (ValueError, RecursionError) as error:
            raise _bad_json(self.path, error) from None
        if not objects:
            raise _bad_json(self.path, "no object starts in it")
        return objects

    def blocks(self) -> Iterator[str]:
        """Megabytes of whole lines at a time. Only the last may lack its line end."""
        pending = ""
        for text in self._decoded(STREAM_LIMIT):
            pending += text
            if len(pending) >= _BLOCK:
                # A first block with no line end goes to the recognisers: JSON may be one long line.
                cut = pending.rfind("\n") + 1 or len(pending)
                yield pending[:cut]
                if len(pending) - pending.rfind("\n") > LINE_LIMIT:
                    raise self.error(
                        f"has a line of over {LINE_LIMIT // MIB} MiB, so it is no list of samples"
                    )
                pending = pending[cut:]
        if pending:
            yield pending

    def _decoded(self, limit: int) -> Iterator[str]:
        decoder = IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)("replace"), True)
        for block in byte_blocks(self.path, limit):
            text = decoder.decode(block)
            if "\0" in text:
                raise self.error("holds binary data: wcrt reads run folders and text files, plain or gzipped")
            yield text
        yield decoder.decode(b"", final=True)

    @cached_property
    def _encoding(self) -> str:
        start = next(byte_blocks(self.path, STREAM_LIMIT), b"")[:_HEAD]
        for magic, advice in _OTHER_ARCHIVES.items():
            if start.startswith(magic):
                raise self.error(f"is {advice}")
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        try:
            codecs.getincrementaldecoder("utf-8")().decode(start)
        except UnicodeDecodeError:
            return "cp1252"
        return "utf-8-sig"
