"""wcrt watch"""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from wcrt.cli.emulator import Cpus, end_on_signals
from wcrt.cli.options import Exit, Overwrite
from wcrt.cli.study import Kernels, Patience, PlanOnly, ProbesDir, SshConfig, TakeOver, Target, Yes
from wcrt.model.units import SECOND, parse_duration

_THREADS, _RUNS, _PROGRAM = "Its threads", "The runs", "The program"


def _option(metavar: str, panel: str, words: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=words, rich_help_panel=panel, show_default=False)


def watch(
    target: Target,
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="-- PROGRAM [ARGUMENT]...",
            help="A path is copied to the board. A bare name is one of its own.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="DIR", help="For the runs and the report. Unset, out/PROGRAM."
        ),
    ] = None,
    deadline: Annotated[
        list[str] | None, _option("[THREAD=]TIME", _THREADS, "Unset, a periodic thread's period.")
    ] = None,
    chain: Annotated[
        list[str] | None, _option("A,B...[=TIME]", _THREADS, "Time from A's release to the last one's end.")
    ] = None,
    wait: Annotated[
        list[str] | None, _option("[THREAD=]CALL", _THREADS, "Where its jobs end, or none to leave it out.")
    ] = None,
    period: Annotated[list[str] | None, _option("[THREAD=]TIME", _THREADS, "Its period, or none.")] = None,
    duration: Annotated[
        str | None, _option("TIME", _RUNS, "Of each. Unset, 4min; on the emulator, 2s.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=1000, help="On each kernel.", rich_help_panel=_RUNS)] = 3,
    load: Annotated[list[str] | None, _option("KIND", _RUNS, "Unset, mixed.")] = None,
    priority: Annotated[int | None, _option("N", _PROGRAM, "Start it under SCHED_FIFO.")] = None,
    user: Annotated[
        str | None, _option("NAME", _PROGRAM, "Start it as this user. Unset, the one you log in as.")
    ] = None,
    copy: Annotated[
        list[Path] | None,
        _option("FILE", _PROGRAM, "Copy this too. In its arguments, {copied} is the folder."),
    ] = None,
    libraries: Annotated[
        list[Path] | None, _option("DIR", _PROGRAM, "Look here too for its libraries.", "-L", "--libraries")
    ] = None,
    plan_only: PlanOnly = False,
    ssh_config: SshConfig = None,
    kernel: Kernels = None,
    yes: Yes = False,
    probes_dir: ProbesDir = None,
    patience: Patience = "5min",
    take_over: TakeOver = False,
    cpus: Cpus = 1,
    overwrite: Overwrite = False,
) -> None:
    """Run your program on each kernel under load, and judge each thread's jobs. Exits as `check` does."""
    from wcrt.model.arguments import concealed
    from wcrt.stats.verdict import overall
    from wcrt.study import definition, stages
    from wcrt.targets import shipping
    from wcrt.targets.kinds import find_target
    from wcrt.targets.target import TargetOptions

    end_on_signals()
    options = TargetOptions(ssh_config, probes_dir, cpus, parse_duration(patience) / SECOND, take_over, yes)
    folder = output or Path("out", Path(command[0]).name)
    board = find_target(target, folder, options, print)
    shipment = shipping.prepare(board, command, copy or [], libraries or [], print)
    threads = {"deadline": deadline, "chain": chain, "wait": wait, "period": period}
    study = definition.from_tables(
        {
            "name": Path(command[0]).name,
            "repeats": repeats,
            "loads": load or ["mixed"],
            "workloads": [
                {
                    "script": "watch",
                    "label": Path(command[0]).name,
                    "copy": [str(file) for file in shipment.files],
                    "command": shipment.command,
                    "flags": [
                        f"--{flag}={value}" for flag, values in threads.items() for value in values or ()
                    ],
                    "options": {
                        "duration": duration or ("2s" if board.is_emulated else "4min"),
                        "priority": priority or False,
                        "user": user or False,
                        "libraries": shipment.has_libraries and "{copied}/",
                    },
                    "emulator": {"load-duty": 15},
                }
            ],
        }
    )
    ours = sys.argv[1:]
    for word in reversed(command):
        del ours[len(ours) - 1 - ours[::-1].index(word)]
    request = stages.Request(
        target,
        options,
        folder,
        shlex.join(["wcrt", *(word for word in ours if word != "--"), "--", *concealed(command)]),
        overwrite=overwrite,
        kernels=kernel or (),
    )
    if plan_only:
        stages.show_plan(study, request)
        return
    analysis = stages.run_study(study, request)
    raise typer.Exit(Exit.of(overall(analysis.verdicts[group].result for group in analysis.decisive_groups)))
