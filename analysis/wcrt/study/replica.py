"""A study file that wcrt writes, and may write again."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from wcrt.model.arguments import concealed
from wcrt.model.errors import WcrtError
from wcrt.model.group import unique
from wcrt.model.run import TaskRun
from wcrt.model.units import printable
from wcrt.report.files import write_atomically
from wcrt.study.definition import Study

NAME = "repeat.toml"
_MARK = "# wcrt wrote this study, and may write it again.\n"


def check_replaceable(path: Path) -> None:
    if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
        raise WcrtError(
            f"{path}: is not wcrt's own, and would be overwritten (move it, or choose another -o)"
        )


def write(path: Path, tables: dict[str, Any], remarks: Sequence[str] = ()) -> None:
    check_replaceable(path)
    heading = "".join(f"# {printable(line)}\n" for line in remarks)
    write_atomically(path, (_MARK + heading + tomli_w.dumps(tables)).encode())


def keep(folder: Path, study: Study, command: str, runs: Sequence[TaskRun] = ()) -> None:
    """What repeats a study. It is shared with the runs, so it holds no private arguments."""
    tables = study.model_dump(by_alias=True, exclude_defaults=True)
    for table, workload in zip(tables["workloads"], study.workloads, strict=True):
        files = {
            Path(file).name: os.path.relpath(Path(file).parent.resolve() / Path(file).name, folder.resolve())
            for file in workload.copies
        }
        if files:
            table["copy"] = list(files.values())
        if workload.brings_its_script:
            table["script"] = files[Path(workload.script).name]
        if (
            workload.command
            and "--keep-args" not in workload.flags
            and workload.options.get("keep-args") != [True]
        ):
            table["command"] = list(concealed(workload.command))
    kernels = (
        f"The kernel {run.kernel}: {host.release} {host.version}, on {host.board or host.machine}"
        for run in runs
        if (host := run.manifest.host)
    )
    on_board = ", ".join(unique(run.manifest.version for run in runs))
    made = f"By wcrt {version('wcrt')}{f', with {on_board} on the board' * bool(runs)}: {command}"
    write(folder / NAME, tables, [made, *unique(kernels)])
