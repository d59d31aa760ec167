"""Hunts and tunings on the emulated board. docs/benchmarks.md has the method.

usage: bench_search.py [FOLDER [CASE...]]
"""

import os
import queue
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from board_side import TOP, emulated_board

# isort: split
import tomli_w
from measuring import WCRT, Scorecard

from wcrt.diagnosis import explain, story
from wcrt.diagnosis.explanation import worst_ns
from wcrt.model.run import TaskRun
from wcrt.model.units import US, format_duration
from wcrt.readers import read_all, read_tasks
from wcrt.study import definition
from wcrt.targets import emulator, payload

HUNT_BUDGET, TUNE_BUDGET = "15m", "2h"
HURTS_NS = 750 * US
VANISHED, ALIKE = 0.1, 1.25
WAIT = "--wait=control=clock_nanosleep:absolute"
OWN_LOADS = {
    "backup": "{copied}/weak backup",
    "status": "killall -q -USR1 control; usleep 40000",
    "index": "ls -lR /usr >/dev/null",
}

Table = dict[str, object]
free_cores: queue.Queue[int] = queue.Queue()


def weak(*weaknesses: str, duration: str = "300ms") -> Table:
    return {
        "script": "watch",
        "label": " ".join(["weak", *weaknesses]),
        "copy": "weak",
        "command": ["{copied}/weak", *weaknesses],
        "flags": [WAIT],
        "options": {"duration": duration},
    }


def netio(write: str) -> Table:
    return {"script": "netio", "options": {"period": "2ms", "cycles": 150, "write": write}}


@dataclass(frozen=True)
class Cure:
    workloads: Sequence[Table]
    kept: Sequence[str]
    """A pattern for each change that it must keep."""
    causes: Sequence[str] = ()
    draw: Sequence[str] = ("none",)
    kernel: str = "rt"
    cpus: int = 1
    told: str = ""
    """A pattern for the part of those causes that must vanish."""


WEAKNESSES = {"appends": ("disk", "disk"), "locks": ("backup", "lock"), "dumps": ("status", "signal")}
"""The load that shows each, and its cause."""
CURES = {
    "kernel": Cure([weak()], ["the kernel rt|on rt"], ["wake_up"], ["memory"], kernel="stock"),
    "isolation": Cure([weak()], ["isolated"], ["preempted"], ["hog"], cpus=4),
    "thread": Cure([weak("meek", "filter")], ["control at priority"], ["preempted"]),
    "interrupt": Cure(
        [weak("asks", "filter")], ["the interrupt virtio"], ["network", "device"], told="irq/.* ready to run"
    ),
    "writeback": Cure([weak("saves", duration="1300ms")], ["early writeback"], ["disk"]),
    "remedy": Cure([netio("inline")], ["writer thread|io_uring"], ["disk", "lock"], ["disk"]),
    "variant": Cure([weak("spikes"), weak()], ["the variant"], ["own_cpu"]),
    "pair": Cure(
        [weak("meek", "filter", "spikes"), weak("meek", "filter")],
        ["the variant", "control at priority"],
        ["own_cpu", "preempted"],
    ),
    "nothing": Cure([weak()], [], draw=["cache", "timer"]),
}


def search(command: str, folder: Path, study: Table, *flags: object) -> str:
    """On one core, so with one guest. Returns what it printed."""
    file, log, core = folder.with_suffix(".toml"), folder.with_suffix(".log"), free_cores.get()
    file.write_text(tomli_w.dumps(study))
    words = ["taskset", "-c", core, WCRT, command, file, "--target", "emulator", "-o", folder, *flags]
    try:
        with log.open("w") as output:
            subprocess.run([str(word) for word in words], stdout=output, stderr=output, check=True)
    finally:
        free_cores.put(core)
    return log.read_text()


def fresh_runs(folder: Path, name: str) -> list[TaskRun]:
    """Those of one of the studies that a search has written."""
    study = definition.load(folder / f"{name}.toml")
    labels = [(*study.kernels, workload.label) for workload in study.workloads]
    runs = (run for run in read_all([folder / "runs"]) if run.task in ("control", "cycles"))
    return [run for run in runs if (run.study.kernel, run.study.variant) in labels]


def hunted(folder: Path) -> tuple[str, TaskRun]:
    load = definition.load(folder / "hunted.toml").workloads[0].loads[0]
    loaded = [run for run in fresh_runs(folder, "hunted") if run.probe.load.kind == load]
    return load, max(loaded, key=worst_ns)


def hunt_netio(seed: int, folder: Path) -> tuple[bool, str]:
    study = {"kernels": ["rt"], "workloads": [netio("buffered")]}
    search("hunt", folder, study, "--budget", HUNT_BUDGET, "--seed", seed)
    load, worst = hunted(folder)
    return worst_ns(worst) > HURTS_NS, f"{format_duration(worst_ns(worst))} under {load}"


def hunt_weakness(weakness: str, folder: Path) -> tuple[bool, str]:
    """It times itself, since an emulated board under full load takes a minute to set up a watch."""
    workload = weak(weakness, "timed") | {"script": "attach", "flags": ["--self-timed"], "options": {}}
    study = {"kernels": ["rt"], "load_commands": OWN_LOADS, "workloads": [workload]}
    search("hunt", folder, study, "--budget", HUNT_BUDGET)
    (load, worst), (kind, cause) = hunted(folder), WEAKNESSES[weakness]
    found = explain(worst)
    named = (rule := found.cause_of(found.cycles[0])) and rule.name
    return kind in load and named == cause, f"{format_duration(worst_ns(worst))} under {load}: {named}"


