"""The cmocka tests and the apps themselves, under ASan with UBSan and under TSan."""

import os
import subprocess
from pathlib import Path

import pytest

APPS = Path(__file__).parents[1]
UNIT_TESTS = sorted(path.stem for path in (APPS / "tests").glob("test_*.c"))
RUNS = [
    *(
        f"netio --cycles 35 --period 1ms --io {io} --write {write} --durable --queue 2 --spool {spool}"
        for io in ("sync", "uring")
        for write, spool in (("inline", "memory"), ("open", "summary"), ("buffered", "."))
    ),
    "pi --runs 5 --sharing mutex --io uring",
    "alloc --runs 5",
    *(f"iobench --engine {io} --pattern randwrite --size 1M --verify" for io in ("uring", "libaio", "mmap")),
]


@pytest.fixture(scope="module", params=["address,undefined", "thread"])
def sanitized(request):
    build = Path("../build") / f"sanitize-{request.param.partition(',')[0]}"
    targets = ["unit-tests", *{str(build / words.split()[0]) for words in [*RUNS, "wcrt-run", "wcrt-watch"]}]
    flags = f"SANITIZE=-fsanitize={request.param} -fno-sanitize-recover=all"
    make = ["make", "-s", f"-j{os.cpu_count()}", "-C", APPS, f"BUILD={build}", "CFLAGS=-O1", flags]
    subprocess.run([*make, *targets], check=True)

    def run(program, *words, cwd, **popen):
        # The sanitizers' fixed shadow memory can collide with a wide random layout.
        command = ["setarch", "-R", APPS / build / program, *words]
        done = subprocess.run(command, cwd=cwd, capture_output=True, errors="replace", timeout=120, **popen)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    run.folder = APPS / build
    return run


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_unit(sanitized, name, tmp_path):
    assert "PASSED" in sanitized(name, cwd=tmp_path)


@pytest.mark.parametrize("command", RUNS)
def test_app(sanitized, command, tmp_path):
    sanitized(*command.split(), "--policy", "other", "--out", "run", cwd=tmp_path)
    assert '"complete": true' in (tmp_path / "run" / "end.json").read_text()


def test_the_flight_recorder(sanitized, needs_perf, probe_env, tmp_path):
    script = [APPS.parent / "probes/netio.sh", "--period=500us", "--cycles=2000", "--governor=keep"]
    settings = {"WCRT_BIN": str(sanitized.folder), "WCRT_TRACE_BUFFER_KB": "256"}
    settings["ASAN_OPTIONS"] = "detect_leaks=0"  # the supervisor keeps its few words until it exits
    assert "Kernel trace: kept" in sanitized(*script, cwd=tmp_path, env=probe_env | settings)


def test_watching(sanitized, needs_perf, tmp_path):
    subprocess.run(["cc", "-pthread", APPS.parent / "docs/controller.c", "-o", tmp_path / "loop"], check=True)
    flags = ["--no-interrupts", "--duration=2s", "--chain=sensor,control,output", "--", "./loop", "log"]
    said = sanitized("wcrt-watch", *flags, cwd=tmp_path, env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
    assert "Worst end-to-end time" in said
