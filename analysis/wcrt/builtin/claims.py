"""Published claims set against our own runs. Each verdict is computed, never written down."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from wcrt.report.tables.sheet import Sheet

Evidence = TypeVar("Evidence")


class Standing(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNJUDGED = "cannot be judged here"


@dataclass(frozen=True)
class Judgement:
    standing: Standing
    ours: str
    """Our figures; where the claim cannot be judged, also why not."""

    @classmethod
    def of(cls, holds: bool, ours: str) -> "Judgement":
        return cls(Standing.HOLDS if holds else Standing.FAILS, ours)


class CannotJudgeError(Exception):
    """Raised anywhere under a claim's `judge` when the runs lack what it needs. The message says what."""


@dataclass(frozen=True)
class Claim(Generic[Evidence]):
    statement: str
    published: str
    rule: str
    """What our figures must show for it to hold."""
    judge: Callable[[Evidence], Judgement]


Judged = tuple[Claim[Evidence], Judgement]


def judge_all(claims: Sequence[Claim[Evidence]], evidence: Evidence) -> list[Judged[Evidence]]:
    return [(claim, _judged(claim, evidence)) for claim in claims]


def claim_sheets(
    title: str, source: str, judged: Sequence[Judged[Evidence]], *, emulated: bool | None = None
) -> list[Sheet]:
    """The table, and the rules behind it. `source` heads the column of published figures."""
    rows = [(claim.statement, claim.published, found.ours, str(found.standing)) for claim, found in judged]
    rules = [(claim.statement, claim.rule) for claim, _ in judged]
    return [
        Sheet(title, ("Claim", source, "Ours", "Verdict"), rows, emulated=emulated),
        Sheet("How each claim is judged", ("Claim", "It holds if"), rules, emulated=False, folded=True),
    ]


def tally(judged: Sequence[Judged[Evidence]]) -> str:
    """`6 hold, 1 does not hold, 2 cannot be judged here`"""
    counts = Counter(found.standing for _, found in judged)
    plurals = {Standing.HOLDS: "hold", Standing.FAILS: "do not hold"}
    return ", ".join(
        f"{count} {standing if count == 1 else plurals.get(standing, standing)}"
        for standing in Standing
        if (count := counts[standing])
    )


def _judged(claim: Claim[Evidence], evidence: Evidence) -> Judgement:
    try:
        return claim.judge(evidence)
    except CannotJudgeError as lack:
        return Judgement(Standing.UNJUDGED, str(lack))
