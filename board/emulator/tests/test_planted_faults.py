"""`wcrt explain` against faults of known cause and size. WCRT_ALL_FAULTS=1 runs them all."""

import json
import os
import re
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from wcrt import readers
from wcrt.diagnosis import explain, story
from wcrt.targets import emulator, payload

pytestmark = pytest.mark.emulator

HERE = Path(__file__).parent
TOLERANCE = 0.10

CAUSES = {
    "hog": "preempted",
    "early-hog": "preempted",
    "disk": "disk",
    "journal": "disk",
    "busy-server": "network",
    "sleepy-server": "network",
    "busy-holder": "lock",
    "sleepy-holder": "lock",
    "faults": "page_faults",
    "fair": "throttled",
}

# Sizes are microseconds, or pages. Of two faults at once, the larger is named first.
QUICK = ["", "hog:6000 sleepy-server:2000", "disk:8000 busy-holder:3000", "faults:256", "fair:10000"]
OTHERS = [
    *("hog:1000", "hog:12000", "early-hog:3000"),
    *("disk:2000", "disk:40000", "journal:1"),
    *("busy-server:1500", "busy-server:9000", "sleepy-server:25000"),
    *("busy-holder:1000", "busy-holder:7000", "sleepy-holder:20000"),
    *("faults:64", "faults:1024", "fair:25000"),
    *("sleepy-holder:15000 faults:128", "busy-server:6000 disk:2000", "faults:512 early-hog:2000", ""),
]
ALL = bool(os.environ.get("WCRT_ALL_FAULTS"))
KERNELS, PLANS = (["rt", "stock"], QUICK + OTHERS) if ALL else (["rt"], QUICK)
WRITES = [["--write", "inline"], ["--write", "buffered"], ["--io", "uring"]][: None if ALL else 1]


@pytest.fixture(scope="module")
def planter(tmp_path_factory):
    """Built against the library that the board's own apps were built with."""
    base = emulator.build_image(print).base
    library = payload.cache(str(payload.sources()), base.name, name="payload") / "build/obj/libapps.a"
    program = tmp_path_factory.mktemp("planted") / "periodic"
    compiler = ["sh", HERE.parent / "cc.sh", base / "sysroot", "-O2", "-Wall", "-Wextra", "-Werror"]
    sources = [
        "-D_GNU_SOURCE",
        *(f"-I{layer}" for layer in (payload.sources() / "apps/lib").iterdir()),
        HERE / "planted/planted.c",
        library,
    ]
    subprocess.run([*compiler, *sources, "-pthread", "-o", program], check=True)
    return program


@pytest.fixture(scope="module", params=KERNELS)
def kernel(request, board):
    board.boot(request.param)
    return request.param


@pytest.fixture(scope="module")
def cases(kernel, board, planter, tmp_path_factory):
    """Starting perf is most of a short run's cost, so the cases are measured in one, and then cut apart."""
    folder = tmp_path_factory.mktemp(kernel)
    board.push(planter, "/opt/wcrt/bin")
    script = board.push(HERE / "planted/periodic.sh", "/opt/wcrt/probes")
    output = board.run(
        "env", f"PLANT={','.join(PLANS)}", script, "--probes", "events", "--trace", "all", "--name", "all"
    )
    board.board.fetch("periodic", "all", folder / "all")
    return list(cut_apart(folder / "all", output))


def cut_apart(whole, output):
    """Each case as a run of its own, and what each cause cost by the planting program's clock."""
    rows = readers.read(whole).jobs.rows()
    reports = output.split("case ")[1:]
    starts_ns = [int(report.split()[0]) for report in reports]
    for number, (start_ns, end_ns) in enumerate(pairwise([*starts_ns, 2**62])):
        run = shutil.copytree(whole, whole.with_name(str(number)), ignore=shutil.ignore_patterns("samples"))
        (run / "samples/cycles").mkdir(parents=True)
        rows.filter(rows["start_ns"].is_between(start_ns, end_ns)).write_csv(
            run / "samples/cycles/000001.csv"
        )
        (run / "end.json").write_text(json.dumps({"id": readers.read(whole).manifest.id, "complete": True}))
        costs = re.findall(r"planted (\S+) (\d+)", reports[number])
        yield readers.read(run), {CAUSES[kind]: int(ns) for kind, ns in costs}


@pytest.mark.parametrize("number", range(len(PLANS)), ids=[plan or "clean" for plan in PLANS])
def test_the_planted_causes_come_first_at_their_size(cases, number):
    run, costs_ns = cases[number]
    found = explain(run)
    wanted = [CAUSES[fault.partition(":")[0]] for fault in PLANS[number].split()]
    if wanted == ["throttled"]:  # the kernel decides how much of it hits, and nothing else is planted
        costs_ns["throttled"] = found.cycles[0].response_ns - found.typical_response_ns
    sizes_ns = {cause.name: cause.worst_ns for cause in found.causes}
    print(f"planted {costs_ns}, found {sizes_ns}")

    assert list(sizes_ns)[: len(wanted) or None] == wanted
    for cause in wanted:
        assert sizes_ns[cause] == pytest.approx(costs_ns[cause], rel=TOLERANCE)


@pytest.mark.skipif(not ALL, reason="takes minutes: set WCRT_ALL_FAULTS=1")
def test_a_run_a_hundred_times_the_buffer_explains_its_worst_cycle(board, kernel, tmp_path):
    flags = [
        "--load",
        "mixed",
        "--load-duty",
        "10",
        "--period",
        "2ms",
        "--cycles",
        "10500",
        "--probes",
        "events",
    ]
    output = board.run("env", "WCRT_TRACE_BUFFER_KB=256", "probes/netio.sh", *flags, "--name", "long")
    board.board.fetch("netio", "long", tmp_path / "long")
    run = readers.read(tmp_path / "long")
    found = explain(run)
    offered_kb = int(re.search(r"kept \d+ KB of (\d+) KB", output)[1])
    print(f"{offered_kb} KB of events. {story.sentence(found)}")
    assert offered_kb >= 100 * 256
    assert found.cycles[0].response_ns == run.jobs.distribution.max_ns
    assert found.cycles[0].parts_ns["unexplained"] == 0


@pytest.mark.parametrize("flags", WRITES, ids=" ".join)
def test_a_loaded_run_is_explained_to_within_a_twentieth(board, kernel, flags, tmp_path):
    load = ["--load", "mixed", "--load-duty", 15, "--period", "2ms", "--cycles", 2000 if ALL else 200]
    found = explain(
        readers.read(board.measure("netio", [*load, "--probes", "events", *flags], into=tmp_path))
    )
    print(f"{found.unexplained_share:.2%} unexplained. {story.sentence(found)}")
    assert len(found.cycles) == 20
    assert all(sum(cycle.parts_ns.values()) == cycle.response_ns for cycle in found.cycles)
    assert found.unexplained_share <= 0.05
