"""The faults of planted/faults.c: what each must be called, and how a list of them is run and judged."""

import json
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from wcrt import readers
from wcrt.diagnosis import causes, explain, story
from wcrt.targets import emulator, payload

HERE = Path(__file__).parent
TOLERANCE = 0.10
MOST_WRONG_SHARE = 0.10


@dataclass(frozen=True)
class Truth:
    cause: str
    told: str = ""
    """A pattern for its story. The server is t0, and the fault's own threads follow."""
    remedy: str = ""
    no_remedy: str = ""
    shared_with: str = ""
    """Another cause that is part of the planted time."""


TRUTHS = {
    "compute": Truth("own_cpu"),
    "nap": Truth("sleep"),
    "hog": Truth("preempted", r"t\d \(priority 90\)", remedy="higher-priority"),
    "early-hog": Truth("preempted", r"t\d \(priority 90\)"),
    "deadline-hog": Truth("preempted", "deadline class", no_remedy="higher-priority"),
    "fair": Truth("throttled"),
    "cgroup": Truth("throttled", "cgroup", no_remedy="other-kernel"),
    "busy-cgroup": Truth("throttled", "cgroup", no_remedy="other-kernel", shared_with="preempted"),
    "busy-server": Truth("network", "t0, which was running"),
    "sleepy-server": Truth("network", "t0, which slept"),
    "disk": Truth("disk"),
    "journal": Truth("disk"),
    "busy-holder": Truth("lock", r"a mutex held by t\d, which was running"),
    "sleepy-holder": Truth("lock", r"a mutex held by t\d, which slept"),
    "inheriting": Truth("lock", "an inheriting mutex", no_remedy="priority-inheritance"),
    "inversion": Truth("lock", r"held by t1, .* t2 \(priority 60\)", remedy="priority-inheritance"),
    "holders-hog": Truth("preempted", r"held by t1, .* t2 \(priority 90\)"),
    "logger": Truth("disk", "a mutex held by t1, .* the disk", no_remedy="writer-thread"),
    "chain": Truth("disk", "condition variable .* t2, .* a mutex held by t1, .* the disk"),
    "condition": Truth("thread", "a condition variable or semaphore for t1"),
    "pipe": Truth("thread", "for t1, which was running"),
    "flock": Truth("lock", "a file lock held by t1", no_remedy="other-kernel"),
    "faults": Truth("page_faults", remedy="locked-memory"),
    "cow": Truth("page_faults", "copy-on-write", no_remedy="locked-memory"),
    "map-lock": Truth("lock"),
    "inode-lock": Truth("lock"),
    "stop": Truth("signal", "stopped by a signal"),
    "handler": Truth("signal", "handler of SIGUSR1"),
}
BESIDES = {"cgroup": "own_cpu", "busy-cgroup": "own_cpu", "holders-hog": "lock"}
"""What a fault needs to come about: the quota is used up first."""

# Sizes are microseconds, or pages. Of two faults at once, the larger is named first.
ONE_CPU = [
    *("", "compute:3000", "nap:4000", "hog:1000", "hog:12000", "early-hog:3000", "deadline-hog:5000"),
    *("fair:10000", "fair:25000", "cgroup:60000", "busy-cgroup:60000"),
    *("disk:2000", "disk:40000", "journal:1", "logger:9000", "chain:12000"),
    *("busy-server:1500", "busy-server:9000", "sleepy-server:25000"),
    *("busy-holder:1000", "busy-holder:7000", "sleepy-holder:20000", "inheriting:4000", "inversion:6000"),
    *("condition:5000", "pipe:3000", "flock:6000", "stop:15000", "handler:2500"),
    *("faults:64", "faults:1024", "cow:512"),
    *("hog:6000 sleepy-server:2000", "disk:8000 handler:3000", "sleepy-holder:15000 faults:128"),
    *("busy-server:6000 disk:2000", "faults:512 early-hog:2000"),
]
ACROSS_CPUS = [
    f"remote:1 {fault}".strip()
    for fault in (
        *("", "busy-holder:4000", "sleepy-holder:9000", "inheriting:3000", "inversion:6000"),
        *("holders-hog:5000", "logger:9000", "chain:12000", "condition:5000", "pipe:3000", "flock:4000"),
        *("busy-server:5000", "sleepy-server:8000", "map-lock:65536", "inode-lock:2048"),
    )
]


