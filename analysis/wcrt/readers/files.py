"""Bounded reading of files that may be gzipped, cut off or enormous."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, TypeVar

from charset_normalizer import from_bytes
from isal import igzip, igzip_lib
from pydantic import ValidationError

from wcrt.model.errors import WcrtError
from wcrt.model.records import Record

MIB = 1 << 20
WHOLE_FILE_LIMIT = 64 * MIB
"""For what is parsed at once: JSON and histograms."""

_EXPANSION_LIMIT = 200
_HELD_UNCHECKED = 16 * MIB
_READ_AHEAD = 3
_SAMPLE = 64 * 1024
_WHOLE_CHARACTERS = re.compile(rb"(?:..)*.[\0-\x7f]", re.DOTALL)
_GZIP_MAGIC = b"\x1f\x8b"

R = TypeVar("R", bound=Record)
T = TypeVar("T")
U = TypeVar("U")


# ISA-L unpacks twice as fast as zlib, but ships few types.
_unpacked: Callable[[BufferedIOBase], BufferedIOBase] = igzip.open
_DAMAGED_GZIP: Any = (igzip.BadGzipFile, igzip_lib.IsalError)


@contextmanager
def opened(path: Path, *, salvage: bool = False) -> Iterator[BufferedIOBase]:
    """The content, unpacked. With `salvage`, a gzip file that was cut off gives what it has."""
    try:
        if path.exists() and not path.is_file():
            raise WcrtError(f"{path}: not a regular file (save a pipe's output to a file first)")
        with path.open("rb") as file:
            yield _unpacked(file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    except EOFError:
        if not salvage:
            raise WcrtError(f"{path}: the gzip data is cut off: copy the file again") from None
    except _DAMAGED_GZIP as error:
        raise WcrtError(f"{path}: damaged gzip data ({error}): copy the file again") from None
    except OSError as error:
        raise WcrtError(f"{path}: cannot read it: {error.strerror}") from None


def scan(path: Path, limit: int, *, salvage: bool = False) -> Iterator[bytes]:
    """Blocks of at most 1 MiB, up to the one that passes a limit."""
    size = 0
    with opened(path, salvage=salvage) as file:
        stored = path.stat().st_size
        while block := file.read1(MIB):
            size += len(block)
            if size > max(WHOLE_FILE_LIMIT, _EXPANSION_LIMIT * stored):
                raise WcrtError(
                    f"{path}: unpacks to over {_EXPANSION_LIMIT} times its size, as no samples do"
                )
            if max(size, stored) > limit:
                raise WcrtError(f"{path}: holds more than {limit // MIB:,} MiB, the limit for its kind")
            yield block


def byte_blocks(path: Path, limit: int, *, salvage: bool = False) -> Iterator[bytes]:
    """For those who keep what they read: a file past a limit is refused before it fills the memory."""
    size = 0
    for block in scan(path, limit, salvage=salvage):
        if size <= _HELD_UNCHECKED < size + len(block):
            sum(map(len, scan(path, limit, salvage=salvage)))
        size += len(block)
        yield block


def read_bytes(path: Path, limit: int = WHOLE_FILE_LIMIT, *, salvage: bool = False) -> bytes:
    return b"".join(byte_blocks(path, limit, salvage=salvage))


def as_text(file: Any) -> TextIOWrapper:
    """With Unix line ends and no byte order mark, whatever it was saved as."""
    sample = file.read(_SAMPLE)
    file.seek(0)
    if len(sample) == _SAMPLE and (whole := _WHOLE_CHARACTERS.match(sample)):
        sample = whole[0]
    encodings = ["utf_8", "utf_16", "cp1252"]
    found = from_bytes(sample, cp_isolation=encodings, threshold=100, preemptive_behaviour=False).best()
    return TextIOWrapper(
        file, found.encoding if found and found.encoding != "utf_8" else "utf-8-sig", "replace"
    )


def read_text(path: Path, limit: int = WHOLE_FILE_LIMIT, *, salvage: bool = False) -> str:
    return as_text(BytesIO(read_bytes(path, limit, salvage=salvage))).read()


def ahead(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """As `map`, with the next few worked out meanwhile. An executor's own would hold them all."""
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        pending: deque[Future[U]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def whole_lines(data: bytes) -> bytes:
    """Drop an unfinished last line, which would read as a smaller number."""
    return data[: data.rfind(b"\n") + 1]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise bad_json(path, error) from None


def bad_json(path: Path, why: object) -> WcrtError:
    return WcrtError(f"{path}: damaged or unfinished JSON ({why}): copy the file again")


def validated(path: Path, kind: type[R], value: Any) -> R:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(step) for step in first["loc"]) or "the top level"
        raise WcrtError(f"{path}: {where}: {first['msg'].lower()}") from None
