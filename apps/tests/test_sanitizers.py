"""The cmocka tests and the apps themselves, under ASan with UBSan and under TSan."""

import os
import random
import signal
import struct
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
    targets = ["unit-tests", *{str(build / words.split()[0]) for words in [*RUNS, "wcrt-trace"]}]
    flags = f"SANITIZE=-fsanitize={request.param} -fno-sanitize-recover=all"
    make = ["make", "-s", f"-j{os.cpu_count()}", "-C", APPS, f"BUILD={build}", "CFLAGS=-O1", flags]
    subprocess.run([*make, *targets], check=True)

    def run(program, *words, cwd, statuses=(0,), **popen):
        # The sanitizers' fixed shadow memory can collide with a wide random layout.
        command = ["setarch", "-R", APPS / build / program, *words]
        done = subprocess.run(command, cwd=cwd, capture_output=True, errors="replace", timeout=120, **popen)
        assert done.returncode in statuses, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_unit(sanitized, name, tmp_path):
    assert "PASSED" in sanitized(name, cwd=tmp_path)


@pytest.mark.parametrize("command", RUNS)
def test_app(sanitized, command, tmp_path):
    sanitized(*command.split(), "--policy", "other", "--out", "run", cwd=tmp_path)
    assert '"complete": true' in (tmp_path / "run" / "end.json").read_text()


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 2, 8])):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([1, 1, 1, 5])] = [rng.choice([0, 3, 8, 9, 10, 64, 66, 255])]
    return data


def perf_stream():
    """An event's description, and a few rounds of a name, a sample and a switch."""

    def record(kind, *words):
        return struct.pack(f"<IHH{len(words)}Q", kind, 0, 8 + 8 * len(words), *words)

    tid_time_and_cpu = 0x86
    rounds = (
        record(3, 7, 0x61, 7, time, 0) + record(9, 7, time, 0) + record(14, 7, time, 0) + record(68)
        for time in range(1, 4)
    )
    return b"PERFILE2" + bytes(8) + record(64, 0, 0, 0, tid_time_and_cpu) + b"".join(rounds)


def already_told_to_end():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    os.kill(os.getpid(), signal.SIGTERM)


def test_damaged_output_of_perf_is_read_or_refused(sanitized, tmp_path):
    rng, answers = random.Random(1), []
    for _ in range(int(os.environ.get("WCRT_FUZZ_ROUNDS", 60))):
        (tmp_path / "in").write_bytes(damaged(rng, perf_stream()))
        (tmp_path / "stalls").write_bytes(damaged(rng, b"9\n1 2 3\n2 2 9\n"))
        prune = ["wcrt-trace", "prune", "in", "out", "256", "0", "stalls"]
        answers.append(sanitized(*prune, cwd=tmp_path, statuses=(0, 2), preexec_fn=already_told_to_end))

        (tmp_path / "symbols").write_bytes(
            damaged(rng, b"f100 T first\nf200 t second\na100 t late\t[ext4]\n")
        )
        text = damaged(rng, b"x: vec=3 f104 [unknown]\n\tf204 [unknown]\n\n").decode("latin-1")
        sanitized("wcrt-trace", "symbols", "symbols", cwd=tmp_path, input=text)
    assert any(answer.startswith("0 0 6\n") for answer in answers)
    assert any("damaged" in answer for answer in answers)