def build(output, *sources, flags=()):
    """Against the library that the board's own apps were built with."""
    base = emulator.build_image(print).base
    library = payload.cache(str(payload.sources()), base.name, name="payload") / "build/obj/libapps.a"
    compiler = ["sh", HERE.parent / "cc.sh", base / "sysroot", "-O2", "-g", "-Wall", "-Wextra", "-Werror"]
    headers = [f"-I{layer}" for layer in (payload.sources() / "apps/lib").iterdir()]
    files = [HERE / "planted" / source for source in sources]
    subprocess.run(
        [*compiler, *flags, "-D_GNU_SOURCE", *headers, *files, library, "-pthread", "-o", output], check=True
    )
    return output


def plant(board, plans, folder):
    """Starting a run is most of a short one's cost, so the cases are measured in one, and then cut apart."""
    board.push(build(folder / "periodic", "planted.c", "faults.c"), "/opt/wcrt/bin")
    script = board.push(HERE / "planted/periodic.sh", "/opt/wcrt/probes")
    output = board.run("env", f"PLANT={','.join(plans)}", script, "--trace", "all", "--name", folder.name)
    board.board.fetch("periodic", folder.name, folder / "all")
    return dict(zip(plans, _cut_apart(folder / "all", output), strict=True))


def _cut_apart(whole, output):
    """Each case as a run of its own, and what each fault cost by the planting program's clock."""
    rows = readers.read(whole).jobs.rows()
    reports = output.split("case ")[1:]
    starts_ns = [int(report.split()[0]) for report in reports]
    for number, (start_ns, end_ns) in enumerate(pairwise([*starts_ns, 2**62])):
        run = shutil.copytree(whole, whole.with_name(str(number)), ignore=shutil.ignore_patterns("samples"))
        (run / "samples/cycles").mkdir(parents=True)
        own = rows.filter(rows["start_ns"].is_between(start_ns, end_ns))
        own.write_csv(run / "samples/cycles/000001.csv")
        (run / "end.json").write_text(json.dumps({"id": readers.read(whole).manifest.id, "complete": True}))
        yield run, {kind: int(ns) for kind, ns in re.findall(r"planted (\S+) (\d+)", reports[number])}


def mistakes(path, costs_ns):
    """All that is wrong with the explanation of a case."""
    found = explain(readers.read(path))
    cycle = found.cycles[0]
    added_ns = Counter({rule.name: ns for rule, ns in causes.added_times(cycle, found.typical_ns).items()})
    named = {cause.name: cause for cause in found.causes}
    wanted = [TRUTHS[kind].cause for kind in costs_ns]
    print(f"planted {costs_ns}. {story.sentence(found)}")
    if not wanted:
        return [f"blames {name}" for name, cause in named.items() if name != "instrument"]
    wrong = [] if list(named)[: len(wanted)] == wanted else [f"names {list(named)}"]
    allowed = {*wanted, "unexplained", "instrument", *map(BESIDES.get, costs_ns)}
    allowed |= {TRUTHS[kind].shared_with for kind in costs_ns}
    wrong += [
        f"gives {name} {ns / cycle.response_ns:.0%}"
        for name, ns in added_ns.items()
        if name not in allowed and ns > MOST_WRONG_SHARE * cycle.response_ns
    ]
    stories = [detail.story for detail in story.details(cycle)]
    for kind, cost_ns in costs_ns.items():
        truth = TRUTHS[kind]
        # The kernel decides how much of the fair server's time hits, and nothing else is planted.
        cost_ns = cost_ns or cycle.response_ns - found.typical_response_ns
        remedies = named[truth.cause].remedies if truth.cause in named else ()
        found_ns = added_ns[truth.cause] + added_ns[truth.shared_with]
        checks = {
            f"{found_ns} ns": abs(found_ns - cost_ns) <= TOLERANCE * cost_ns,
            f"the stories {stories[:3]}": any(re.search(truth.told, one) for one in stories),
            f"the remedies {remedies}": truth.no_remedy not in remedies and truth.remedy in ("", *remedies),
        }
        wrong += [f"{kind} gets {what}" for what, is_right in checks.items() if not is_right]
    return wrong
