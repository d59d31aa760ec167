"""`rtla timerlat top`: for each CPU a count, and the extremes of each stage."""

import re

from wcrt.model.distribution import Distribution
from wcrt.model.run import TaskRun
from wcrt.model.units import NS_PER
from wcrt.readers.formats import building, rtla_histogram
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

SIGN = r"IRQ Timer Latency"

_TITLE = re.compile(r"(?:(\d{1,5}) (\d\d):(\d\d):(\d\d) +\| +)?IRQ Timer Latency \((ns|us)\)")
_STAGE = r" *\|(?: +(?:\d{1,15}|-)){4}"
_ROW = re.compile(rf"\b(?P<cpu>\d{{1,4}}) +#(?P<count>\d{{1,12}})(?P<stages>(?:{_STAGE}){{2,3}}) *$", re.M)
_ALL = re.compile(r"\bALL +#.*")
_STAGE_WIDTH = 40


def read(document: Document, hints: Hints) -> TaskRun:
    text = document.text
    titles, rows = list(_TITLE.finditer(text)), list(_ROW.finditer(text))
    known = sorted([*rows, *_ALL.finditer(text)], key=re.Match.start)
    building.refuse_unread(
        document, known, r"#\d+ *\||\| +\d+ +\d", "is not a row of rtla timerlat top: mend it"
    )
    if not titles:
        raise document.error("has lost the unit from rtla's title line: save the whole output")
    lengths = [building.clock_ns(*title.groups()[:4]) for title in titles if title[1]]
    if lengths != sorted(lengths) or len({title[5] for title in titles}) > 1:
        raise building.several_runs(document)
    last: dict[str, dict[str, Distribution]] = {}
    findings = []
    for row in rows:  # without -q, each screen repeats every CPU
        stages = row["stages"].split("|")[1:]
        if row.end() == len(text) and "   " in row[0] and len(stages[-1]) < _STAGE_WIDTH:
            findings.append(building.CUT_LINE)
            continue
        now = {
            name: _stage(document, int(row["count"]), figures.split(), NS_PER[titles[0][5]])
            for name, figures in zip(("IRQ", "Thr", "Usr"), stages, strict=False)
        }
        for name, before in last.get(row["cpu"], {}).items():
            if name not in now or any(_fell(before, now[name], what) for what in ("samples", "max_ns")):
                raise building.several_runs(document)
        last[row["cpu"]] = now
    if len({len(cpu) for cpu in last.values()}) > 1 or ("Ret user" in text) != any(
        "Usr" in one for one in last.values()
    ):
        raise document.error("has rows that lack a stage which its title names: the file is damaged")
    by_stage = {name: [cpu[name] for cpu in last.values() if name in cpu] for name in ("IRQ", "Thr", "Usr")}
    return rtla_histogram.run_of(document, by_stage, findings, max(lengths, default=None))


def _stage(document: Document, count: int, figures: list[str], scale: int) -> Distribution:
    _, least, _, most = figures
    if "-" in (least, most):
        return Distribution.of([])
    return building.figures_only(document, count, int(least) * scale, int(most) * scale)


def _fell(before: Distribution, now: Distribution, what: str) -> bool:
    return (getattr(now, what) or 0) < (getattr(before, what) or 0)
