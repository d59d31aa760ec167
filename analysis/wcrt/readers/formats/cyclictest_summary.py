"""The `T: 0 (…)` lines of cyclictest, cyclicdeadline and jitterdebugger."""

import re

from wcrt.model.distribution import Distribution
from wcrt.model.records import Manifest, Thread
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import WAKE_UP
from wcrt.model.units import US
from wcrt.readers.formats import building
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

SIGN = r"T: ?\d+\s+\(\s*\d+\)\s+(?:P: ?\d+\s+(?:Y:\d\s+)?)?[IA]:"
BREAK = re.compile(r"# ?Break value: *(?P<value>\d{1,15})(?!\S)")
STOPPED = building.cut_short("cyclictest stopped early, at its -b threshold.")

_LINE = re.compile(
    r"T: ?(?P<thread>\d{1,6})\s+\(\s*(?P<tid>\d{1,9})\)\s+(?:P: ?(?P<priority>\d{1,2})\s+(?:Y:\d\s+)?)?"
    r"(?:I:\s*(?P<interval>\d{1,12})|A:\s*\d+)\s+C:\s*(?P<cycles>\d{1,12})\s+Min:\s*(?P<min>-?\d{1,20})\s+"
    r"(?:Act:(?P<act>\s*-?\d+)\s+)?(?:Avg:\s*(?:-?[\d.]+|-?nan)\s+)?Max:(?P<max>\s*-?\d{1,15})(?![^\sT]| \d)"
    r"(?: +(?:Avg|SMI): *[\d.]+)?"
)
_SPIKE = re.compile(r"T: ?\d+ Spike: *(?P<value>\d{1,15}): TS: *\d+")
_HISTOGRAM = re.compile(r"# ?Histogram[ \t]*\n[\d\s.]*")
_MAX_WIDTH = 8


def scale(text: str, hints: Hints) -> tuple[int, Finding]:
    """With -N, cyclictest leaves eight places for `Act`, and five without."""
    if re.search(r"Act: [ \d-]{7} Avg:", text):
        return hints.scale("ns", "us", "if cyclictest ran without -N")
    return hints.scale("us", "ns", "if cyclictest ran with -N")


def read(document: Document, hints: Hints) -> TaskRun:
    ns, unit = scale(document.text, hints)
    lines, is_cut = _last_lines(document)
    findings = [unit, *[building.CUT_LINE] * is_cut]
    parts, threads, lengths = {}, [], []
    for number, line in lines.items():
        name, cycles = f"thread {number}", int(line["cycles"])
        parts[name] = building.figures_only(document, cycles, int(line["min"]) * ns, int(line["max"]) * ns)
        lengths.append(cycles * int(line["interval"] or 0) * US)
        if line["priority"]:
            priority = int(line["priority"])
            threads.append(
                Thread(role="task", name=name, priority=priority, policy="" if priority else "other")
            )
    if absent := [number for number in range(len(lines)) if number not in lines]:
        message = f"It has no line for thread {absent[0]}, whose maximum may be higher."
        findings.append(Finding("missing-values", Severity.INVALID, message))
    # These come after the last screen was drawn, so they may be the only trace of the worst case.
    late = [int(found["value"]) * ns for sign in (BREAK, _SPIKE) for found in sign.finditer(document.text)]
    if late:
        parts["after the last screen"] = building.figures_only(document, None, None, max(late))
    if BREAK.search(document.text):
        findings.append(STOPPED)
    if is_cut:
        parts["cut line"] = Distribution.unknown()
    tables = building.pooled_tables(WAKE_UP, parts)
    manifest = Manifest(threads=tuple(threads))
    return building.run_of(
        document, "cyclictest summary", tables, findings, manifest, max(lengths, default=0)
    )


def _last_lines(document: Document) -> tuple[dict[int, re.Match[str]], bool]:
    """Each screen of progress repeats every thread, and the last counts. Also whether the file was cut."""
    text = document.text
    found = list(_LINE.finditer(text))
    unended = text.rpartition("\n")[2]
    last = found[-1] if found and found[-1].end() > len(text) - len(unended) else None
    if last:
        is_cut = last.end("max") == len(text) and "  " in last[0] and len(last["max"]) < _MAX_WIDTH
    else:
        is_cut = unended.lstrip().startswith("T")
    rest = re.compile(r".*\Z").finditer(text, len(text) - len(unended)) if is_cut and not last else ()
    others = (*BREAK.finditer(text), *_SPIKE.finditer(text), *_HISTOGRAM.finditer(text), *rest)
    building.refuse_unread(
        document,
        sorted([*found, *others], key=re.Match.start),
        r"\bT: ?\d+\s|\b(Act|Avg|Max):|Break value",
        "is not as cyclictest prints it, and may hold the worst case: mend it",
    )
    lines: dict[int, re.Match[str]] = {}
    for line in found[:-1] if last and is_cut else found:
        if not int(line["cycles"]):
            continue
        earlier = lines.get(int(line["thread"]), line)
        if line["tid"] != earlier["tid"] or any(
            int(line[key]) < int(earlier[key]) for key in ("cycles", "max")
        ):
            raise building.several_runs(document)
        lines[int(line["thread"])] = line
    return lines, is_cut
