"""Run folders for tests and benchmarks, written as docs/run-format.md says."""

import gzip
import json

import numpy as np
import polars as pl

US, MS, SECOND = 1_000, 1_000_000, 1_000_000_000
TASK_TID = 415
BOOT_NS = 50 * SECOND


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def edit_json(path, **changes):
    write_json(path, json.loads(path.read_text()) | changes)


def write_chunks(folder, rows, chunk_rows=100_000, first=1, compress=False):
    folder.mkdir(parents=True, exist_ok=True)
    for number, chunk in enumerate(rows.iter_slices(chunk_rows), first):
        text = chunk.write_csv().encode()
        name = f"{number:06}.csv.gz" if compress else f"{number:06}.csv"
        (folder / name).write_bytes(gzip.compress(text, 1) if compress else text)


def cycle_rows(durations, period_ns=MS, status=None, first_cycle=0):
    durations = np.asarray(durations, dtype=np.int64)
    return pl.DataFrame({
        "start_ns": BOOT_NS + (first_cycle + np.arange(len(durations))) * period_ns,
        "duration_ns": durations,
        "status": np.zeros_like(durations) if status is None else np.asarray(status, dtype=np.int64),
        "wake_ns": durations // 4,
    })  # fmt: skip


def make_run(
    path, durations, *, period_ns=MS, status=None, time="real", kernel="stock", variant=None, repeat=1,
    board="Raspberry Pi 4 Model B", options=None, probes=None, chunk_rows=100_000, compress=False,
):  # fmt: skip
    """A complete run of netio whose deadline is its period. With `variant` it belongs to a study."""
    rows = cycle_rows(durations, period_ns, status)
    columns = [
        {"name": "status", "kind": "status"},
        {"name": "wake_ns", "kind": "phase", "measures": "wake-up latency"},
    ]
    version = "#1 SMP PREEMPT_RT" if kernel == "rt" else "#1 SMP"
    write_json(
        path / "run.json",
        {
            "format": 1,
            "version": "0.1.0",
            "workload": "netio",
            "command": ["netio"],
            "pid": 412,
            "options": {"period_ns": period_ns, "policy": "fifo", "priority": 80} | (options or {}),
            "host": {
                "board": board,
                "time": time,
                "machine": "aarch64",
                "cpus": 4,
                "release": f"6.12-{kernel}",
                "version": version,
            },
            "memory_locked": True,
            "threads": [
                {
                    "role": "task",
                    "name": "netio_thread",
                    "tid": TASK_TID,
                    "policy": "fifo",
                    "priority": 80,
                    "cpus": "3",
                }
            ],
            "headline": "cycles",
            "tables": {
                "cycles": {
                    "measures": "response time",
                    "period_ns": period_ns,
                    "deadline_ns": period_ns,
                    "columns": columns,
                }
            },
        },
    )
    write_chunks(path / "samples/cycles", rows, chunk_rows, compress=compress)
    totals = {
        "rows": rows.height, "lost": 0, "max_ns": rows["duration_ns"].max() or 0,
        "misses": ((rows["duration_ns"] > period_ns) | (rows["status"] != 0)).sum(),
        "failed": (rows["status"] == 1).sum(), "skipped": (rows["status"] == 2).sum(),
    }  # fmt: skip
    end_ns = BOOT_NS + rows.height * period_ns
    write_json(
        path / "end.json",
        {"complete": True, "start_ns": BOOT_NS, "end_ns": end_ns, "tables": {"cycles": totals}},
    )
    if probes:
        write_json(
            path / "probe.json",
            {"outcome": "done", "probes": probes, "load": {"kind": "mixed", "survived": True}},
        )
    if variant:
        study = {
            "study": "demo",
            "command": ["wcrt", "study"],
            "kernel": kernel,
            "variant": variant,
            "repeat": repeat,
        }
        write_json(path / "study.json", study)
    return path


def add_writes(run, durations, backlog):
    """A table of writes that the task did not wait for."""
    manifest = json.loads((run / "run.json").read_text())
    columns = [{"name": "completed_ns", "kind": "stage"}, {"name": "backlog", "kind": "counter"}]
    writes = {"measures": "time until completed", "waited": False, "columns": columns}
    edit_json(run / "run.json", tables=manifest["tables"] | {"writes": writes})
    rows = cycle_rows(durations).select(
        "start_ns", "duration_ns", completed_ns="duration_ns", backlog=pl.Series(backlog)
    )
    write_chunks(run / "samples/writes", rows)


