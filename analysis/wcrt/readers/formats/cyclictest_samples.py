"""`cyclictest -v`: a line for each sample."""

from dataclasses import replace

import polars as pl

from wcrt.model.records import Totals
from wcrt.model.run import TaskRun
from wcrt.model.table import DURATION, START, WAKE_UP
from wcrt.readers.formats import building, cyclictest_summary
from wcrt.readers.formats.document import Document
from wcrt.readers.hints import Hints

SIGN = r"^ *\d+: +\d+: *-?\d+( +\d+)? *$"  # the padding tells these lines from times of day

_SAMPLE = r"^\s*(?<thread>[0-9]{1,6}):\s*(?<cycle>[0-9]{1,15}):\s*(?<latency>-?[0-9]{1,15})(?:[\s:]+\d+)?\s*$"
_SUSPECT = r"^\W*\d+(:|\W*$)|\d:\s+\d+:\s+\W*\d|Max:|Max Latencies:"
_SAMPLE_WIDTH = 26


def read(document: Document, hints: Hints) -> TaskRun:
    ns, unit = cyclictest_summary.scale("", hints)
    line = pl.col("line")
    blocks, findings, broke_at = [], [unit], []
    for lines in document.numbered_lines():
        is_cut = (
            pl.col("unfinished") & line.str.contains(r"^[\s\d:-]+$") & (line.str.len_chars() < _SAMPLE_WIDTH)
        )
        if lines.filter(is_cut).height:
            findings.append(building.CUT_LINE)
        lines = lines.filter(~is_cut).with_columns(line.str.extract_groups(_SAMPLE).struct.unnest())
        others = lines.filter(pl.col("thread").is_null())
        document.refuse(others.filter(line.str.contains(_SUSPECT)), "is not thread:cycle:latency")
        broke_at += (
            others["line"].str.extract(r"Break value: *([0-9]{1,15})").drop_nulls().cast(int).to_list()
        )
        rows = lines.drop_nulls("thread").select(pl.col("cycle", "latency", "thread").cast(pl.Int64))
        blocks.append(
            rows.select(pl.col("cycle").alias(START), (pl.col("latency") * ns).alias(DURATION), "thread")
        )
    table = building.table_of_rows("all", WAKE_UP, blocks, timed=False)
    # Cycles are numbered from 0, which shows how many lines -o skipped or an editor took out.
    threads = table.rows(START, "thread").group_by("thread").agg(pl.len(), cycles=pl.max(START) + 1)
    if (threads["len"] > threads["cycles"]).any():
        raise building.several_runs(document)
    totals = Totals(
        rows=min(sum(threads["cycles"]), building.COUNT_LIMIT),
        max_ns=max(broke_at) * ns if broke_at else None,
    )
    findings += [cyclictest_summary.STOPPED] * bool(broke_at)
    return building.run_of(document, "cyclictest samples", [replace(table, totals=totals)], findings)
