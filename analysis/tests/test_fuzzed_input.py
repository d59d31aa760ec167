import gzip
import os
import resource
import subprocess

import fuzzing
import pytest


def test_damaged_input_is_read_or_refused(tmp_path):
    was_read = [fuzzing.survive(seed, tmp_path) for seed in range(300)]
    assert 50 < sum(was_read) < 250  # or the damage is too mild or too gross to prove anything


def limit_memory_and_cpu():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize(
    "filler",
    [b" ", b"\t \n", b"1", b"[", b'{"a":', b'"', b",", b"IRQ-0 ", b"T: 0 (", b"\0", b"a\n"],
    ids=repr,
)
@pytest.mark.slow
def test_an_endless_file_is_refused_within_limits(tmp_path, filler):
    """It unpacks to 16 GB. Work that grows with the square of a line would meet the limit on CPU time."""
    piece = gzip.compress(filler * ((16 << 20) // len(filler)), 1)
    with (tmp_path / "file").open("wb") as file:
        file.writelines([gzip.compress(b"title\n"), *[piece] * 1000])
    command = ["wcrt", "stats", "--unit", "us", tmp_path / "file"]
    environment = os.environ | {"POLARS_MAX_THREADS": "2"}
    ended = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=limit_memory_and_cpu, env=environment
    )
    (tmp_path / "file").unlink()
    assert ended.returncode == 2
    assert ended.stderr.startswith(f"wcrt: {tmp_path}/file: ") and ended.stderr.count("\n") == 1