def event_line(time_ns, event, text="(55d0c0)", comm="netio_thread", tid=TASK_TID, cpu=3):
    name = event if event.startswith("PERF_RECORD") else f"{event}:"
    time = f"{time_ns // SECOND:>5}.{time_ns % SECOND:09}"
    return f"{comm:>16} {412:>5}/{tid:<5} [{cpu:03}] {time}: {name:>28} {text}\n"


def add_window(run, lines, kind="functions", lost=0, number=1):
    write_json(run / f"trace/{number:06}.json", {"kind": kind, "events": [], "covered_ns": [], "lost": lost})
    (run / f"trace/{number:06}.txt.gz").write_bytes(gzip.compress("".join(lines).encode()))


def declare_functions(run, names, cost_ns=2 * US):
    functions = [{"name": name, "entry": f"wcrt:{name}", "return": f"wcrt:{name}__return"} for name in names]
    edit_json(run / "probe.json", functions=functions, probe_cost_ns=cost_ns)


def add_cyclictest(run, durations):
    """Turn a run into cyclictest's, as probes/cyclictest.sh records it."""
    buckets, counts = np.unique(np.asarray(durations) // US, return_counts=True)
    rows = "".join(f"{bucket:06} {count:06}\n" for bucket, count in zip(buckets, counts, strict=True))
    trailer = (
        f"# Min Latencies: {buckets[0]:05}\n# Max Latencies: {buckets[-1]:05}\n# Histogram Overflows: 00000\n"
    )
    (run / "cyclictest.txt").write_text(f"# Histogram\n{rows}{trailer}")
    table = {"measures": "wake-up latency", "file": "cyclictest.txt"}
    edit_json(run / "run.json", workload="cyclictest", headline="wakeups", tables={"wakeups": table})


def responses(rng, count, typical_ns=150 * US, stall_ns=3 * MS, stalls=3, period_ns=MS):
    """Response times with a few stalls, each followed by the late cycles that catch up."""
    durations = typical_ns * rng.lognormal(0, 0.18, count)
    for start in rng.integers(0, count, stalls):
        backlog = np.arange(stall_ns * rng.lognormal(0, 0.4), 0, typical_ns - period_ns)[: count - start]
        durations[start : start + len(backlog)] += backlog
    return durations.astype(np.int64)


def make_study(folder, variants=("sync", "uring"), time="instruction-counted"):
    """Two kernels, three repeats of each variant, a run with function probes and cyclictest."""
    rng = np.random.default_rng(1)
    for kernel, stalls_ns in {"stock": (3 * MS, 2500 * US), "rt": (25 * MS, 150 * US)}.items():
        common = {"kernel": kernel, "time": time, "period_ns": 2 * MS, "probes": "events"}
        for at, variant in enumerate(variants):
            for repeat in (1, 2, 3):
                durations = responses(rng, 2000, stall_ns=stalls_ns[min(at, 1)], stalls=8, period_ns=2 * MS)
                run = make_run(
                    folder / f"{kernel}-{at}-{repeat}", durations, variant=variant, repeat=repeat, **common
                )
                if at:
                    add_writes(run, responses(rng, 2000, 400 * US, 20 * MS), rng.integers(1, 12, 2000))
        wakeups = responses(rng, 4000, 20 * US, 2 * MS if kernel == "stock" else 10 * US)
        add_cyclictest(make_run(folder / f"{kernel}-cyclictest", [], variant="cyclictest", **common), wakeups)
        probed = make_run(
            folder / f"{kernel}-functions",
            responses(rng, 200, 220 * US),
            variant=variants[0],
            **common | {"probes": "functions"},
        )
        typical_ns = {"netio_task": 180 * US, "send": 60 * US, "encrypt_now": 3 * US, "fopen": 25 * US}
        declare_functions(probed, typical_ns)
        add_window(probed, [
            event_line(BOOT_NS + cycle * 2 * MS + offset, f"wcrt:{name}{suffix}")
            for name, typical in typical_ns.items()
            for cycle, took in enumerate(responses(rng, 200, typical, 2 * typical).tolist())
            for offset, suffix in ((0, ""), (took, "__return"))
        ])  # fmt: skip
    return folder
