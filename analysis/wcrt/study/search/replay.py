"""A setup and its loads, as a study file that makes those runs again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wcrt.changes.loads import Load
from wcrt.study import definition, replica
from wcrt.study.definition import Study
from wcrt.study.plan import Job

REPEATS = 5


def write(path: Path, study: Study, setup: Job, loads: Sequence[Load], label: str) -> Study:
    script, boot = setup.script, setup.boot
    own_script = next((str(file) for file in script.files if file.name == f"{script.name}.sh"), script.name)
    options = {name: value for name, value in setup.options.items() if name not in ("load", "probes")}
    tuning = _given(cmdline=" ".join(boot.words), isolate=boot.isolate)
    of_the_loads = {f"--load-command={name}={command}" for name, command in study.load_commands.items()}
    workloads = [
        _given(
            script=own_script if script.is_brought else script.name,
            label=f"{label}, load {load}",
            copy=[str(file) for file in script.files],
            command=list(setup.command),
            flags=[flag for flag in setup.repeatable if flag not in of_the_loads],
            probes=setup.options["probes"] == "none" and "none",
            loads=[load.kept_off(boot.isolate).text],
            options=options | {"load-duty": load.duty},
        )
        for load in dict.fromkeys(loads)
    ]
    tables = _given(
        name=study.name,
        deadline=study.deadline,
        repeats=REPEATS,
        kernels=[boot.kernel],
        load_commands=study.load_commands,
        tunings=tuning and {setup.tuning or "tuned": tuning},
        workloads=workloads,
    )
    replica.write(path, tables)
    return definition.load(path)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
