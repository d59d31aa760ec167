"""Other tools' files, recognised by content. A new format is a reader and a line in `_FORMATS`."""

import re
from collections.abc import Callable
from pathlib import Path

from wcrt.model.run import Run
from wcrt.readers.files import Document
from wcrt.readers.formats import cyclictest, cyclictest_histogram, delimited, fio_json, fio_log, rtla
from wcrt.readers.hints import Hints

_FORMATS: tuple[tuple[Callable[[Document], bool], Callable[[Document, Hints], Run]], ...] = (
    (cyclictest.is_json, cyclictest.read_json),
    (fio_json.recognise, fio_json.read),
    (cyclictest.is_verbose, cyclictest.read_verbose),
    (rtla.recognise, rtla.read),
    (cyclictest_histogram.recognise, cyclictest_histogram.read),
    (cyclictest.is_summary, cyclictest.read_summary),
    (fio_log.recognise, fio_log.read),
)

# Files full of numbers that the reader of last resort must not take for samples.
_REFUSALS = {
    r" \d+(/\d+)? +(\[\d+\] +)?\d+\.\d{6,9}: ": (
        "is perf script text, which holds no latencies: record a run with a script from probes/"
    ),
    r"^# RTLA osnoise|Operating System Noise": "is rtla osnoise output, which holds no latencies",
    r"IRQ Timer Latency": "is rtla timerlat top output: save that of `rtla timerlat hist`",
    r"^Run status group|^\d;fio-\d|\(groupid=\d": "is fio's text output: run fio with --output-format=json+",
    r'^[ \t]*\{\s*"|\A\s*(\{\}|\[\s*[\[{"\]])': "is JSON, but neither cyclictest's nor fio's: use CSV",
    r"\A\s*<[!?a-zA-Z]": "is HTML or XML, which holds no latencies: save the raw file",
}


def read_file(path: Path, hints: Hints) -> Run:
    document = Document(path)
    if not document.head.strip():
        raise document.error("is empty")
    for recognise, read in _FORMATS:
        if recognise(document):
            return read(document, hints)
    for pattern, reason in _REFUSALS.items():
        if re.search(pattern, document.head, re.MULTILINE):
            raise document.error(reason)
    return delimited.read(document, hints)
