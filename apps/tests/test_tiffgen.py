import numpy as np
import pytest
import tifffile
from io_apps import App, small_disk

WRITERS = ["sync", "ring-per-write", "uring"]


@pytest.fixture
def tiffgen(bin_dir, tmp_path):
    return App(bin_dir / "tiffgen", tmp_path, "--runs", 2, "--side", 64)


@pytest.fixture
def image(tmp_path):
    return tmp_path / "tiffgen.tif"


def pixels(side, seed):
    """SplitMix64, with each row starting on a new word."""
    words = -(-side * 3 // 8)
    z = np.arange(1, side * words + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return (z ^ z >> 31).view(np.uint8).reshape(side, -1)[:, : side * 3].reshape(side, side, 3)


# An odd side makes libtiff seek past the end to align; 1001 goes round all of the ring's buffers.
@pytest.mark.parametrize("side", [1, 64, 333, 1001])
def test_all_writers_make_the_same_file_and_another_reader_opens_it(tiffgen, image, side):
    variants = [["--io", writer] for writer in WRITERS]
    variants += [["--gather", "256K"], ["--io", "uring", "--gather", 0], ["--io", "uring", "--gather", 1001]]
    contents = set()
    for flags in variants:
        run = tiffgen("--side", side, "--seed", 7, *flags).succeeded()
        assert [row["bytes"] for row in run.rows] == [image.stat().st_size] * 2
        contents.add(image.read_bytes())
    assert len(contents) == 1
    assert np.array_equal(tifffile.imread(image), pixels(side, 8))


def test_the_writers_differ_in_their_system_calls(tiffgen):
    plain, per_write, ring = (tiffgen("--io", io, "--side", 400).succeeded().rows[-1] for io in WRITERS)
    assert plain["syscalls"] == plain["writes"] == ring["writes"] > 400
    assert per_write["syscalls"] >= 7 * plain["writes"]
    assert ring["syscalls"] < 20


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_fails_the_image(tiffgen, tmp_path, writer):
    run = tiffgen("--io", writer, "--side", 1000, "--file", "disk/a.tif", under=small_disk(tmp_path / "disk"))
    assert [row["status"] for row in run.failed("No space left").rows] == [1]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_short_last_write_leaves_no_broken_image(tiffgen, image, writer):
    size = tiffgen("--durable").succeeded().rows[0]["bytes"]
    tiffgen("--io", writer, under=["prlimit", f"--fsize={size - 1}"]).failed("File too large")
    assert not image.exists()


def test_anothers_image_is_replaced_only_when_told(tiffgen, image):
    tifffile.imwrite(image, pixels(8, 1))
    content = image.read_bytes()
    tiffgen().refused("did not create")
    assert image.read_bytes() == content
    tiffgen("--overwrite").succeeded()


@pytest.mark.parametrize(
    ("path", "words"), [(".", "not a plain file"), ("missing/a.tif", "create its folder")]
)
def test_a_bad_path_is_refused(tiffgen, path, words):
    tiffgen("--file", path, "--overwrite").refused(words)
