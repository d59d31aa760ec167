"""All that makes runs comparable, as each run states it. Pooling, pairing and resuming ask nothing else."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import PurePath

from wcrt.model.arguments import concealed
from wcrt.model.records import Manifest, Order, Probe, StudyRecord
from wcrt.model.units import format_duration, parse_duration

Traits = tuple[tuple[str, str], ...]

IDLE_LIMIT = "idle latency limit"

_NO_CONDITIONS = {
    *("out", "pid", "seed", "spool", "stalls", "progress", "overwrite", "keep_args"),
    *("save_every_ns", "kill_after_ns", "program", "function", "dry_run"),
}
"""Options that differ between repeats, say only how the run is kept, or are stated apart."""
_OF_THE_SYSTEM = ("irq", "sysctl", "workqueues")
_OWN_FOLDER = re.compile(r"wcrt-scratch\.\w+/|/tmp/wcrt-copied-\w+/")


@dataclass(frozen=True)
class Conditions:
    """Equal for repeats. Each aspect is a list of names and values, in the words of the report."""

    work: Traits
    """What is timed. Runs that differ in it never stand in for one another."""
    options: Traits
    load: Traits
    tuning: Traits
    kernel: Traits
    instrument: Traits
    host: Traits
    order: Order | None
    """What a study asked of the board, down to the content of the files that it copied."""

    @property
    def settings(self) -> dict[str, str]:
        """What makes one variant differ from another, as it would be typed."""
        return dict((*self.work[1:], *self.options, *self.load))

    @property
    def traits(self) -> dict[str, str]:
        aspects = (getattr(self, one.name) for one in fields(self) if one.name != "order")
        copied = self.order.copied if self.order else ()
        return {name: value for aspect in aspects for name, value in aspect} | (
            {"copied files": " ".join(digest[:8] for digest in copied)} if copied else {}
        )

    def __getitem__(self, name: str) -> str:
        return self.traits.get(name, "")


def stated(
    task: str, manifest: Manifest, probe: Probe | None, study: StudyRecord | None, system: Mapping[str, str]
) -> Conditions:
    host, own = manifest.host, probe.command if probe else ()
    load, declared = probe.load if probe else None, manifest.tasks.get(task)
    function = declared and declared.function
    flags = "\0".join(own).partition("\0--\0")[0]
    settings = {name: " ".join(re.findall(rf"\0--{name}[=\0]([^\0]*)", flags)) for name in _OF_THE_SYSTEM}
    idle_ns = probe.idle_latency_ns if probe else manifest.facts.get("idle_latency_ns")
    return Conditions(
        work=(
            ("workload", manifest.workload),
            *_given(function=function, task=declared and not function and task),
        ),
        options=(*_program(manifest, own, study), *_options(manifest), *_given(**settings)),
        load=_given(
            load=load and load.kind,
            **{"load-duty": load and load.kind != "none" and load.duty != 100 and load.duty},
            **{
                f"load {name}": _OWN_FOLDER.sub("", text)
                for name, text in (load.commands if load else {}).items()
            },
        ),
        tuning=_given(
            **{"kernel command line": " ".join(system.get("before/cmdline", "").split())},
            governor=(probe and probe.governor) or "keep",
            **{IDLE_LIMIT: isinstance(idle_ns, int) and format_duration(idle_ns)},
        ),
        kernel=_given(
            **{"kernel name": (study and study.kernel) or system.get("before/kernel", "").strip()},
            kernel=f"{host.release} {host.version}".strip(),
        ),
        instrument=_given(
            probes=probe.probes if probe else "none",
            event=probe and " ".join(sorted(probe.events)),
            probe=probe and " ".join(sorted(one.name for one in probe.functions if one.added)),
        ),
        host=_given(board=host.board, machine=host.machine, CPUs=host.cpus, clock=host.time),
        order=study.order.model_copy(update={"flags": study.order.flags_but_seed})
        if study and study.order
        else None,
    )


def _given(**values: object) -> Traits:
    return tuple((name, str(value)) for name, value in values.items() if value)


def _program(manifest: Manifest, script_command: tuple[str, ...], study: StudyRecord | None) -> Traits:
    """A study's own words come first, as they do not hold the folder that it copied to."""
    commands = (
        command[command.index("--") + 1 :]
        for command in (manifest.command, script_command)
        if "--" in command
    )
    words = concealed((study and study.order and study.order.program) or next(commands, ()))
    return _given(program=words and " ".join((PurePath(words[0]).name, *words[1:])))


def _options(manifest: Manifest) -> Traits:
    shown = {}
    for name, value in manifest.options.items():
        if value is None or name in _NO_CONDITIONS:
            continue
        if name.endswith("_ns") and isinstance(value, int):
            is_round = 0 < value < 10**17 and parse_duration(format_duration(value).replace(",", "")) == value
            shown[name.removesuffix("_ns")] = format_duration(value) if is_round else f"{value} ns"
        elif isinstance(value, bool):
            shown[name] = "yes" if value else "no"
        else:
            shown[name] = _OWN_FOLDER.sub("", str(value))
    return tuple(shown.items())
