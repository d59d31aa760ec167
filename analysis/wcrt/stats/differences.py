"""Everything that differed between compared runs, meant or not."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from wcrt.model.conditions import IDLE_LIMIT
from wcrt.model.group import Group, Measurement, partition, unique
from wcrt.model.run import TaskRun

UNKNOWN = "not recorded"


@dataclass(frozen=True)
class Difference:
    what: str
    values: Mapping[str, Sequence[str]]
    """Each value, with the labels of the groups that had it."""


def differences(measurement: Measurement) -> list[Difference]:
    options = unique(name for run in measurement.runs for name in run.conditions.settings)
    seeds = {run: _seeds(group) for group in measurement.groups for run in group.runs}
    return _differing(measurement, lambda run: _traits(run, options) | seeds[run], UNKNOWN)


def _seeds(group: Group) -> dict[str, str]:
    """Repeats differ in their seeds by design. What matters is whether the groups met the same ones."""
    loads = [run.probe.load for run in group.runs if run.probe and run.probe.load.kind != "none"]
    seeds = sorted({load.seed for load in loads if load.seed is not None})
    return {"load seeds": ", ".join(map(str, seeds))} if seeds else {}


def config_differences(measurement: Measurement) -> list[Difference]:
    """Kernel options, those that bear on timing first. Runs with no recorded config are left out."""
    texts = unique(run.system.get("before/config", "") for run in measurement.runs)
    configs = [dict(re.findall(r"^(CONFIG_\w+)=(.*)$", text, re.MULTILINE)) for text in texts]
    # A kernel has thousands of options, and few of them differ.
    known = [config for config in configs if config]
    same = (
        {name for name, value in known[0].items() if all(one.get(name) == value for one in known)}
        if known
        else ()
    )
    apart = {
        text: config and {"": "recorded"} | {name: config[name] for name in config.keys() - same}
        for text, config in zip(texts, configs, strict=True)
    }
    found = _differing(measurement, lambda run: apart[run.system.get("before/config", "")], "not set")
    return sorted(
        found, key=lambda one: (not re.search("PREEMPT|_HZ|RCU|IRQ|CPU_FREQ|CPU_IDLE", one.what), one.what)
    )


def _differing(
    measurement: Measurement, traits: Callable[[TaskRun], Mapping[str, str]], absent: str
) -> list[Difference]:
    runs = [(group.label, own) for group in measurement.groups for run in group.runs if (own := traits(run))]
    found = []
    for what in unique(name for _, own in runs for name in own):
        values = [(own.get(what, absent), label) for label, own in runs]
        labels = partition(values, lambda pair: pair[0])
        if len(labels.keys() - {UNKNOWN}) > 1:
            found.append(
                Difference(
                    what, {value: unique(pair[1] for pair in pairs) for value, pairs in labels.items()}
                )
            )
    return found


def _traits(run: TaskRun, options: Sequence[str]) -> dict[str, str]:
    """The conditions, and what the run saw of the machine besides."""
    samples = run.jobs.distribution.samples
    live_mode = re.search(r"[(\[](\w+)[)\]]", run.system.get("before/preempt", ""))
    stated = run.conditions.traits
    traits = {
        **(dict.fromkeys(options, "not set") if run.manifest.options else {}),
        IDLE_LIMIT: "none" if run.probe else "",
        **stated,
        "page size": f"{page_size >> 10} KB" if (page_size := run.manifest.host.page_size) else "",
        "kernel name": "",
        "remedy": (run.study.remedy or "none") if run.study else "",
        "clock": stated.get("clock", "") if run.manifest.host.release else "",
        "probes": run.probe.probes if run.probe else "",
        "preemption": live_mode[1] if live_mode else "",
        "governor": " ".join(
            unique(re.findall(r"scaling_governor:(\S+)", run.system.get("before/sensors", "")))
        ),
        "active network interfaces": _active_interfaces(run),
        "spool": run.manifest.spool.kind if run.manifest.workload else "",
        "wcrt version": run.manifest.version,
        "samples in a run": "" if samples is None or run.replaced else f"{samples:,}",
    }
    return {name: value for name, value in traits.items() if value}


def _active_interfaces(run: TaskRun) -> str:
    before, after = (
        dict(re.findall(r"^ *([^\s:]+):(.*)$", run.system.get(f"{when}/netdev", ""), re.MULTILINE))
        for when in ("before", "after")
    )
    return " ".join(sorted(name for name in after if before.get(name) != after[name])) or (
        "none" if after else ""
    )
