"""A day at 1 kHz, with the room in memory that a 1 GB Pi has: a /dev/shm of the test's own."""

import json
import subprocess
import time

import pytest

SMALL_MEMORY = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=400M tmpfs /dev/shm && exec "$@"', "sh"]
A_DAY = "--duration 24h --period 1ms --policy other --file records --out run"


@pytest.fixture
def start_day(bin_dir, tmp_path):
    if subprocess.run([*SMALL_MEMORY, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a private /dev/shm")

    def start(spool):
        command = [*SMALL_MEMORY, bin_dir / "netio", *A_DAY.split(), "--spool", spool]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)

    return start


def test_a_summary_is_accepted(start_day, tmp_path):
    with start_day("summary") as netio:
        while netio.poll() is None and not any(path.stat().st_size for path in tmp_path.glob("records")):
            time.sleep(0.02)
        netio.terminate()
    assert json.loads((tmp_path / "run/run.json").read_text())["options"]["cycles"] == 86_400_000
    assert json.loads((tmp_path / "run/end.json").read_text())["tables"]["cycles"]["rows"] > 0


def test_every_sample_is_refused_before_the_run_with_the_way_out(start_day, tmp_path):
    with start_day("memory") as netio:
        complaint = netio.communicate(timeout=60)[1]
    assert netio.returncode == 2
    assert "memory has room for" in complaint
    assert "--spool summary" in complaint
    assert not (tmp_path / "run").exists()
