"""What a search decided by the clock. With that and its runs, it retraces its steps after an interruption."""

import time
from pathlib import Path

from pydantic import ConfigDict, Field

from wcrt.model.records import Record
from wcrt.readers.files import read_json, validated
from wcrt.report.files import write_atomically


class _Pages(Record):
    model_config = ConfigDict(frozen=False)

    budget_s: float = 0
    spent_s: float = 0
    runs: int = 0
    run_s: int = 0
    answers: dict[str, bool] = Field(default_factory=dict)
    refused: dict[str, str] = Field(default_factory=dict)
    """The jobs that failed, with the reason."""


class Journal:
    def __init__(self, path: Path, budget_s: float) -> None:
        self._path, self._last = path, time.monotonic()
        self._pages = pages = validated(path, _Pages, read_json(path)) if path.exists() else _Pages()
        if budget_s != pages.budget_s:
            pages.budget_s, pages.answers = (
                budget_s,
                {key: True for key, went in pages.answers.items() if went},
            )

    @property
    def refused(self) -> dict[str, str]:
        return self._pages.refused

    @property
    def spent_s(self) -> float:
        return self._pages.spent_s

    def run_length_s(self, fitting_s: int) -> int:
        """The first answer stands, or another budget would make every run again."""
        self._pages.run_s = self._pages.run_s or fitting_s
        return self._pages.run_s

    def save(self, runs: int = 0) -> None:
        self._last, before = time.monotonic(), self._last
        self._pages.spent_s += self._last - before
        self._pages.runs += runs
        write_atomically(self._path, self._pages.model_dump_json(indent=2).encode())

    def affords(self, step: str, runs: int, share: float) -> bool:
        """Whether so many more runs would end within that share of the budget. An answer stands for good."""
        pages = self._pages
        if step not in pages.answers:
            self.save()
            pages.answers[step] = pages.spent_s * (1 + runs / max(pages.runs, 1)) <= share * pages.budget_s
            self.save()
        return pages.answers[step]
