import mmap
import os
import resource
import shutil
import signal
import struct
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from io_apps import App, small_disk

ENGINES = ["sync", "uring", "libaio", "posixaio", "mmap"]
QUEUED = ["uring", "libaio", "posixaio"]
COPIERS = ["readwrite", "sendfile", "splice"]
SIZE, BLOCK = 1 << 20, 4096
BLOCKS = SIZE // BLOCK


@pytest.fixture
def iobench(bin_dir, tmp_path):
    return App(bin_dir / "iobench", tmp_path, "--size", SIZE)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "iobench.out"


@pytest.fixture
def on_a_disk(iobench):
    if "stays in memory" in iobench("--cache", "cold").error:
        pytest.skip("the temporary folder is not on a disk")


@pytest.fixture
def device(tmp_path):
    """A loop device with sectors of 4K, over a file of zeros."""
    backing = tmp_path / "backing"
    backing.write_bytes(bytes(SIZE))
    command = ["losetup", "--find", "--show", "--sector-size", "4096", backing]
    made = shutil.which("losetup") and subprocess.run(command, capture_output=True, text=True, check=False)
    if not made or made.returncode:
        pytest.skip("making a loop device needs root and losetup")
    yield Path(made.stdout.strip())
    subprocess.run(["losetup", "--detach", made.stdout.strip()], check=True)


def stamps(content):
    """Each sector's offset and author."""
    return [struct.unpack_from("=QQ", content, at + 16) for at in range(0, len(content), 512)]


@pytest.mark.parametrize("flags", [[], ["--direct"], ["--sync", "--size", "64K"], ["--sparse"]], ids=str)
def test_every_engine_writes_the_same_bytes(iobench, data, flags, on_a_disk):
    contents = set()
    for engine in ENGINES[:-1] if "--direct" in flags else ENGINES:
        for pattern in ("write", "randwrite"):
            data.unlink()
            iobench("--engine", engine, "--pattern", pattern, *flags).succeeded()
            contents.add(data.read_bytes())
    (content,) = contents
    assert stamps(content) == [(offset, 1) for offset in range(0, len(content), 512)]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("pattern", ["read", "randread", "write", "randwrite"])
def test_a_pass_visits_and_verifies_every_block_once(iobench, engine, pattern):
    run = iobench("--engine", engine, "--pattern", pattern, "--verify", "--block", 1000, "--size", 257000)
    offsets = [row["offset"] for row in run.succeeded().rows]
    assert sorted(offsets) == list(range(0, 257000, 1000))
    assert run.facts["verified"]
    if engine == "sync":
        assert (offsets != sorted(offsets)) == pattern.startswith("rand")


