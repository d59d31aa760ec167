"""Writing a TIFF: does a ring help, and is it the ring that helps?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from wcrt.builtin.io import plots
from wcrt.builtin.io.cases import Case, Evidence, largest_set, left_out
from wcrt.builtin.io.welch import ALPHA, Welch, holm, welch
from wcrt.model.group import unique
from wcrt.model.table import DURATION
from wcrt.model.units import US, counted, format_ratio
from wcrt.report.charts.theme import Series, capitalised
from wcrt.report.section import Figure, Section
from wcrt.report.tables.sheet import Cell, Sheet, Time, worst

PLAIN, PER_WRITE, RING, CONTROL = "write", "a ring per write", "one ring, batched", "write, batched"
_WRITERS = {
    ("sync", False): PLAIN,
    ("uring", True): RING,
    ("ring-per-write", False): PER_WRITE,
    ("sync", True): CONTROL,
    ("uring", False): "one ring",
    ("ring-per-write", True): "a ring per batch",
}
_PAIRS = ((PER_WRITE, PLAIN), (RING, PLAIN), (RING, CONTROL))
_NOTE = (
    "Welch's t-test on the means, with Holm's correction over the sizes of each pair. Hedges' g is the "
    "difference in standard deviations. One writer's images follow one another, so a change in the machine's "
    "load between two writers counts as a difference: trust a small one only if it repeats."
)


@dataclass(frozen=True)
class Trial:
    """One writer against another at one size."""

    side: int
    candidate: Case
    baseline: Case
    result: Welch
    p: float
    """Corrected for the other sizes."""

    @property
    def outcome(self) -> str:
        if self.candidate.invalid or self.baseline.invalid:
            return "invalid"
        if self.p >= ALPHA:
            return "no clear difference"
        return "slower" if self.result.difference > 0 else "faster"


class Images:
    def __init__(self, evidence: Evidence) -> None:
        whole = (case for case in evidence.of("images") if all(run.jobs.has_every_row for run in case.runs))
        alike = largest_set(whole, lambda case: case.apart_from("io", "side", "gather"))
        # Batched writers are compared at one size of batch: the commonest.
        batched = largest_set((case for case in alike if case["gather"]), lambda case: case["gather"])
        alike = [case for case in alike if not case["gather"] or case in batched]
        self.cases = {
            (writer, case["side"]): case
            for case in sorted(alike, key=lambda case: case["side"])
            if (writer := _WRITERS.get((case["io"], case["gather"] > 0)))
        }
        others = left_out(list(self.cases.values()), evidence.of("images"))
        self.choice = [f"The comparison of TIFF writers {others}"] if others else []

    @cached_property
    def times_ns(self) -> dict[Case, list[int]]:
        return {
            case: [ns for run in case.runs for ns in run.jobs.rows(DURATION)[DURATION]]
            for case in self.cases.values()
        }

    def trials(self, candidate: str, baseline: str) -> list[Trial]:
        found = [
            (side, new, old, result)
            for (writer, side), new in self.cases.items()
            if writer == candidate
            and (old := self.cases.get((baseline, side)))
            and (result := welch(self.times_ns[old], self.times_ns[new]))
        ]
        corrected = holm([result.p for *_, result in found])
        return [Trial(*trial, p) for trial, p in zip(found, corrected, strict=True)]


def sections(evidence: Evidence) -> Iterator[Section]:
    images = Images(evidence)
    if len(images.cases) < 2 or not any(images.times_ns.values()):
        return
    rows = pl.DataFrame(
        {"series": writer, "size": f"{side}×{side}", "us": ns / US}
        for (writer, side), case in images.cases.items()
        for ns in images.times_ns[case]
    )
    series = Series([writer for writer in _WRITERS.values() if writer in rows["series"]])
    measures = capitalised(next(iter(images.cases.values())).runs[0].jobs.measures)
    box_plot = Figure(
        plots.boxes(rows, measures, series).properties(title="Writing a TIFF"),
        "From creating the file to closing it. A box spans the middle half, and every outlier is drawn. "
        "Batched writers join libtiff's rows into large writes; the one ring is set up beforehand.",
        evidence.emulated,
    )
    yield Section(
        evidence.titled("TIFF writing"),
        [*(f"{sentence}." for sentence in images.choice), box_plot, _sheet(images, evidence.emulated)],
        [evidence.titled(sentence) + "." for sentence in (*_answer(images), *images.choice)],
    )


def summary(trials: Sequence[Trial]) -> str:
    """`slower at 5 of 6 sizes (3× to 9× the time); no clear difference at 1 of 6 sizes (…)`"""
    parts = []
    for outcome in ("faster", "slower", "no clear difference"):
        if ratios := sorted(trial.result.ratio for trial in trials if trial.outcome == outcome):
            span = " to ".join(unique(map(format_ratio, (ratios[0], ratios[-1]))))
            parts.append(f"{outcome} at {len(ratios)} of {counted(len(trials), 'size')} ({span} the time)")
    return "; ".join(parts)


def _answer(images: Images) -> list[str]:
    if invalid := [f"{name} at {side}×{side}" for (name, side), one in images.cases.items() if one.invalid]:
        return [f"No conclusion is drawn on TIFF writing, as there are invalid runs of {'; '.join(invalid)}"]
    naive, good, control = (images.trials(*pair) for pair in _PAIRS)
    sentences = []
    if naive and good:
        lost = {trial.side for trial in naive if trial.outcome == "slower"}
        won = lost & {trial.side for trial in good if trial.outcome == "faster"}
        verdict = f"reverses the result at {len(won)} of them" if won else "does not reverse the result"
        sentences.append(
            f"For a TIFF, a ring per write loses to write at {counted(len(lost), 'size')}; "
            f"a well-used ring {verdict}"
            if lost
            else "For a TIFF, a ring per write is not clearly slower than write at any size"
        )
    if good:
        sentences.append(f"One ring with batched writes, against write: {summary(good)}")
    if control:
        sentences.append(f"That ring against write with the same batches: {summary(control)}")
    return sentences


def _sheet(images: Images, emulated: bool) -> Sheet:
    columns = ("Writer", "Against", "Side", "Worst", "Against's worst", "Mean", "Difference", "± (95%)")
    rows: list[list[Cell]] = [
        [
            candidate,
            baseline,
            trial.side,
            worst(trial.candidate.distribution),
            worst(trial.baseline.distribution),
            Time(sum(times := images.times_ns[trial.candidate]) / len(times)),
            Time(trial.result.difference),
            Time(trial.result.margin),
            trial.result.ratio,
            trial.result.hedges_g,
            trial.p,
            trial.outcome,
        ]
        for candidate, baseline in _PAIRS
        for trial in images.trials(candidate, baseline)
    ]
    return Sheet(
        "Each writer against another", (*columns, "Ratio", "g", "p", "Outcome"), rows, _NOTE, emulated
    )
