"""Which files an output may replace: those that wcrt wrote for the same purpose, known by their content."""

import re
import struct
import zlib
from pathlib import Path

from wcrt.model.errors import WcrtError
from wcrt.readers.files import WHOLE_FILE_LIMIT

PERFETTO = "perfetto"

_MARK = b"Made by wcrt"
_COMMENT = b"\n<!-- " + _MARK + b" -->\n"
_OURS = {
    ".html": rb"\A<!doctype html>.*<footer>Made by wcrt ",
    ".png": rb"\A\x89PNG.*tEXtComment\0Made by wcrt",
    ".pdf": rb"\A%PDF.*%Made by wcrt\nstartxref",
    ".svg": rb"\A<svg .*\n<!-- Made by wcrt -->\n\Z",
    ".md": rb"\A### .*\n<!-- Made by wcrt -->\n\Z",
    ".csv": rb"\ARuns,[^\n]*,Worst of each repeat,Measures,Verdict,Time,Findings\r\n",
    ".json": rb'\A\{\n  "emulated": \w+,\n  "groups": ',
    PERFETTO: rb'\A\{"traceEvents": .*"otherData": \{"workload": ',
}


def check_replaceable(path: Path, purpose: str) -> None:
    """`purpose` is a report's ending, or `PERFETTO`."""
    size = path.stat().st_size if path.is_file() else 0
    if size and (size > 16 * WHOLE_FILE_LIMIT or not re.match(_OURS[purpose], path.read_bytes(), re.DOTALL)):
        raise WcrtError(
            f"{path}: exists, and is not an earlier output of this kind: "
            "choose another name, or pass --overwrite"
        )


def signed(content: bytes, suffix: str) -> bytes:
    """With an unseen mark, in the formats that would not otherwise show who wrote them."""
    if suffix == ".png":
        text = b"tEXtComment\0" + _MARK
        chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
        return content[:-12] + chunk + content[-12:]  # before the closing chunk
    if suffix == ".pdf":
        body, keyword, end = content.rpartition(b"startxref")
        return body + b"%" + _MARK + b"\n" + keyword + end
    return content + _COMMENT if suffix in (".svg", ".md") else content
