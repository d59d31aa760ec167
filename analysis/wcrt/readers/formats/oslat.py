"""oslat's report: for each core, how long a busy loop was kept from running."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from wcrt.model.distribution import Distribution
from wcrt.model.run import TaskRun
from wcrt.model.units import SECOND, US
from wcrt.readers.formats import building
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

SIGN = r"^\s*Counter Freq:|^\s*Max-Min:|^\s*[\d.]+ \(us\):\s+\d"

_NUMBER = r"\d{1,15}(?:\.\d{1,9})?"
_ROW = re.compile(
    rf"^[ \t]*(?:(?P<bucket>{_NUMBER}) \(us\)|(?P<name>Core|Minimum|Maximum|Duration)):"
    rf"(?P<figures>(?:[ \t]+{_NUMBER})+)(?: \((?P<remark>us|sec|including overflows)\))?[ \t]*$",
    re.MULTILINE,
)


def read(document: Document, hints: Hints) -> TaskRun:
    found = list(_ROW.finditer(document.text))
    building.refuse_unread(document, found, r"\d \(us\):|Maximum:", "is not a row of oslat's report: mend it")
    rows = {row["name"] or row["bucket"]: [Decimal(word) for word in row["figures"].split()] for row in found}
    if len(rows) < len(found):
        raise building.several_runs(document)
    widths = {len(figures) for figures in rows.values()}
    if len(widths) != 1 or max(widths) > building.SERIES_LIMIT:
        raise document.error("its rows disagree on the number of cores: the file is damaged")
    is_whole = any(row["name"] == "Maximum" and row["remark"] for row in found)
    buckets = {round(Decimal(row["bucket"]) * US): rows[row["bucket"]] for row in found if row["bucket"]}
    has_last = any(row["remark"] == "including overflows" for row in found)
    parts = {}
    for at, core in enumerate(rows.get("Core") or range(max(widths))):
        bins = _bins(document, {top: int(counts[at]) for top, counts in buckets.items()}, has_last)
        if is_whole:
            least = round(rows["Minimum"][at] * US) if "Minimum" in rows else None
            bins = building.with_extremes(document, bins, least, round(rows["Maximum"][at] * US))
        parts[f"core {core}"] = bins if is_whole else replace(bins, samples=None, overflows=None)
    findings = [] if is_whole else [building.NO_TRAILER]
    if stop := re.search(
        r"Trace threshold .* triggered(?: on cpu \d+)?(?: with (\d{1,15}) us)?", document.text
    ):
        parts["stop"] = building.figures_only(document, None, None, int(stop[1] or 0) * US)
        findings.append(building.cut_short("oslat stopped early, at its -T threshold."))
    length_ns = round(min(rows["Duration"]) * SECOND) if "Duration" in rows else None
    tables = building.pooled_tables("gap in a busy loop", parts)
    return building.run_of(document, "oslat", tables, findings, length_ns=length_ns)


def _bins(document: Document, counts: dict[int, int], has_last: bool) -> Distribution:
    """oslat names a bucket by its upper end, and its last is open."""
    if not has_last:
        return Distribution.unknown()
    tops = sorted(counts)
    width = min((high - low for low, high in pairwise(tops)), default=US)
    *starts, open_from = (top - width + 1 for top in tops)
    *closed, overflows = (counts[top] for top in tops)
    bins = building.binned(document, starts, closed, 1, width)
    return replace(bins, samples=bins.binned + overflows, overflows=overflows, overflow_from_ns=open_from)
