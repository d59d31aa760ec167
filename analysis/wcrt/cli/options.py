"""What several commands share: their flags, their exit statuses and their JSON output."""

import json
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wcrt.model.errors import WcrtError
from wcrt.model.units import parse_duration

if TYPE_CHECKING:
    from wcrt.model.run import TaskRun
    from wcrt.stats.verdict import Result


class Exit(IntEnum):
    DONE = 0
    MISSED = 1
    FAILURE = 2
    INCONCLUSIVE = 3

    @classmethod
    def of(cls, result: "Result") -> "Exit":
        return {"met": cls.DONE, "missed": cls.MISSED, "inconclusive": cls.INCONCLUSIVE}[result]


class Units(StrEnum):
    NS = "ns"
    US = "us"
    MS = "ms"
    S = "s"


class Marks(StrEnum):
    POINT = "point"
    COMMA = "comma"


_FILES = "For files that do not say"

Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", help="Runs, folders of runs, or cyclictest, rtla, fio or CSV files."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let an output replace a file that wcrt did not write.")
]
Unit = Annotated[Units | None, typer.Option(help="The unit of the file's numbers.", rich_help_panel=_FILES)]
Decimal = Annotated[
    Marks | None, typer.Option(help="What marks decimals in the file.", rich_help_panel=_FILES)
]
Length = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="How long each file's run lasted, such as 12h.", rich_help_panel=_FILES
    ),
]
Column = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="A CSV column by title or number; or a run's table or phase, such as wake_ns."
    ),
]
Task = Annotated[str | None, typer.Option(metavar="NAME", help="Only this task of each run.")]
Deadline = Annotated[
    str | None, typer.Option(metavar="TIME", help="With its unit, such as 1ms. By default, each run's own.")
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        metavar="NAME",
        help="One for each path, or one for all. Paths with the same label are repeats.",
    ),
]


def read_runs(
    paths: list[Path],
    unit: Units | None,
    column: str | None,
    decimal: Marks | None,
    length: str | None,
    task: str | None,
    labels: list[str] | None = None,
) -> "list[TaskRun]":
    from dataclasses import replace

    from wcrt.readers import Hints, of_task, read_all

    hints = Hints(
        unit and unit.value,
        column,
        decimal and decimal.value,
        None if length is None else parse_duration(length),
    )
    if not labels:
        return of_task(read_all(paths, hints), task)
    if len(labels) not in (1, len(paths)) or not all(labels):
        raise WcrtError(f"{len(labels)} labels for {len(paths)} paths: give each a name, or one name for all")
    pairs = zip(paths, labels * len(paths), strict=False)
    return of_task(
        [replace(run, label=label) for path, label in pairs for run in read_all([path], hints)], task
    )


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
