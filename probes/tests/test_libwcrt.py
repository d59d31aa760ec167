"""The recorder as a library, in a C++ program built against what `make install` lays out."""

import re
import subprocess
from pathlib import Path

import pytest
from programs import build

from wcrt.readers import read

APPS = Path(__file__).parents[2] / "apps"


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def prefix(bin_dir, tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    output_of("make", "-C", APPS, "install", "BUILD=../build/host", f"DESTDIR={root}")
    return root / "opt/wcrt"


@pytest.fixture(scope="module")
def timed(prefix):
    return build("c++", "timed.cpp", prefix / "timed", f"-I{prefix}/include", f"-L{prefix}/lib", "-lwcrt")


def test_it_exports_its_header_and_nothing_else(prefix):
    declared = re.findall(r"^\w.*\b(wcrt_\w+)\(", (prefix / "include/wcrt.h").read_text(), re.MULTILINE)
    exported = output_of("nm", "--extern-only", "--defined-only", "-j", prefix / "lib/libwcrt.a").split()
    assert sorted(exported) == sorted(declared)


def test_it_has_no_call_that_exits_prints_or_takes_over(prefix):
    called = set(re.findall(r"R_\w+ +(\w+)", output_of("objdump", "-r", prefix / "lib/libwcrt.a")))
    assert "clock_gettime" in called
    assert not called & {
        "exit",
        "_exit",
        "errx",
        "warnx",
        "printf",
        "puts",
        "signal",
        "sigaction",
        "mlockall",
        "mallopt",
    }


def test_it_goes_into_strict_c_and_a_shared_library(prefix, tmp_path):
    source = "#include <wcrt.h>\nint begin(void) { return wcrt_start(0); }\n"
    flags = "-std=c99 -pedantic -Wall -Werror -shared -fPIC -Wl,-z,defs -xc -"
    flags += f" -I{prefix}/include -L{prefix}/lib -lwcrt"
    output_of("cc", *flags.split(), "-o", tmp_path / "plugin.so", input=source)
    assert "wcrt_start" in output_of("nm", "-D", tmp_path / "plugin.so")


def test_threads_phases_and_failures_are_recorded(timed, tmp_path):
    assert output_of(timed, "run", "20", "3", "sense", "act", cwd=tmp_path) == "finished: 0\n"
    run = read(tmp_path / "run")
    rows = run.jobs.rows("duration_ns", "thread", "status", "wake_ns", "sense_ns", "act_ns")
    done = rows.filter(status=0)
    assert not run.cut_short
    assert (len(rows), len(done)) == (60, 57)
    assert {thread.tid for thread in run.threads("task")} == set(rows["thread"])
    assert (done["wake_ns"] + done["sense_ns"] + done["act_ns"] == done["duration_ns"]).all()
    assert (done["act_ns"] >= 3_000_000).sum() >= 3
    assert rows.filter(status=1)["duration_ns"].min() >= 1_000_000
    assert run.jobs.totals.misses == ((rows["duration_ns"] > 1_000_000) | (rows["status"] > 0)).sum()


def test_runs_are_numbered_and_never_overwritten(timed, tmp_path):
    for cycles in "12":
        output_of(timed, "", cycles, "1", cwd=tmp_path)
    said = output_of(timed, "runs/0001-timed", "3", "1", cwd=tmp_path)
    assert "already holds a run" in said
    assert said.endswith("finished: -1\n")
    assert [read(run).jobs.distribution.samples for run in sorted(tmp_path.glob("runs/*"))] == [1, 2]


@pytest.mark.parametrize("phases", [["a,b"], [""], ["wake"], ["start"], ["twice", "twice"], ["x" * 25]])
def test_a_bad_phase_is_refused_and_the_program_goes_on(timed, tmp_path, phases):
    said = output_of(timed, "run", "2", "1", *phases, cwd=tmp_path)
    assert f"a phase cannot be called '{phases[-1]}'" in said
    assert said.endswith("finished: -1\n")
    assert not list(tmp_path.iterdir())


def test_attach_traces_a_program_that_times_itself(timed, run_probe, needs_perf, tmp_path):
    done = run_probe(
        "attach", "--self-timed", "--governor", "keep", "--out", "run", "--", timed, "unused", "8", "1"
    )
    assert done.returncode == 0, done.stderr
    run = read(tmp_path / "run")
    assert run.jobs.measures == "response time"
    assert run.threads("task")[0].tid in {tid for window in run.trace for tid in window.read_events()["tid"]}


def test_attach_says_when_a_program_does_not_time_itself(run_probe):
    done = run_probe("attach", "--self-timed", "--probes", "none", "--governor", "keep", "--", "true")
    assert done.returncode == 2
    assert "recorded nothing" in done.stderr
