"""The recorder's CSV files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from wcrt.model.errors import WcrtError
from wcrt.readers.files import MIB, ahead, read_bytes, whole_lines

CHUNK_LIMIT = 256 * MIB

_CHUNK_NAME = re.compile(r"(\d+)\.csv(\.gz)?")


def chunk_files(folder: Path) -> list[Path]:
    """In order, the plain form winning over a gzipped one, which may be unfinished."""
    found: dict[int, Path] = {}
    for path in sorted(folder.glob("*.csv*"), reverse=True):
        if match := _CHUNK_NAME.fullmatch(path.name):
            found[int(match[1])] = path
    return [found[number] for number in sorted(found)]


@dataclass(frozen=True)
class Chunks:
    """A `RowReader`. Unpacking one file overlaps with parsing the one before."""

    files: Sequence[Path]
    cut_short: bool = False

    def __call__(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        each = ahead if len(self.files) > 1 else map
        return each(lambda path: read_integers(path, columns, salvage=self.cut_short), self.files)


def read_integers(path: Path, columns: Sequence[str], *, salvage: bool = False) -> pl.DataFrame:
    """The named columns of a CSV file in which every value is an integer."""
    data = whole_lines(read_bytes(path, CHUNK_LIMIT, salvage=salvage))
    schema = dict.fromkeys(columns, pl.Int64)
    if not data:
        return pl.DataFrame(schema=schema)
    header = data[: data.find(b"\n")].decode("utf-8-sig", "replace").strip().split(",")
    if missing := [name for name in columns if name not in header]:
        raise WcrtError(f"{path}: its header has no column {missing[0]}: the file is damaged")
    try:
        frame = pl.read_csv(
            data, columns=list(schema), schema_overrides=schema, infer_schema=False, quote_char=None
        )
    except pl.exceptions.PolarsError:
        raise _damage(path, data, len(header)) from None
    if any(frame.null_count().row(0)):
        raise _damage(path, data, len(header))
    return frame.select(columns)


def _damage(path: Path, data: bytes, width: int) -> WcrtError:
    good_rows = re.compile(rb"(?:-?\d{1,18}(?:,-?\d{1,18}){%d}\r?\n)*+" % (width - 1))
    good = good_rows.match(data, data.find(b"\n") + 1)
    line = data.count(b"\n", 0, good.end() if good else 0) + 1
    return WcrtError(f"{path}: line {line:,} is not a row of {width} integers: the file is damaged")
