"""`rtla timerlat hist`: for each CPU, the latency of the timer's interrupt, its thread and user space."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

from wcrt.model.distribution import Distribution, pool
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import WAKE_UP, Table
from wcrt.model.units import NS_PER
from wcrt.readers.formats import building
from wcrt.readers.formats.building import NO_TRAILER, SERIES_LIMIT, binned, with_extremes
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

_HEADER = re.compile(r"^[ \t]*+(Index)?((?:[ \t]*+(?:IRQ|Thr|Usr)-\d+)++)[ \t]*$", re.MULTILINE)
SIGN = rf"RTLA timerlat histogram|{_HEADER.pattern}"
_FIGURE = re.compile(r"\d{1,18}|-", re.ASCII)
_TRAILER = ("over:", "count:", "min:", "avg:", "max:")
_STAGES = {"Usr": ("user", WAKE_UP), "Thr": ("thread", WAKE_UP), "IRQ": ("irq", "timer interrupt latency")}
"""Latest first: the latest that was measured is the headline."""

Figures = dict[str, list[int]]
"""Each row by its first word."""


def read(document: Document, hints: Hints) -> TaskRun:
    text = document.text
    headers = list(_HEADER.finditer(text))
    if len(headers) > 1:
        raise building.several_runs(document)
    if not headers or not headers[0][1]:
        raise document.error("has no Index column: run rtla timerlat hist without --no-index")
    names = headers[0][2].split()
    if len(names) > SERIES_LIMIT:
        raise document.error(f"has more than {SERIES_LIMIT:,} columns, the limit")
    figures = _figures(document, text, headers[0].end(), len(names))
    findings = []
    if unit := re.search(r"# Time unit is \w+ \((ns|us)\)", text):
        scale = NS_PER[unit[1]]
    else:
        scale, assumed = hints.scale("us", "ns", "if rtla ran with --nano")
        findings.append(assumed)
    width = _bucket_width(figures)
    stages = {
        prefix: [
            _column(document, figures, column, scale, width)
            for column, title in enumerate(names)
            if title.startswith(prefix)
        ]
        for prefix in _STAGES
    }
    if "over:" not in figures:
        findings.append(NO_TRAILER)
    length = re.search(r"# Duration: +(\d{1,5}) (\d\d):(\d\d):(\d\d)", text)
    return run_of(document, stages, findings, building.clock_ns(*length.groups()) if length else None)


def run_of(
    document: Document,
    stages: Mapping[str, list[Distribution]],
    findings: list[Finding],
    length_ns: int | None,
) -> TaskRun:
    """Each stage has a distribution for each CPU."""
    tables = [
        Table(name, measures, summary=stage)
        for prefix, (name, measures) in _STAGES.items()
        if stages.get(prefix) and (stage := pool(stages[prefix])).max_at_least_ns is not None
    ]
    if not tables:
        raise document.error("reads as rtla timerlat, but holds no samples")
    shown = Finding("column", Severity.NOTE, f"Shows rtla's {tables[0].name} latency, over all CPUs.")
    if "hit stop tracing" in document.text:
        findings.append(building.cut_short("rtla stopped early, at its threshold."))
    longest = [table.distribution.max_at_least_ns or 0 for table in tables]
    if max(longest) > longest[0]:
        message = f"An earlier stage took longer than the {tables[0].name} latency, so that lacks a cycle."
        findings.append(Finding("hidden-worst", Severity.INVALID, message))
    return building.run_of(document, "rtla timerlat", tables, [*findings, shown], length_ns=length_ns)


def _figures(document: Document, text: str, start: int, width: int) -> Figures:
    figures: Figures = {}
    *lines, unfinished = text[start:].split("\n")
    if unfinished.split()[:1] == ["max:"] and len(unfinished.lstrip()) >= 5 + 10 * width:
        lines.append(unfinished)
    for number, line in enumerate(lines, text.count("\n", 0, start) + 1):
        first, *words = line.split() or [""]
        if first == "ALL:" or ("max:" in figures and not first.isdecimal()):
            break
        if first in _TRAILER or first[:1].isdigit():
            is_named = first in _TRAILER or (_FIGURE.fullmatch(first) and "over:" not in figures)
            if (
                not is_named
                or first in figures
                or len(words) != width
                or not all(map(_FIGURE.fullmatch, words))
            ):
                raise document.error_at(number, line, "is not the histogram's next row")
            figures[first] = [0 if word == "-" else int(word) for word in words]
    return figures


def _buckets(figures: Figures) -> list[str]:
    return [key for key in figures if key not in _TRAILER]


def _bucket_width(figures: Figures) -> int:
    """rtla does not print it. The widest that fits errs towards higher percentiles."""
    starts = {int(key) for key in _buckets(figures)}
    extremes = figures.get("min:", []) + figures.get("max:", [])
    return 1 if extremes and starts.issuperset(extremes) else math.gcd(*starts) or max([1, *extremes]) + 1


def _column(document: Document, figures: Figures, column: int, scale: int, width: int) -> Distribution:
    starts = [int(key) for key in _buckets(figures)]
    bins = binned(document, starts, [figures[key][column] for key in _buckets(figures)], scale, width)
    stated = {key: figures[key][column] for key in _TRAILER if key in figures}
    if "over:" not in stated:
        return replace(bins, samples=None, overflows=None)
    samples = stated.get("count:", bins.binned + stated["over:"])
    if samples < bins.binned + stated["over:"]:
        raise document.error("has more samples in its rows than it counts: the file is damaged")
    above = (max(starts, default=-1) + 1) * scale
    bins = replace(bins, samples=samples, overflows=stated["over:"], overflow_from_ns=above)
    if "max:" not in stated:
        return bins
    return with_extremes(document, bins, stated.get("min:", 0) * scale, stated["max:"] * scale)
