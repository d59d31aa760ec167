"""Xenomai's `latency` and EVL's `latmus`: a row of extremes for each second, and one for the whole run."""

import re
from dataclasses import replace
from decimal import Decimal

from wcrt.model.run import TaskRun
from wcrt.model.table import WAKE_UP, Table
from wcrt.model.units import US
from wcrt.readers.formats import building
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

SIGN = r"\bRT[DHS]\|"

_TIME = r" *-?\d{1,12}\.\d{3}"
_ROW = re.compile(
    rf"RT(?P<kind>[DS])\|(?P<min>{_TIME})\|{_TIME}\|(?P<max>{_TIME})\|"
    r" *(?P<overruns>\d{1,12})\|(?: *\d+\|)?"
    rf"(?:{_TIME}\|(?P<worst>{_TIME})|"
    r" *(?P<hours>\d{2,5}):(?P<minutes>\d\d):(?P<seconds>\d\d)/[\d:]+)(?!\S)"
)
_HISTOGRAM = re.compile(r"^HS[DS]\|.*", re.MULTILINE)
_PERIOD = re.compile(r"Sampling period: (\d{1,9}) us|(\d{1,9}) us period")


def read(document: Document, hints: Hints) -> TaskRun:
    text = document.text
    rows = list(_ROW.finditer(text))
    known = sorted([*rows, *_HISTOGRAM.finditer(text)], key=re.Match.start)
    building.refuse_unread(document, known, r"RT[DS]\||\d\.\d{3}\|", "is not as Xenomai prints it: mend it")
    if not rows:
        raise document.error("reads as Xenomai's latency, but holds no samples")
    worst = [_ns(row["worst"] or row["max"]) for row in rows]
    if worst != sorted(worst) or any(row["kind"] == "S" for row in rows[:-1]):
        raise building.several_runs(document)
    least, most = min(_ns(row["min"]) for row in rows), max(*worst, *(_ns(row["max"]) for row in rows))
    figures, last = building.figures_only(document, None, least, most), rows[-1]
    period = _PERIOD.search(text)
    period_ns = int(period[1] or period[2]) * US if period else 0
    length_ns = building.clock_ns("0", *last.group("hours", "minutes", "seconds")) if last["hours"] else 0
    cycles = length_ns // period_ns - int(last["overruns"]) if period_ns else 0
    table = Table("all", WAKE_UP, summary=replace(figures, samples_floor=max(cycles, len(rows) - 1)))
    findings = [] if last["hours"] else [building.cut_short("It has no RTS line, so its end is missing.")]
    return building.run_of(document, "Xenomai latency", [table], findings, length_ns=length_ns)


def _ns(microseconds: str) -> int:
    return int(Decimal(microseconds.strip()) * US)
