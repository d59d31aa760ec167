"""wcrt study"""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from wcrt.cli.emulator import Cpus, end_on_signals
from wcrt.cli.options import Overwrite
from wcrt.model.units import SECOND, parse_duration

_BOARD = "The target"
Target = Annotated[str, typer.Option(metavar="emulator|local|[USER@]HOST", help="Where to run it.")]
SshConfig = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Passed to ssh as -F.", rich_help_panel=_BOARD)
]
ProbesDir = Annotated[
    str | None,
    typer.Option(
        metavar="PATH", help="Use the probe scripts of a checkout on the host.", rich_help_panel=_BOARD
    ),
]
Yes = Annotated[
    bool,
    typer.Option("--yes", "-y", help="Install packages and reboot without asking.", rich_help_panel=_BOARD),
]
Kernels = Annotated[
    list[str] | None,
    typer.Option(
        "--kernel",
        metavar="NAME[=PATH]",
        help="Keep to this kernel; or with a path, add your own build. May be repeated.",
        rich_help_panel=_BOARD,
    ),
]
Patience = Annotated[
    str, typer.Option(metavar="TIME", help="How long a board may stay away.", rich_help_panel=_BOARD)
]
TakeOver = Annotated[
    bool, typer.Option("--take-over", help="Take a board that another study holds.", rich_help_panel=_BOARD)
]
PlanOnly = Annotated[bool, typer.Option("--plan", help="Show the plan and stop.")]


def study(
    target: Target,
    name: Annotated[
        str, typer.Argument(metavar="[STUDY]", help="A TOML file, or a built-in study: demo, paper or io.")
    ] = "demo",
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="DIR", help="For the runs and the report. Unset, out/STUDY."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Use the study's short settings.")] = False,
    remedies: Annotated[
        bool | None,
        typer.Option(
            "--remedies/--no-remedies",
            help="Then try each remedy for the worst case, and confirm the best. Unset, as the study says.",
            show_default=False,
        ),
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="TIME", help='With repeats = "auto", add none that would end later.')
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
    """Boot each kernel, run the probes, bring the runs back and write the report. Run it again to resume."""
    from wcrt.study import definition, stages
    from wcrt.targets.target import TargetOptions

    end_on_signals()
    defined = definition.load(definition.locate(name))
    (stages.show_plan if plan_only else stages.run_study)(
        defined,
        stages.Request(
            target=target,
            options=TargetOptions(
                ssh_config, probes_dir, cpus, parse_duration(patience) / SECOND, take_over, yes
            ),
            folder=output or Path("out", Path(name).stem),
            command=shlex.join(["wcrt", *sys.argv[1:]]),
            quick=quick,
            overwrite=overwrite,
            remedies=remedies,
            kernels=kernel or (),
            budget_ns=parse_duration(budget) if budget else None,
        ),
    )