@pytest.mark.parametrize(
    "flags", ["--register-file --register-buffers", "--sqpoll", "--worker-cpu all --depth 3"]
)
@pytest.mark.parametrize("pattern", ["randread", "randwrite"])
def test_ring_options_move_the_right_bytes(iobench, flags, pattern):
    run = iobench("--engine", "uring", "--pattern", pattern, "--verify", *flags.split()).succeeded()
    assert run.totals["rows"] == BLOCKS


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("block", ["4K", "512K"])
def test_a_copy_equals_its_source_after_several_passes(iobench, data, copier, block):
    data.write_bytes(os.urandom(SIZE))
    iobench("--copy", copier, "--block", block, "--operations", BLOCKS + 3).succeeded()
    assert data.with_suffix(".out.copy").read_bytes() == data.read_bytes()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_facts_agree_with_the_rows(iobench, engine):
    run = iobench("--engine", engine, "--depth", 8, "--operations", 5000).succeeded()
    rows, facts = run.rows, run.facts
    span_ns = max(row["start_ns"] + row["duration_ns"] for row in rows) - rows[0]["start_ns"]
    elapsed_ns = 5000 / float(facts["iops"]) * 1e9
    assert len(rows) == 5000
    assert span_ns <= elapsed_ns * 1.001 <= (run.end["end_ns"] - run.end["start_ns"]) * 1.002
    outstanding = sum(row["duration_ns"] for row in rows) / elapsed_ns
    assert float(facts["depth_reached"]) == pytest.approx(outstanding, abs=0.02)
    edges = sorted(
        edge for row in rows for edge in ((row["start_ns"], 1), (row["start_ns"] + row["duration_ns"], -1))
    )
    depth = peak = 0
    for _, step in edges:
        depth += step
        peak = max(peak, depth)
    assert peak == (8 if engine in QUEUED else 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_single_reads_leave_no_gap_unless_they_are_checked(iobench, engine):
    def gaps_ns(*flags):
        rows = iobench("--engine", engine, "--depth", 1, *flags).succeeded().rows
        return {after["start_ns"] - row["start_ns"] - row["duration_ns"] for row, after in pairwise(rows)}

    assert gaps_ns() == {0}
    assert max(gaps_ns("--verify")) > 0


@pytest.mark.parametrize("work", ["--engine=sync", "--engine=uring", "--engine=libaio", "--copy=splice"])
def test_its_count_of_system_calls_is_the_kernels(iobench, work):
    flags = (work, "--depth", 4, "--operations", 4000)
    counted = iobench(*flags, "--count-syscalls")
    if "cannot count" in counted.error:
        pytest.skip("counting system calls needs root and tracefs")
    own, kernels = (float(run.facts["syscalls_per_operation"]) for run in (iobench(*flags), counted))
    assert own == pytest.approx(kernels, abs=0.005)


def test_posix_aio_claims_no_count_that_it_has_not_made(iobench):
    assert "syscalls_per_operation" not in iobench("--engine", "posixaio").succeeded().facts


def test_the_cache_is_as_stated(iobench, on_a_disk):
    states = [
        iobench(*flags).facts["cached_percent"] for flags in ([], ["--cache", "cold"], [], ["--direct"])
    ]
    assert states == ["100", "0", "100", "0"]


def test_a_file_in_memory_is_not_passed_off_as_cold(iobench, tmp_path):
    under = small_disk(tmp_path / "disk")
    iobench("--file", "disk/f", "--size", "64K", "--cache", "cold", under=under).refused("stays in memory")


def test_holes_are_filled_before_they_are_read(iobench, data):
    iobench("--pattern", "write", "--sparse", "--operations", 2).succeeded()
    iobench().succeeded()
    assert [offset for offset, _ in stamps(data.read_bytes())] == list(range(0, SIZE, 512))


@pytest.mark.parametrize("flags", ["--direct", "--cache cold", "--pattern write --overwrite"])
def test_holes_in_anothers_file_are_not_passed_off_as_the_medium(iobench, data, flags, on_a_disk):
    assert "warning" not in iobench(*flags.split()).succeeded().facts
    data.write_bytes(b"another's")
    os.truncate(data, SIZE)
    assert "has holes" in iobench(*flags.split()).succeeded().end["facts"]["warning"]


@pytest.mark.parametrize("flags", [[], ["--direct"]], ids=str)
def test_a_sparse_run_ends_when_the_holes_are_filled(iobench, flags, on_a_disk):
    run = iobench("--pattern", "randwrite", "--sparse", "--duration", "60s", *flags).succeeded()
    assert run.totals["rows"] == BLOCKS
    assert "warning" not in run.facts


def test_cold_random_reads_of_a_mapping_get_no_read_ahead(iobench, on_a_disk):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_majflt
    run = iobench("--engine", "mmap", "--cache", "cold", "--block", mmap.PAGESIZE).succeeded()
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_majflt - before >= run.totals["rows"]


@pytest.mark.parametrize("engine", ENGINES)
def test_verify_finds_a_changed_byte(iobench, data, engine):
    def flip(_):
        with data.open("r+b") as file:
            os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, 70_001)[0] ^ 1]), 70_001)

    run = iobench("--engine", engine, "--verify", "--duration", "60s", meanwhile=flip)
    assert run.failed("byte 70001 of iobench.out").totals["failed"] >= 1


