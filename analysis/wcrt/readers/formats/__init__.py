"""Other tools' files, recognised by content. A new format is a reader and a line in `_FORMATS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from wcrt.model.run import Finding, Severity, TaskRun
from wcrt.readers.formats import (
    cyclictest_histogram,
    cyclictest_samples,
    cyclictest_summary,
    delimited,
    fio_json,
    fio_log,
    oslat,
    rt_app,
    rtla_histogram,
    rtla_top,
    thread_json,
    xenomai,
)
from wcrt.readers.formats.building import several_runs
from wcrt.readers.formats.document import Document
from wcrt.readers.formats.strangers import refuse_strangers
from wcrt.readers.hints import Hints


@dataclass(frozen=True)
class _Format:
    tool: str
    recognise: Callable[[Document], bool]
    read: Callable[[Document, Hints], TaskRun]


def _by(pattern: str) -> Callable[[Document], bool]:
    return lambda document: bool(re.search(pattern, document.head, re.MULTILINE))


_FORMATS = (  # of one tool's, the one that tells most comes first
    _Format("cyclictest", _by(thread_json.CYCLICTEST), thread_json.read_cyclictest),
    _Format("cyclictest", _by(cyclictest_samples.SIGN), cyclictest_samples.read),
    _Format("cyclictest", cyclictest_histogram.recognise, cyclictest_histogram.read),
    _Format("cyclictest", _by(cyclictest_summary.SIGN), cyclictest_summary.read),
    _Format("jitterdebugger", _by(thread_json.JITTERDEBUGGER), thread_json.read_jitterdebugger),
    _Format("rtla", _by(rtla_histogram.SIGN), rtla_histogram.read),
    _Format("rtla", _by(rtla_top.SIGN), rtla_top.read),
    _Format("oslat", _by(oslat.SIGN), oslat.read),
    _Format("Xenomai", _by(xenomai.SIGN), xenomai.read),
    _Format("rt-app", _by(rt_app.SIGN), rt_app.read),
    _Format("fio", _by(fio_json.SIGN), fio_json.read),
    _Format("fio", fio_log.recognise, fio_log.read),
)


def read_file(path: Path, hints: Hints) -> TaskRun:
    document = Document(path)
    if not document.head.strip():
        raise document.error("is empty")
    found = [one for one in _FORMATS if one.recognise(document)]
    if not found:
        refuse_strangers(document)
        return delimited.read(document, hints)
    if other := next((one.tool for one in found if one.tool != found[0].tool), None):
        raise document.error(f"holds output of {found[0].tool} and of {other}: put each in a file of its own")
    run, *other_views = (one.read(document, hints) for one in found)
    for view in other_views:
        run = _joined(document, run, view)
    return run


def _joined(document: Document, run: TaskRun, view: TaskRun) -> TaskRun:
    """A tool may print one run in two forms. The lesser must agree, and may know the length or the ending."""
    whole, part = run.jobs.distribution, view.jobs.distribution
    if (part.max_at_least_ns or 0) > (whole.max_at_least_ns or 0) and not _faults(run):
        raise several_runs(document)
    if whole.samples is not None and (part.samples or 0) > whole.samples:
        raise several_runs(document)
    findings = (*run.findings, *(one for one in _faults(view) if one not in run.findings))
    manifest = run.manifest.model_copy(update={"threads": run.manifest.threads or view.manifest.threads})
    return replace(run, length_ns=run.length_ns or view.length_ns, findings=findings, manifest=manifest)


def _faults(run: TaskRun) -> list[Finding]:
    return [finding for finding in run.findings if finding.severity is Severity.INVALID]
