"""The JSON of cyclictest, cyclicdeadline and jitterdebugger: extremes and a histogram for each thread."""

from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from wcrt.model.records import Count, Host, Manifest, Nanoseconds, Record
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import WAKE_UP, Table
from wcrt.model.units import SECOND, US
from wcrt.readers.files import validated
from wcrt.readers.formats import building
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

CYCLICTEST = (
    r'"resolution_in_ns": *[01],\s*"(thread|num_threads)"|"thread": *\{\s*"\d+": *\{\s*"(histogram|cycles)"'
)
JITTERDEBUGGER = r'"cpu": *\{\s*"\d+": *\{\s*"(histogram|count|avg)"'


class _Thread(Record):
    histogram: dict[Nanoseconds, Count] = Field(default_factory=dict)
    cycles: Count = Field(validation_alias=AliasChoices("cycles", "count"))
    min: Nanoseconds
    max: Nanoseconds


_Threads = Annotated[dict[Count, _Thread], Field(max_length=building.SERIES_LIMIT)]


class _Cyclictest(Record):
    start_time: str = ""
    end_time: str = ""
    return_code: int = 0
    sysinfo: Host = Field(default_factory=Host)
    num_threads: Count = 0
    resolution_in_ns: bool = False
    thread: _Threads


class _System(Host):
    resolution_in_ns: Annotated[int, Field(ge=1, le=US)] = US


class _Jitterdebugger(Record):
    sysinfo: _System = Field(default_factory=_System)
    cpu: _Threads


def read_cyclictest(document: Document, hints: Hints) -> TaskRun:
    content = _only_object(document)
    results = validated(document.path, _Cyclictest, content)
    findings = [building.cut_short("cyclictest ended with an error.")] if results.return_code else []
    if (threads := max(results.num_threads, max(results.thread, default=0) + 1)) > len(results.thread):
        message = f"It has {len(results.thread)} of its {threads} threads."
        findings.append(Finding("missing-values", Severity.INVALID, message))
    command = str(content.get("cmdline:") or content.get("cmdline") or "")
    manifest = Manifest(command=tuple(command.split()), host=results.sysinfo)
    tables = _tables(document, "thread", results.thread, 1 if results.resolution_in_ns else US)
    return building.run_of(document, "cyclictest JSON", tables, findings, manifest, _length_ns(results))


def read_jitterdebugger(document: Document, hints: Hints) -> TaskRun:
    results = validated(document.path, _Jitterdebugger, _only_object(document))
    tables = _tables(document, "cpu", results.cpu, results.sysinfo.resolution_in_ns)
    return building.run_of(document, "jitterdebugger JSON", tables, manifest=Manifest(host=results.sysinfo))


def _only_object(document: Document) -> Any:
    content, *more = document.json_objects()
    if more:
        raise building.several_runs(document)
    return content


def _tables(document: Document, noun: str, threads: dict[int, _Thread], ns: int) -> list[Table]:
    top = max((bucket for thread in threads.values() for bucket in thread.histogram), default=-1)
    parts = {}
    for number, thread in threads.items():
        bins = building.binned(document, list(thread.histogram), list(thread.histogram.values()), ns)
        if bins.binned > thread.cycles or (0 < bins.binned < thread.cycles - 1 and thread.max <= top):
            raise document.error(f"the histogram and the count of {noun} {number} disagree: it is damaged")
        overflows = thread.cycles - bins.binned if thread.max > top >= 0 else 0
        bins = replace(bins, samples=thread.cycles, overflows=overflows, overflow_from_ns=(top + 1) * ns)
        parts[f"{noun} {number}"] = building.with_extremes(document, bins, thread.min * ns, thread.max * ns)
    return building.pooled_tables(WAKE_UP, parts)


def _length_ns(results: _Cyclictest) -> int | None:
    try:
        length = parsedate_to_datetime(results.end_time) - parsedate_to_datetime(results.start_time)
    except (ValueError, TypeError, OverflowError):
        return None
    return max(1, round(length.total_seconds())) * SECOND  # its clock counts whole seconds
