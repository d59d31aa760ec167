"""wcrt hunt and wcrt tune"""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from wcrt.cli.emulator import Cpus, end_on_signals
from wcrt.cli.options import Overwrite
from wcrt.cli.study import Kernels, Patience, ProbesDir, SshConfig, TakeOver, Target, Yes
from wcrt.model.units import SECOND, parse_duration


def _command(kind: str, purpose: str) -> Callable[..., None]:
    def search(
        target: Target,
        name: Annotated[
            str, typer.Argument(metavar="STUDY", help="A TOML file. Its first setup is the subject.")
        ],
        budget: Annotated[str, typer.Option(metavar="TIME", help="How long it may take.")] = "1h",
        output: Annotated[
            Path | None, typer.Option("-o", "--output", metavar="DIR", help=f"Unset, out/STUDY-{kind}.")
        ] = None,
        write_limit: Annotated[
            int, typer.Option(min=1, metavar="GB", help="How much it may write to the board's disks.")
        ] = 50,
        seed: Annotated[int, typer.Option(metavar="N", help="Decides which loads are drawn.")] = 1,
        draw: Annotated[
            list[str] | None,
            typer.Option(metavar="KIND", help="Draw only this kind of load, or none. May be repeated."),
        ] = None,
        ssh_config: SshConfig = None,
        kernel: Kernels = None,
        yes: Yes = False,
        probes_dir: ProbesDir = None,
        patience: Patience = "5min",
        take_over: TakeOver = False,
        cpus: Cpus = 1,
        overwrite: Overwrite = False,
    ) -> None:
        from wcrt.study import definition
        from wcrt.study.search import stages
        from wcrt.study.stages import Request
        from wcrt.targets.target import TargetOptions

        end_on_signals()
        limits = stages.Limits(parse_duration(budget), write_limit << 30, seed, draw or ())
        request = Request(
            target=target,
            options=TargetOptions(
                ssh_config, probes_dir, cpus, parse_duration(patience) / SECOND, take_over, yes
            ),
            folder=output or Path("out", f"{Path(name).stem}-{kind}"),
            command=shlex.join(["wcrt", *sys.argv[1:]]),
            overwrite=overwrite,
            kernels=kernel or (),
        )
        run = stages.run_hunt if kind == "hunt" else stages.run_tune
        run(definition.load(definition.locate(name)), request, limits)

    search.__name__, search.__doc__ = kind, f"{purpose} Run it again to resume."
    return search


hunt = _command("hunt", "Search for the load that hurts most, and explain why it does.")
tune = _command("tune", "Hunt, try the changes that the causes call for, and hand back those that help.")
