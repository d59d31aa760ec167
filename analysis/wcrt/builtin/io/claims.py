"""What three sources found about io_uring, and how our runs are held against it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from wcrt.builtin.claims import CannotJudgeError, Claim, Judgement, Standing
from wcrt.builtin.io import echo
from wcrt.builtin.io.cases import Case, Evidence, format_bytes, largest_set, left_out
from wcrt.builtin.io.images import PER_WRITE, PLAIN, Images, Trial, summary
from wcrt.builtin.io.storage import ENGINES, PATTERNS, RING_FLAGS
from wcrt.model.group import partition
from wcrt.model.units import format_duration, format_ratio
from wcrt.report.tables.sheet import Sheet
from wcrt.stats.rates import Spread

SOURCES = (
    "The sources: [engines] “IO Performance Test”, a comparison of four engines that names no hardware; "
    "[TIFF] G. D. F. Alves, UFCG, 2021, on a Ryzen laptop with Linux 5.11; [survey] a survey of io_uring in "
    "Chinese, whose storage figures are from a 3D XPoint drive. None used a Pi, so ratios are judged, "
    "not speeds. A claim on a ratio holds or fails only if every pairing of the repeats agrees."
)
SPDK = Sheet(
    "SPDK: published figures only",
    ("Depth", "SPDK", "io_uring, polled", "io_uring", "libaio"),
    [
        (1, 151_000, 139_000, 77_000, 74_000),
        (2, 293_000, 272_000, 183_000, 181_000),
        (4, 536_000, 519_000, 383_000, 373_000),
        (8, 586_000, 592_000, 449_000, 402_000),
    ],
    "IOPS of 4K random reads on a 3D XPoint drive, as the analysis quotes them. wcrt measured none of them.",
    emulated=False,
    folded=True,
)
_FOUR = ("sync", "uring", "posixaio", "libaio")
_PUBLISHED_IOPS = {
    "randread": (5676, 25339, 6887, 24391),
    "read": (9230, 176313, 5456, 143955),
    "randwrite": (6432, 21622, 5154, 20240),
    "write": (5869, 12838, 4614, 18703),
}
_SMALLEST_SIDE = 64


def _verdict(ours: str, *conditions: bool | None) -> Judgement:
    if False not in conditions and None in conditions:
        return Judgement(Standing.UNJUDGED, f"{ours}. The repeats are too few, or disagree.")
    return Judgement.of(all(conditions), ours)


def _listed(values: Mapping[str, str]) -> str:
    return ", ".join(f"{ENGINES[engine]} {value}" for engine, value in values.items())


def _ranged(ratio: Spread) -> str:
    return f"{format_ratio(ratio.median)} ({format_ratio(ratio.low)} to {format_ratio(ratio.high)})"


def choices(evidence: Evidence) -> Iterator[str]:
    """Where more runs fit a claim than can be compared with one another, which of them were taken."""
    for pattern in () if evidence.emulated else _PUBLISHED_IOPS:
        chosen = list(_on_the_disk(evidence, pattern).values())
        if others := left_out(chosen, _as_published(evidence, pattern)):
            yield f"Each claim on {PATTERNS[pattern]} {others}."
    yield from (f"{sentence}." for sentence in Images(evidence).choice)
    busiest = _busiest(evidence)
    if others := left_out(list(_servers(busiest).values()), busiest):
        yield f"The claim on servers {others}."


def _as_published(evidence: Evidence, pattern: str) -> list[Case]:
    wanted = {"pattern": pattern, "direct": True, "sync": False, "block": 4096, "depth": 64}
    return [case for case in evidence.of("operations") if all(case[k] == v for k, v in wanted.items())]


def _on_the_disk(evidence: Evidence, pattern: str) -> dict[str, Case]:
    """At the published settings, by engine; a ring with options goes by the first of those."""
    if evidence.emulated:
        raise CannotJudgeError("This is about a real disk, and the emulated board has none.")
    cases = _as_published(evidence, pattern)
    return {
        next((flag for flag in ("iopoll", *RING_FLAGS) if case[flag]), case["engine"]): case
        for case in largest_set(cases, lambda case: case.apart_from("engine", *RING_FLAGS))
    }


def _figures(cases: Mapping[str, Case], fact: str | None, *names: str) -> dict[str, Spread]:
    """A fact of each named case; or, with None, its mean latency."""
    found = {}
    for name in names:
        if case := cases.get(name):
            case.need_valid(ENGINES.get(name, name))
        figure = case and (case.spread(fact) if fact else case.mean_ns)
        if not figure or figure.low <= 0:
            raise CannotJudgeError(f"There is no whole run of {ENGINES.get(name, name)} with these settings.")
        found[name] = figure
    return found


def _queues_pay(pattern: str, evidence: Evidence) -> Judgement:
    iops = _figures(_on_the_disk(evidence, pattern), "iops", *_FOUR)
    gain = {engine: found.over(iops["sync"]) for engine, found in iops.items()}
    return _verdict(
        _listed({engine: f"{found.median:,.0f}" for engine, found in iops.items()}) + " IOPS",
        gain["uring"].within(least=2),
        gain["libaio"].within(least=2),
        gain["posixaio"].within(most=1.5),
    )


def _least_latency(pattern: str, evidence: Evidence) -> Judgement:
    means = _figures(_on_the_disk(evidence, pattern), None, *_FOUR)
    return _verdict(
        _listed({engine: format_duration(mean.median) for engine, mean in means.items()}),
        *(means["uring"].over(means[other]).within(most=1) for other in ("posixaio", "libaio")),
    )


def _against_libaio(cases: Mapping[str, Case], name: str) -> Spread:
    iops = _figures(cases, "iops", name, "libaio")
    return iops[name].over(iops["libaio"])


def _close_without_polling(evidence: Evidence) -> Judgement:
    ratio = _against_libaio(_on_the_disk(evidence, "randread"), "uring")
    return _verdict(f"{_ranged(ratio)} libaio's IOPS", ratio.within(0.75, 1.33))


def _ahead_with_polling(evidence: Evidence) -> Judgement:
    cases = _on_the_disk(evidence, "randread")
    if "iopoll" not in cases:
        lack = "It needs runs with --iopoll, on a device that has poll queues."
        if "sqpoll" in cases:
            lack += f" SQPOLL alone gave {_ranged(_against_libaio(cases, 'sqpoll'))} libaio's IOPS."
        raise CannotJudgeError(lack)
    ratio = _against_libaio(cases, "iopoll")
    return _verdict(f"{_ranged(ratio)} libaio's IOPS", ratio.within(least=1.33))


def _ring_per_write(evidence: Evidence, *, smallest: bool) -> list[Trial]:
    def is_wanted(side: int) -> bool:
        return side == _SMALLEST_SIDE if smallest else side > _SMALLEST_SIDE

    images = Images(evidence)
    for (writer, side), case in images.cases.items():
        if writer in (PER_WRITE, PLAIN) and is_wanted(side):
            case.need_valid(f"{writer} at {side}×{side}")
    wanted = [trial for trial in images.trials(PER_WRITE, PLAIN) if is_wanted(trial.side)]
    if not wanted:
        raise CannotJudgeError("There are no images of that size from both writers.")
    return wanted


def _ring_per_write_loses(evidence: Evidence) -> Judgement:
    trials = _ring_per_write(evidence, smallest=False)
    return Judgement.of(all(trial.outcome == "slower" for trial in trials), summary(trials))


def _no_loss_when_small(evidence: Evidence) -> Judgement:
    (trial,) = _ring_per_write(evidence, smallest=True)
    ours = f"{format_ratio(trial.result.ratio)} the time, p = {trial.p:.2g}, timing the image alone"
    return Judgement.of(trial.outcome != "slower", ours)


def _busiest(evidence: Evidence) -> list[Case]:
    levels = partition(evidence.of("round_trips"), lambda case: (case["connections"], -case["payload"]))
    return levels[max(levels)] if levels else []


def _servers(cases: Sequence[Case]) -> dict[str, Case]:
    return {case["backend"]: case for case in largest_set(cases, lambda case: case.apart_from("backend"))}


def _beats_epoll(evidence: Evidence) -> Judgement:
    if not (cases := _busiest(evidence)):
        raise CannotJudgeError("There are no echo runs.")
    busiest, pair = cases[0], _servers(cases)
    rate, cpu = (_figures(pair, fact, "uring", "epoll") for fact in (echo.RATE, echo.SERVER_CPU))
    ratio = rate["uring"].over(rate["epoll"])
    cost = cpu["uring"].over(cpu["epoll"])
    return _verdict(
        f"{_ranged(ratio)} epoll's round trips a second, and {_ranged(cost)} its CPU time, "
        f"with {busiest['connections']} connections and {format_bytes(busiest['payload'])} messages",
        ratio.within(least=1),
    )


def _needs_nvme(_: Evidence) -> Judgement:
    raise CannotJudgeError("Not measured: SPDK needs an NVMe device, which a Pi 3 or 4 lacks.")


_AT_DEPTH = "With O_DIRECT, 4K blocks and depth 64,"
CLAIMS: tuple[Claim[Evidence], ...] = (
    *(
        Claim(
            f"[engines] In {PATTERNS[pattern]}, io_uring and libaio far outrun sync; POSIX AIO does not",
            _listed({engine: f"{iops:,}" for engine, iops in zip(_FOUR, published, strict=True)}) + " IOPS",
            f"{_AT_DEPTH} both reach twice sync's IOPS, and POSIX AIO at most 1.5 times.",
            partial(_queues_pay, pattern),
        )
        for pattern, published in _PUBLISHED_IOPS.items()
    ),
    Claim(
        "[engines] Of the asynchronous engines, io_uring has the least mean read latency",
        "sync 137 µs, io_uring 2.9 ms, POSIX AIO 6.16 ms, libaio 11.7 ms",
        f"{_AT_DEPTH} its mean in random reads is under POSIX AIO's and libaio's.",
        partial(_least_latency, "randread"),
    ),
    Claim(
        "[engines] Of the asynchronous engines, io_uring has the least mean write latency",
        "sync 176 µs, io_uring 6.81 ms, POSIX AIO 7.04 ms, libaio 11.7 ms",
        f"{_AT_DEPTH} its mean in random writes is under POSIX AIO's and libaio's.",
        partial(_least_latency, "randwrite"),
    ),
    Claim(
        "[TIFF] A ring per write is slower than write above 64×64",
        "slower at every such size, p < 2.2e-16",
        "It is slower at every such size by Welch's test, at 5% after Holm's correction.",
        _ring_per_write_loses,
    ),
    Claim(
        "[TIFF] At 64×64 it is not clearly slower",
        "p = 0.19, timing the whole process",
        "The same test does not find it slower.",
        _no_loss_when_small,
    ),
    Claim(
        "[survey] Without polling, io_uring is close to libaio",
        "1.01× to 1.12× libaio's IOPS, at depths 1 to 8",
        f"{_AT_DEPTH} it reaches 0.75 to 1.33 times libaio's random reads.",
        _close_without_polling,
    ),
    Claim(
        "[survey] With polling, io_uring is well ahead of libaio",
        "1.39× to 1.88× libaio's IOPS, at depths 1 to 8",
        f"{_AT_DEPTH} and with IOPOLL, it reaches at least 1.33 times libaio's random reads.",
        _ahead_with_polling,
    ),
    Claim(
        "[survey] With polling, io_uring is close to SPDK",
        "0.92× to 1.01× SPDK's IOPS, at depths 1 to 8",
        "It is only quoted.",
        _needs_nvme,
    ),
    Claim(
        "[survey] An io_uring server beats an epoll server",
        "by a wide margin, serving web pages to 10,500 clients or more",
        "With the most connections and the smallest messages, it makes more round trips a second.",
        _beats_epoll,
    ),
)