def added_ns(runs: Sequence[TaskRun], cure: Cure) -> float:
    """The most that its causes added to any of the worst cycles."""
    return max(
        sum(
            max(
                0,
                sum(one.duration_ns for one in slices if re.search(cure.told, story.tell(one)))
                - found.typical_ns[rule],
            )
            for rule, slices in cycle.by_rule.items()
            if rule.name in cure.causes
        )
        for found in map(explain, runs)
        for cycle in found.cycles
    )


def tune(cure: Cure, folder: Path) -> tuple[bool, str]:
    study = {"kernels": [cure.kernel], "workloads": cure.workloads}
    study["load_commands"] = {"hog": "{copied}/weak hog"} if "hog" in cure.draw else {}
    flags = [f"--draw={kind}" for kind in cure.draw]
    kept = " and ".join(
        re.findall(
            r"^Kept: (.*?)\. On",
            search("tune", folder, study, "--budget", TUNE_BUDGET, "--cpus", cure.cpus, *flags),
            re.MULTILINE,
        )
    )
    if not (kept and cure.kept):
        return not (kept or cure.kept), kept or "no change"
    sides = [fresh_runs(folder, name) for name in ("hunted", "tuned")]
    worst = [format_duration(max(map(worst_ns, runs))) for runs in sides]
    before, after = (added_ns(runs, cure) for runs in sides)
    is_right = all(re.search(change, kept) for change in cure.kept) and after < VANISHED * before
    cause = " to ".join(map(format_duration, (before, after)))
    return is_right, f"{kept}: {' to '.join(worst)}; the cause, {cause}"


def ship(case: str, folder: Path) -> tuple[bool, str]:
    """A tuning's settings on a fresh guest: applied, and then undone."""
    tuned, (workload,) = folder.with_name(case), CURES[case].workloads
    sides = [fresh_runs(tuned, name) for name in ("tuned", "hunted")]
    folder.mkdir()
    with tarfile.open(folder / "settings.tar", "w") as tar:
        tar.add(tuned / "settings", "settings")
    tuning, found = "/tmp/settings/overlay/usr/sbin/wcrt-tuning", []
    with emulated_board() as guest:
        guest.run("tar", "-C", "/tmp", "-xf", guest.push(folder / "settings.tar"))
        program = [guest.push(folder.with_name("weak")), *workload["command"][1:]]
        for step, launch in (("start", [tuning, "run"]), ("stop", [])):
            guest.run(tuning, step)
            start = 'setsid "$@" </dev/null >/dev/null 2>&1 & sleep 1; echo $!'
            pid = guest.run("sh", "-c", start, "sh", *launch, *program).strip()
            run = guest.measure("watch", [WAIT, "--pid", pid, "--duration=1300ms"], folder)
            guest.run("kill", pid)
            found += [worst_ns(task) for task in read_tasks(run) if task.task == "control"]
    spans = [sorted(map(worst_ns, runs)) for runs in sides]
    holds = all(span[0] / ALIKE <= ns <= span[-1] * ALIKE for ns, span in zip(found, spans, strict=True))
    told = (
        f"{format_duration(ns)} for {format_duration(span[-1])}"
        for ns, span in zip(found, spans, strict=True)
    )
    return holds, "; undone, ".join(told)


Case = Callable[[Path], tuple[bool, str]]
TRIALS: dict[str, tuple[dict[str, Case], float]] = {
    "hunts against netio": ({f"netio-{seed}": partial(hunt_netio, seed) for seed in range(1, 6)}, 80),
    "planted weaknesses": ({name: partial(hunt_weakness, name) for name in WEAKNESSES}, 100),
    "cures": ({name: partial(tune, cure) for name, cure in CURES.items()}, 100),
    "shipped settings": ({f"ship-{name}": partial(ship, name) for name in ("thread", "writeback")}, 100),
}
"""Each with the share of its cases, in percent, that must hold."""


def main(work: Path, wanted: Sequence[str]) -> int:
    def attempt(name: str, case: Case) -> bool:
        holds, words = case(work / name)
        print(f"  {name}: {words}{'' if holds else '  WRONG'}", flush=True)
        return holds

    base = emulator.build_image(print).base
    library = payload.cache(str(TOP), base.name, name="payload") / "build/libwcrt.a"
    sources = [TOP / "board/emulator/tests/planted/weak.c", library, f"-I{TOP}/apps/libwcrt"]
    subprocess.run(
        [WCRT, "cc", "-O2", "-s", "-Wall", "-Wextra", "-Werror", *sources, "-o", work / "weak"], check=True
    )
    for core in os.sched_getaffinity(0):
        free_cores.put(core)
    card = Scorecard()
    for title, (cases, target) in TRIALS.items():
        if names := [name for name in cases if name in wanted or not wanted]:
            with ThreadPoolExecutor(free_cores.qsize()) as pool:
                held = list(pool.map(attempt, names, map(cases.get, names)))
            card.at_least(f"{title}, of {len(held)}", 100 * sum(held) / len(held), target, "%")
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as spare:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else spare), sys.argv[2:]))
