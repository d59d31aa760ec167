"""A tuned setup as files to ship. board/tuning has the scripts that read them."""

import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from wcrt.changes.change import Change
from wcrt.model.errors import WcrtError
from wcrt.model.units import US, parse_duration, printable
from wcrt.study.plan import Job
from wcrt.targets import payload

_CONF = "overlay/etc/wcrt-tuning.conf"
_OF_THE_SYSTEM = ("idle-latency", "workqueues")
_OF_THE_LAUNCH = ("policy", "priority", "cpu")


def check_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder / _CONF).is_file():
        raise WcrtError(
            f"{folder}: is not wcrt's own, and would be overwritten (move it, or choose another -o)"
        )


def write(folder: Path, tuned: Job, changes: Sequence[Change], cpus: int, evidence: Sequence[str]) -> None:
    check_replaceable(folder)
    partial = folder.with_name(f".{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    shutil.copytree(payload.sources() / "board/tuning", partial, ignore=shutil.ignore_patterns("tests"))
    lines = ["# What was measured. /usr/sbin/wcrt-tuning applies it.", *_lines(tuned, cpus)]
    (partial / _CONF).write_text("".join(f"{printable(line)}\n" for line in lines))
    for script in (
        "install.sh",
        "undo.sh",
        "overlay/usr/sbin/wcrt-tuning",
        "overlay/etc/init.d/S99wcrt-tuning",
    ):
        (partial / script).chmod(0o755)
    guide = (partial / "README.txt").read_text()
    (partial / "README.txt").write_text("\n".join([*evidence, *_left_to_the_user(tuned, changes), "", guide]))
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)


def _lines(tuned: Job, cpus: int) -> Iterator[str]:
    boot, options = tuned.boot, {name: value for name, value in tuned.options.items() if value is not False}
    words = list(boot.words)
    if boot.isolate is not None:
        others = ",".join(str(cpu) for cpu in range(cpus) if cpu != boot.isolate)
        words += [
            f"isolcpus=managed_irq,domain,{boot.isolate}",
            f"nohz_full={boot.isolate}",
            f"irqaffinity={others}",
        ]
    yield f"kernel {boot.kernel}"
    yield from [f"cmdline {' '.join(words)}"] * bool(words)
    if (governor := options.get("governor", "performance")) != "keep":
        yield f"governor {governor}"
    if "idle-latency" in options:
        text = str(options["idle-latency"])
        yield f"idle-latency {parse_duration(text) // US if re.search('[1-9]', text) else 0}"
    if "workqueues" in options:
        yield f"workqueues {options['workqueues']}"
    listed = (flag[2:].partition("=")[::2] for flag in tuned.repeatable)
    for name, value in (*((name, str(value)) for name, value in options.items()), *listed):
        if name == "sysctl":
            yield f"sysctl {value.replace('=', ' ', 1)}"
        elif name == "irq":
            irq, where, priority = [*value.split(":"), ""][:3]
            yield f"irq {where or '-'} {priority or '-'} {irq}"
        elif name == "place":
            thread, _, place = value.rpartition("=")
            priority, _, where = place.partition("@")
            yield f"thread {where or '-'} {priority or '-'} {thread[:15]}".rstrip()
    if tuned.command and options.keys() & {"priority", "cpu"}:
        policy = "rr" if options.get("policy") == "rr" else "fifo"
        yield f"program {options.get('cpu', '-')} {options.get('priority', '-')} {policy}"


def _left_to_the_user(tuned: Job, changes: Sequence[Change]) -> Iterator[str]:
    for change in changes:
        not_ours = (*_OF_THE_SYSTEM, *(_OF_THE_LAUNCH if tuned.command else ()))
        flags = [f"--{name}={value}" for name, value in change.options.items() if name not in not_ours]
        if change.variant:
            yield f"Ship {change.title} of your study."
        if any(flag.startswith("--place=") for flag in change.flags):
            yield f"Set {change.title} in your code if you can: `wcrt-tuning run` takes about 0.2 s to do it."
        if flags:
            yield f"For {change.title}, start {tuned.script.name} with {shlex.join(flags)}."