@pytest.mark.parametrize("work", [*(f"--engine={e}" for e in ENGINES), *(f"--copy={c}" for c in COPIERS)])
def test_a_short_read_at_an_early_end_is_reported(iobench, data, work):
    run = iobench(work, "--duration", "60s", meanwhile=lambda _: os.truncate(data, SIZE // 2 + 100))
    assert not run.failed("ends before byte").end["complete"]
    assert "iobench.out.copy" not in run.error


@pytest.mark.parametrize("engine", ENGINES[:-1])
def test_a_short_write_is_followed_up_until_its_cause_shows(iobench, data, engine):
    limit = SIZE - 900
    iobench().succeeded()
    run = iobench("--engine", engine, "--pattern", "write", under=["prlimit", f"--fsize={limit}"])
    assert [row["offset"] for row in run.failed("File too large").rows if row["status"]] == [SIZE - BLOCK]
    assert [author for _, author in stamps(data.read_bytes())[-3:]] == [1, 1, 0]


@pytest.mark.parametrize("work", [*(f"--engine={e}" for e in ENGINES), *(f"--copy={c}" for c in COPIERS)])
def test_a_full_disk_ends_the_run_and_keeps_it(iobench, tmp_path, work):
    flags = ["--to", "disk/f"] if "copy" in work else ["--file", "disk/f", "--pattern", "write", "--sparse"]
    run = iobench(work, *flags, under=small_disk(tmp_path / "disk")).failed("disk/f: No space left")
    assert not run.end["complete"]
    assert sum(row["status"] == 0 for row in run.rows) == 256 * 1024 // BLOCK
    assert run.totals["failed"] >= 1


def test_a_disk_too_small_for_the_file_is_refused(iobench, tmp_path):
    iobench("--file", "disk/f", under=small_disk(tmp_path / "disk")).refused("No space left")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("flags", ["--block 1000 --size 10000", "--size 1000000"])
def test_a_misaligned_direct_size_is_refused(iobench, data, engine, flags):
    run = iobench("--engine", engine, "--direct", *flags.split())
    run.refused("leave out --direct" if engine == "mmap" else "not a multiple of")
    assert not data.exists()


@pytest.mark.parametrize("engine", ENGINES[:-1])
@pytest.mark.parametrize("pattern", ["read", "write"])
def test_a_block_under_the_devices_sector_is_explained(iobench, device, engine, pattern):
    run = iobench(
        "--engine", engine, "--pattern", pattern, "--file", device, "--overwrite", "--direct", "--block", 512
    )
    assert run.failed("O_DIRECT refuses 512 bytes").totals["failed"] == run.totals["rows"]


def test_a_device_is_written_only_when_told_each_time(iobench, device):
    iobench("--file", device).succeeded()
    iobench("--file", device, "--pattern", "write").refused("did not create")
    assert device.read_bytes() == bytes(SIZE)
    iobench("--file", device, "--pattern", "write", "--verify", "--direct", "--overwrite").succeeded()
    iobench("--file", device, "--pattern", "write").refused("did not create")


def test_iopoll_is_refused_without_poll_queues(iobench, tmp_path, on_a_disk):
    if any(path.read_text() == "1\n" for path in Path("/sys/block").glob("*/queue/io_poll")):
        pytest.skip("this machine has a device with poll queues")
    iobench("--engine", "uring", "--direct", "--iopoll").refused("an SD card cannot")


@pytest.mark.parametrize(
    "flags",
    [
        "--pattern write",
        "--pattern write --sparse",
        "--pattern write --size 2M",
        "--verify",
        "--copy sendfile --file other --to iobench.out",
    ],
)
def test_anothers_file_is_written_only_when_told(iobench, data, flags):
    content = os.urandom(SIZE)
    data.write_bytes(content)
    iobench(*flags.split()).refused("did not create")
    iobench().succeeded()
    assert data.read_bytes() == content
    iobench(*flags.split(), "--overwrite").succeeded()
    assert data.read_bytes() != content


def test_leave_to_overwrite_a_copy_does_not_cover_its_source(iobench, data):
    content = os.urandom(SIZE)
    data.write_bytes(content)
    iobench("--copy", "splice", "--verify", "--overwrite").refused("check the copy with cmp")
    assert data.read_bytes() == content


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_a_read_never_replaces_anothers_small_file(iobench, data, flags):
    data.write_text("precious")
    iobench(*flags).refused("holds only 8 bytes")
    assert data.read_text() == "precious"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--file .", "neither a file nor"),
        ("--file missing/f", "create its folder"),
        ("--copy splice --to iobench.out --overwrite", "onto itself"),
        ("--copy splice --engine sync", "replaces --engine"),
        ("--sqpoll", "pass --engine uring"),
        ("--engine uring --iopoll", "add --direct"),
        ("--sync", "are for writes"),
        ("--direct --cache warm", "cold cache"),
        ("--cache cold --size 8K --operations 3", "second pass"),
        ("--pattern write --sparse --direct --size 8K --operations 3", "no holes"),
        ("--depth 4 --batch 5", "more than --depth"),
        ("--operations 1 --duration 1s", "give one"),
    ],
)
def test_bad_options_are_refused(iobench, flags, words):
    iobench(*flags.split()).refused(words)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_interrupted_run_keeps_what_it_measured(iobench, engine):
    run = iobench(
        "--engine", engine, "--duration", "60s", meanwhile=lambda app: app.send_signal(signal.SIGTERM)
    )
    assert run.status == 128 + signal.SIGTERM
    assert not run.end["complete"]
    assert run.totals["rows"] > run.totals["failed"] == 0
