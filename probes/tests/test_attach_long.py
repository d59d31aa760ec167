"""An attached program signals no new worst case, and must get a bounded trace around it all the same."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

from programs import build

from wcrt.diagnosis import explain
from wcrt.readers import read

ATTACH = Path(__file__).parents[1] / "attach.sh"
BUFFER_KB = 512
CYCLES = int(os.environ.get("WCRT_LONG_CYCLES", "6000"))


def test_an_early_stall_outlives_the_buffer(needs_perf, probe_env, tmp_path):
    loop = build("c++", "loop.cpp", tmp_path / "loop")
    flags = f"--function step --period 1ms --priority 10 --governor keep --out run -- {loop} {CYCLES} skip"
    environment = probe_env | {"WCRT_TRACE_BUFFER_KB": str(BUFFER_KB)}
    with subprocess.Popen(
        [ATTACH, *flags.split()], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as script:
        while not any(chunk.stat().st_size for chunk in tmp_path.glob("run/samples/*/*.csv")):
            assert script.poll() is None
            time.sleep(0.05)
        pid = read(tmp_path / "run").manifest.pid
        os.kill(pid, signal.SIGSTOP)
        time.sleep(1)
        os.kill(pid, signal.SIGCONT)
        output = script.communicate(timeout=300)[0]
    kept_kb, offered_kb = map(int, re.search(r"kept (\d+) KB of (\d+) KB", output).groups())
    print(f"kept {kept_kb} KB of {offered_kb} KB")
    assert kept_kb <= BUFFER_KB < offered_kb / 3

    worst = explain(read(tmp_path / "run")).cycles[0]
    assert worst.response_ns > 900_000_000
    assert not any(piece.note == "no trace was kept" for piece in worst.slices)
