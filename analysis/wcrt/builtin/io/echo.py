"""The echo server's back ends, over connection counts and message sizes."""

from collections.abc import Iterator, Sequence

import polars as pl

from wcrt.builtin.io import plots
from wcrt.builtin.io.cases import Case, Evidence, format_bytes, what_differs
from wcrt.model.group import partition, unique
from wcrt.report.charts.theme import Series
from wcrt.report.section import Block, Figure, Section
from wcrt.report.tables.sheet import Cell, Sheet, Time, percentile, worst

RATE = "round_trips_per_s"
SERVER_CPU = "server_cpu_ns_per_round_trip"
_BACKENDS = {"epoll": "epoll", "uring": "io_uring"}
_NOTE = (
    "A connection sends its next message when the last has come back, so a stall delays one message on each "
    "and hides those that a periodic sender would have sent meanwhile. The client is one thread and can be "
    "the limit: the server's CPU time then tells the back ends apart better than the rate."
)


def sections(evidence: Evidence) -> Iterator[Section]:
    cases = evidence.of("round_trips")
    if len(cases) > 1:
        rated = [case for case in cases if case.median(RATE)]
        blocks: list[Block] = [*_sweeps(rated, evidence.emulated), _sheet(cases, evidence.emulated)]
        yield Section(evidence.titled("TCP echo"), blocks)


def _server(case: Case) -> str:
    return _BACKENDS.get(case["backend"], str(case["server"]))


def _sweeps(cases: Sequence[Case], emulated: bool) -> Iterator[Figure]:
    series = Series(unique([*_BACKENDS.values(), *map(_server, cases)]))
    for same in partition(cases, lambda case: case.apart_from("backend", "server", "connections")).values():
        if len({case["connections"] for case in same}) > 1:
            rows = pl.DataFrame(plots.point(case, _server(case), "connections", RATE) for case in same)
            chart = plots.rate_against_tail(rows, "Round trips a second", "connections", series)
            title = f"Echo of {format_bytes(same[0]['payload'])} messages"
            yield Figure(chart.properties(title=title), "Each point is a number of connections.", emulated)


def _sheet(cases: Sequence[Case], emulated: bool) -> Sheet:
    notes = what_differs(cases, "backend", "server", "connections", "payload")
    columns = (
        *("Message", "Connections", "Server", "Also", "Invalid runs"),
        *("Worst", "99%", "Median", "Round trips a second", "Server CPU each"),
    )
    rows: list[list[Cell]] = [
        [
            format_bytes(case["payload"]),
            case["connections"],
            _server(case),
            notes[case],
            case.invalid,
            worst(case.distribution),
            percentile(case.distribution, 99),
            percentile(case.distribution, 50),
            case.median(RATE),
            Time(cpu_ns) if (cpu_ns := case.median(SERVER_CPU)) else None,
        ]
        for case in sorted(cases, key=lambda case: (case["payload"], case["connections"]))
    ]
    return Sheet("Round trips", columns, rows, _NOTE, emulated).without_blank_columns()
