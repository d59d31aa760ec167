"""Commands that measure again when they are pasted into a shell."""

import shlex
from collections.abc import Collection, Sequence

from wcrt.model.arguments import is_digest
from wcrt.model.records import StudyRecord
from wcrt.model.run import TaskRun

_ARGUMENTS = "${ARGUMENTS?set it to the arguments of the program, which wcrt does not keep}"
_NOW = "-$(date +%m%d-%H%M%S)"


def of_run(run: TaskRun) -> str:
    """For the board. Empty for another tool's file."""
    words = run.manifest.command
    if run.probe and run.probe.command:
        script, *flags = run.probe.command
        words = (*(run.probe.launch or [f"probes/{script}"]), *flags)
    return _typed(_without(words, ("--name", "--out"), ("--detach",))[0])


def of_study(study: StudyRecord) -> str:
    words = shlex.split(study.command) if isinstance(study.command, str) else study.command
    words, folder = _without(words, ("-o", "--output"))
    folder = folder.rstrip("/") or f"out/{study.study}"
    return f"{_typed(words[:2])} -o {shlex.quote(folder)}{_NOW} {_typed(words[2:])}".rstrip()


def _without(
    words: Sequence[str], valued: Collection[str], bare: Collection[str] = ()
) -> tuple[list[str], str]:
    """Less those options of wcrt's, and the last value that was taken out."""
    kept, value, rest = [], "", iter(words)
    for word in rest:
        name, has_value, joined = word.partition("=")
        if word == "--":
            kept += [word, *rest]
        elif name in valued:
            value = joined if has_value else next(rest, "")
        elif word[:2] in valued:
            value = word[2:]
        elif word not in bare:
            kept.append(word)
    return kept, value


def _typed(words: Sequence[str]) -> str:
    return " ".join(_ARGUMENTS if is_digest(word) else shlex.quote(word) for word in words)
