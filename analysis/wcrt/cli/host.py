"""wcrt doctor and wcrt uninstall"""

from pathlib import Path

import typer

from wcrt.cli.options import Exit
from wcrt.cli.study import ProbesDir, SshConfig, TakeOver, Target, Yes
from wcrt.model.units import printable


def _say(text: str) -> None:
    print(printable(text), flush=True)


def doctor(target: Target, ssh_config: SshConfig = None, probes_dir: ProbesDir = None) -> None:
    """List what a target lacks, with the cure. It changes nothing, and exits with 1 if a study cannot run."""
    from wcrt.targets.kinds import find_target
    from wcrt.targets.target import TargetOptions

    facts, lacks = find_target(target, Path(), TargetOptions(ssh_config, probes_dir), _say).examine()
    for fact in (*facts, "It lacks:" if lacks else "It lacks nothing."):
        _say(fact)
    for lack in lacks:
        _say(f"  - {lack.what} ({lack.cure})")
    raise typer.Exit(Exit.MISSED if any(lack.is_fatal for lack in lacks) else Exit.DONE)


def uninstall(
    target: Target, yes: Yes = False, ssh_config: SshConfig = None, take_over: TakeOver = False
) -> None:
    """Take from a host all that wcrt put there, but for its runs and the packages that you agreed to."""
    from wcrt.targets.kinds import find_target
    from wcrt.targets.target import TargetOptions

    find_target(target, Path(), TargetOptions(ssh_config, take_over=take_over, yes=yes), _say).uninstall()
