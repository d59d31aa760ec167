"""CSV, or a number on each line, as people save them. What is ambiguous is refused, never guessed."""

from wcrt.model.run import TaskRun
from wcrt.readers.formats.delimited.histogram import read_histogram
from wcrt.readers.formats.delimited.layout import find_layout
from wcrt.readers.formats.delimited.samples import read_samples
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints


def read(document: Document, hints: Hints) -> TaskRun:
    layout = find_layout(document, hints)
    return read_histogram(document, layout, hints) or read_samples(document, layout, hints)
