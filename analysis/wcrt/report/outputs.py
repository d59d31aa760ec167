"""Which files an output may replace: those that wcrt wrote for the same purpose, known by their content."""

import re
import struct
import zlib
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.readers.files import MIB

PERFETTO = "perfetto"

_END_BYTES = 16 * MIB
_MARK = b"Made by wcrt"
_COMMENT = b"\n<!-- " + _MARK + b" -->\n"
_OURS = {
    ".html": rb"\A<!doctype html>.*<footer>Made by wcrt ",
    ".png": rb"\A\x89PNG.*tEXtComment\0Made by wcrt",
    ".pdf": rb"\A%PDF.*%Made by wcrt\nstartxref",
    ".svg": rb"\A<svg .*\n<!-- Made by wcrt -->\n\Z",
    ".md": rb"\A### .*\n<!-- Made by wcrt -->\n\Z",
    ".csv": rb"\ARuns,[^\n]*,Worst of each repeat[^,]*,Measures,Verdict,Time,Findings\b",
    ".tex": rb"\A\\begin\{table.*\n% Made by wcrt\n\Z",
    "samples.csv": rb"\Arun,kernel,workload,engine,variant,task,repeat,load,time,measures,",
    "samples.parquet": rb"\APAR1.*Made by wcrt",
    ".json": rb'\A\{\n  "emulated": \w+,\n  "groups": ',
    PERFETTO: rb'\A\{"traceEvents": .*"otherData": \{"workload": ',
}


def check_replaceable(path: Path, purpose: str) -> None:
    """`purpose` is an output's ending, after `samples` for those; or `PERFETTO`."""
    if path.is_file() and (ends := _ends(path)) and not re.match(_OURS[purpose], ends, re.DOTALL):
        raise WcrtError(
            f"{path}: exists, and is not an earlier output of this kind: "
            "choose another name, or pass --overwrite"
        )


def _ends(path: Path) -> bytes:
    """The marks lie near the start and the end of a file, however long it is."""
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(len(start), path.stat().st_size - _END_BYTES))
        return start + file.read(_END_BYTES)


def signed(content: bytes, suffix: str) -> bytes:
    """With an unseen mark, in the formats that would not otherwise show who wrote them."""
    if suffix == ".png":
        text = b"tEXtComment\0" + _MARK
        chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
        return content[:-12] + chunk + content[-12:]  # before the closing chunk
    if suffix == ".pdf":
        body, keyword, end = content.rpartition(b"startxref")
        return body + b"%" + _MARK + b"\n" + keyword + end
    if suffix == ".tex":
        return content + b"% " + _MARK + b"\n"
    return content + _COMMENT if suffix in (".svg", ".md") else content
