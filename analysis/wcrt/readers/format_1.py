"""Format 1 as format 2 would say it. Nothing else knows that there was a format 1."""

import re
import shlex
from pathlib import PurePath
from typing import Any

from wcrt.model.arguments import concealed, concealed_after_dashes
from wcrt.model.boot import Boot
from wcrt.model.records import Manifest, Order, Probe, StudyRecord, TaskDeclaration

_TABLES_OF_THE_IO_STUDY = ("operations", "images", "round_trips")


def lift(
    headline: Any, manifest: Manifest, probe: Probe | None, study: StudyRecord | None, cmdline: str
) -> tuple[Manifest, Probe | None, StudyRecord | None]:
    """It had one task, kept a program's arguments, and stated a study's order only in its commands."""
    function, typed = manifest.facts.get("function"), manifest.options.get("function")
    task = TaskDeclaration(table=str(headline), function=function and str(function))
    command = concealed_after_dashes(manifest.command)
    program = (
        {"program": f"{PurePath(command[-2]).name} {command[-1]}"} if command != manifest.command else {}
    )
    changes = {
        "tasks": {str(typed or headline): task},
        "command": command,
        "options": manifest.options | program,
    }
    if study and not study.order:
        is_built_in = ".toml" not in (
            study.command if isinstance(study.command, str) else shlex.join(study.command)
        )
        is_io = is_built_in and study.study == "io" and headline in _TABLES_OF_THE_IO_STUDY
        study = study.model_copy(update={"order": _order(study, probe, cmdline), "unlike_variants": is_io})
    return (
        manifest.model_copy(update=changes),
        probe and probe.model_copy(update={"command": concealed_after_dashes(probe.command)}),
        study,
    )


def _order(study: StudyRecord, probe: Probe | None, cmdline: str) -> Order | None:
    """The content of copied files is not stated, so the study's digest stands in for it."""
    if not study.kernel or not probe or probe.command[1:3] != ("--detach", "--name"):
        return None
    words = [re.sub(r"/tmp/wcrt-copied-\w+", "{copied}", word) for word in probe.command[4:]]
    at = words.index("--") if "--" in words else len(words)
    return Order(
        script=probe.script.removesuffix(".sh"),
        boot=Boot.of(study.kernel, cmdline) if study.tuning else Boot(study.kernel),
        flags=tuple(sorted(words[:at])),
        program=concealed(words[at + 1 :]),
        copied=(study.settings or "",) if tuple(words) != probe.command[4:] else (),
    )
