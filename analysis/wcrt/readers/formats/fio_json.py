"""fio's `json` and `json+` output. The headline is the completion latency over all jobs."""

import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from wcrt.model.distribution import Distribution, pool
from wcrt.model.records import Count, Manifest, Record
from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.model.table import Table
from wcrt.model.units import MS, US, format_duration
from wcrt.readers.files import validated
from wcrt.readers.formats.building import COUNT_LIMIT, SERIES_LIMIT, pooled_tables, run_of, several_runs
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

SIGN = r'"fio version"|"jobname"'
MEASURES = {"clat": "completion latency", "lat": "total I/O latency", "slat": "submission latency"}

_DIRECTIONS = ("read", "write", "trim", "mixed")
_GROUP_BITS = 6

Figure = Annotated[float, Field(ge=0, lt=1e15)]


class _Latency(Record):
    min: Figure = 0
    max: Figure
    percentile: dict[Figure, Figure] = Field(default_factory=dict)
    bins: dict[str, Annotated[int, Field(ge=0, lt=COUNT_LIMIT)]] = Field(default_factory=dict)


class _Direction(Record):
    iops: Figure = 0
    runtime: Figure = 0
    total_ios: Count | None = None
    clat_ns: _Latency | None = None
    lat_ns: _Latency | None = None
    clat: _Latency | None = None  # fio 2 wrote microseconds under these two names
    lat: _Latency | None = None


class _Job(Record):
    jobname: str = ""
    error: int = 0
    read: _Direction | None = None
    write: _Direction | None = None
    trim: _Direction | None = None
    mixed: _Direction | None = None
    sync: _Direction | None = None


class _Results(Record):
    jobs: list[_Job] = Field(validation_alias=AliasChoices("jobs", "client_stats"), max_length=SERIES_LIMIT)


def read(document: Document, hints: Hints) -> TaskRun:
    *earlier, jobs = (_jobs(document, report) for report in document.json_objects())
    kinds = [kind for kind in ("clat", "lat") if _series(jobs, kind, _DIRECTIONS)]
    if not kinds:
        raise document.error("holds no latencies: fio did no I/O, or ran with gtod_reduce or disable_lat")
    tables = pooled_tables(MEASURES[kinds[0]], _series(jobs, kinds[0], _DIRECTIONS))
    worst_ns = tables[0].distribution.max_ns or 0
    for report in earlier:  # --status-interval prints running totals, whose maximum only rises
        if any((part.max_ns or 0) > worst_ns for part in _series(report, kinds[0], _DIRECTIONS).values()):
            raise several_runs(document)
    findings = [
        Finding("column", Severity.NOTE, f"Shows fio's {MEASURES[kinds[0]]} ({kinds[0]}), over all jobs.")
    ]
    if earlier:
        findings.append(
            Finding("reports", Severity.NOTE, "The file holds several reports; this is the last.")
        )
    for name, measures, directions in (
        ("lat", MEASURES["lat"], _DIRECTIONS),
        ("sync", "fsync latency", ("sync",)),
    ):
        if parts := list(_series(jobs, "lat", directions).values()):
            tables.append(Table(name, measures, summary=pool(parts)))
    if tables[-1].name == "sync" and (sync_ns := tables[-1].distribution.max_ns or 0) > worst_ns:
        message = f"An fsync took {format_duration(sync_ns)}, longer than any I/O shown: see --column sync."
        findings.append(Finding("hidden-worst", Severity.DOUBT, message))
    if failed := [job for job in jobs if job.error]:
        message = f"fio's job {failed[0].jobname} ended with error {failed[0].error}."
        findings.append(Finding("cut-short", Severity.INVALID, message))
    sides = [side for job in jobs for name in _DIRECTIONS if (side := getattr(job, name))]
    length_ns = round(max(side.runtime for side in sides) * MS)
    manifest = Manifest(facts={"iops": sides_iops} if (sides_iops := _iops(sides, jobs)) else {})
    return run_of(document, "fio JSON", tables, findings, manifest, length_ns)


def _iops(sides: list[_Direction], jobs: list[_Job]) -> float | None:
    """Several jobs may have run one after another, and then their rates do not add."""
    return sum(side.iops for side in sides) if len(jobs) == 1 else None


def _jobs(document: Document, report: Any) -> list[_Job]:
    return [job for job in validated(document.path, _Results, report).jobs if job.jobname != "All clients"]


def _series(jobs: list[_Job], kind: str, directions: tuple[str, ...]) -> dict[str, Distribution]:
    series = {}
    for number, job in enumerate(jobs, 1):
        for direction in directions:
            side = getattr(job, direction)
            if side and (distribution := _distribution(side, kind)):
                name = f"{job.jobname} {direction}"
                series[f"{name} {number}" if name in series else name] = distribution
    return series


def _distribution(side: _Direction, kind: str) -> Distribution | None:
    in_ns = getattr(side, f"{kind}_ns")
    latency: _Latency | None = in_ns or getattr(side, kind)
    if latency is None or not latency.max:
        return None
    scale = 1 if in_ns else US
    max_ns = round(latency.max * scale)
    # Before fio 3 the bins were numbered, not named by their value, and came with FIO_IO_U_PLAT_* keys.
    has_bins = in_ns and latency.bins and all(re.fullmatch(r"[0-9]{1,15}", key) for key in latency.bins)
    known = (
        _bins(latency.bins, max_ns)
        if has_bins
        else replace(Distribution.unknown(), samples=side.total_ios or None)
    )
    quoted = {
        percent: round(value * scale) for percent, value in latency.percentile.items() if percent and value
    }
    return replace(known, max_ns=max_ns, min_ns=round(latency.min * scale), quoted_ns=quoted)


def _bins(bins: dict[str, int], max_ns: int) -> Distribution:
    """fio names a bin by its middle, and has 64 of them for each power of two."""
    middles = [int(key) for key in bins]
    widths = [1 << max(0, middle.bit_length() - 1 - _GROUP_BITS) for middle in middles]
    low = [min(middle - middle % width, max_ns) for middle, width in zip(middles, widths, strict=True)]
    high = [start + width - 1 for start, width in zip(low, widths, strict=True)]
    high[high.index(max(high))] = max_ns  # the last bin is open
    return Distribution.of_bins(low, high, list(bins.values()))
