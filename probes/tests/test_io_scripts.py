import gzip
import json

import pytest


@pytest.mark.parametrize(
    ("script", "flags", "function", "rows"),
    [
        ("iobench", "--engine sync --size 64K", "engine_turn", 16),
        ("tiffgen", "--io uring --side 8 --runs 3", "write_image", 3),
        ("echobench", "--backend uring --connections 1 --round-trips 20", "client_turn", 20),
    ],
)
def test_a_script_runs_its_workload_under_its_probes(
    run_probe, needs_perf, tmp_path, script, flags, function, rows
):
    out = tmp_path / "run"
    done = run_probe(script, "--probes", "functions", *flags.split(), "--out", out)
    assert done.returncode == 0, done.stderr
    (totals,) = json.loads((out / "end.json").read_text())["tables"].values()
    assert totals["rows"] == rows
    trace = b"".join(gzip.decompress(window.read_bytes()) for window in out.glob("trace/*.txt.gz"))
    assert trace.count(f":{function}:".encode()) == trace.count(f":{function}__return:".encode()) >= rows
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
