"""Whatever is done to a file or a run that misses its deadline, it is never MET.

Some damage leaves what an undamaged, better run would have left, and is not tried:

- whole lines lost from the end of a list that has no closing line: `T:` lines, rtla top's CPUs, rows of
  samples; or from its start or middle, where neither a counter nor a clock runs beside them;
- a cut within the last number of a file whose columns have no fixed width;
- digits changed or lost inside a number;
- a whole run, or every file that shows a folder to be one, removed from a folder of runs.
"""

import gzip
import random
import shutil
import textwrap
from itertools import chain

import pytest
import tool_output as printed
from run_builder import MS, US, add_window, declare_functions, make_run
from wcrt_command import kinds, refusal, stats_of, wcrt

FLAGS = ("--deadline", "1ms", "--length", "1h", "--miss-rate", "0.2")
PRINTERS = (*printed.PRINTERS, *printed.LESSER_KNOWN)
HAVE_NO_CLOSING_LINE = (
    printed.cyclictest_summary,
    printed.cyclicdeadline,
    printed.rtla_top,
    printed.cyclictest_verbose,
    printed.fio_log,
    printed.rt_app,
    printed.csv,
)


def drop_lines(rng, data):
    lines = data.splitlines(True)
    at = rng.randrange(len(lines) or 1)
    return b"".join(lines[:at] + lines[at + rng.choice([1, 1, 2, 20]) :])


def drop_the_worst(_, data):
    return b"".join(line for line in data.splitlines(True) if b"4312" not in line)


def cut(rng, data):
    return data[: rng.randrange(len(data) or 1)]


def wrap(rng, data):
    width = rng.randrange(12, 90)
    lines = data.decode("latin-1").split("\n")
    return "\n".join(textwrap.fill(line, width, break_long_words=False) for line in lines).encode("latin-1")


def re_encode(rng, data):
    text = data.decode("latin-1").replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    text = text.replace("  ", rng.choice(["  ", " ", "\u00a0 ", "\t"]))
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "latin-1"]))


def pack_and_cut(rng, data):
    return cut(rng, gzip.compress(data))


def tool_text(printer, worst_us, rng):
    threads = [[rng.randrange(5, 30) for _ in range(20)] for _ in range(3)]
    threads[rng.randrange(2)][rng.randrange(1, 19)] = worst_us
    if printer is printed.csv:
        return "cycle,latency_us\n" + "".join(f"{n},{us}\n" for n, us in enumerate(chain(*threads)))
    if printer is printed.cyclictest_json:
        return printer(threads, minutes=11)
    if printer is printed.cyclictest_histogram:
        return printer(threads, 40)
    if printer is printed.fio_log:
        return printer(threads, every_ms=20_000)
    if printer is printed.rt_app:
        return printer(threads, period=20_000_000)
    return printer(threads).replace("I:1000 ", "I:60000000 ")


def leaves_no_sign(printer, whole, damaged):
    if printer not in HAVE_NO_CLOSING_LINE or b"4312" in damaged:
        return False
    return (
        whole.startswith(damaged)
        or whole.endswith(damaged)
        or printer is printed.fio_log
        or (
            printer is printed.rtla_top  # its CPUs need not be neighbours
        )
    )


@pytest.mark.parametrize("printer", PRINTERS)
def test_a_damaged_file_is_never_met(tmp_path, printer):
    rng, path = random.Random(printer.__name__), tmp_path / "a_clat.1.log"
    for worst_us, status in ((31, 0), (4312, 1)):
        path.write_text(tool_text(printer, worst_us, rng))
        assert wcrt("check", path, *FLAGS).status == status
    for _ in range(60):
        whole = tool_text(printer, 4312, rng).encode()
        harm = rng.choice([drop_lines, drop_the_worst, cut, wrap, re_encode, pack_and_cut])
        damaged = harm(rng, whole)
        if harm in (drop_lines, drop_the_worst, cut) and leaves_no_sign(printer, whole, damaged):
            continue
        path.write_bytes(damaged)
        assert wcrt("check", path, *FLAGS).status != 0, (harm.__name__, damaged)


def two_repeats(folder, worst_ns, compress=False):
    for name, worst in {"a": 400 * US, "b": worst_ns}.items():
        durations = [400 * US] * 20 + [worst] + [400 * US] * 39
        run = make_run(
            folder / name, durations, period_ns=10_000 * MS, probes="events", chunk_rows=16, compress=compress
        )
        add_window(run, [], "kernel")
    return folder


def harm_a_file(rng, run):
    victim = rng.choice(sorted(run.rglob("*")))
    harm = rng.choice(["remove", "rename", "empty", drop_lines, drop_the_worst, cut, wrap, re_encode])
    if harm == "rename":
        name = rng.choice(
            [victim.name.upper(), f"{victim.name}.bak", f"._{victim.name}", f"copy of {victim.name}"]
        )
        victim.rename(victim.with_name(name))
    elif victim.is_dir():
        shutil.rmtree(victim)
    elif harm == "remove":
        victim.unlink()
    else:
        victim.write_bytes(b"" if harm == "empty" else harm(rng, victim.read_bytes()))
    return victim, harm


@pytest.mark.parametrize("compress", [False, True])
def test_a_damaged_run_is_never_met(tmp_path, compress):
    assert wcrt("check", two_repeats(tmp_path / "good", 900 * US, compress), *FLAGS).status == 0
    whole = two_repeats(tmp_path / "bad", 4312 * US, compress)
    for seed in range(150):
        rng, folder = random.Random(seed), shutil.copytree(whole, tmp_path / str(seed))
        harms = [harm_a_file(rng, folder / "b") for _ in range(rng.choice([1, 1, 2, 3]))]
        assert wcrt("check", folder, *FLAGS).status != 0, harms


def test_a_repeat_that_lost_its_manifest_is_named(tmp_path):
    (two_repeats(tmp_path, 50 * MS) / "b/run.json").unlink()
    assert "b: is a run that has lost its run.json" in refusal("check", tmp_path, *FLAGS)


def test_a_macs_side_files_change_nothing(tmp_path):
    before = stats_of(two_repeats(tmp_path, 900 * US) / "a")
    for path in list(tmp_path.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7Mac OS X")
    assert wcrt("check", tmp_path, *FLAGS).status == 0
    assert stats_of(tmp_path / "a") == before


@pytest.mark.parametrize("lost", ["samples/cycles/000002.csv", "samples/cycles", "trace/000001.json"])
def test_what_is_missing_from_a_run_is_a_finding(tmp_path, lost):
    victim = two_repeats(tmp_path, 900 * US) / "a" / lost
    shutil.rmtree(victim) if victim.is_dir() else victim.unlink()
    assert kinds(stats_of(tmp_path / "a")) & {"damaged", "damaged-trace", "lost-samples"}


def test_a_damaged_function_trace_costs_only_the_function_timings(tmp_path):
    run = make_run(tmp_path, [US], probes="functions")
    declare_functions(run, ["f"])
    add_window(run, ["not an event\n"])
    figures = stats_of(run)
    assert figures["max_us"] == 1 and "damaged-trace" in kinds(figures)
