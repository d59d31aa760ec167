"""watch.sh on the emulated board, with no uprobes: against programs' own figures, and what it costs."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from board_side import TOP, Guest, emulated_board

# isort: split
import paced
import programs
from measuring import Scorecard

from wcrt.model.units import US
from wcrt.targets import emulator, payload

KINDS = [*paced.TIMERS, "deadline", *paced.EVENTS, "can"]
LOAD = ["--load=mixed", "--load-duty=15"]
RELEASED = "66d7f85"
LIBRARIES = "usr/lib/aarch64-linux-gnu"

# The CPU time and the peak memory of the watcher and the flight recorder, after 2 s and after 6 s.
TEN_THREADS = """
TOGETHER=1 PERIOD_US=1000 probes/watch.sh --spool summary --name ten -- "$1" 7000 10 $2 >/dev/null 2>&1 &
until [ -s /data/runs/ten/run.json ]; do sleep 0.1; done
for length in 2 4; do
    sleep $length
    for pid in $(pidof wcrt-watch wcrt-trace); do cat /proc/$pid/task/*/schedstat /proc/$pid/status; done |
        awk '/^[0-9]/ { ns += $1 } /^VmHWM/ { kb += $2 } END { getline < "/proc/uptime"; print $1, ns, kb }'
done
wait
"""


def subject(guest: Guest, folder: Path, *flags: str) -> str:
    return guest.push(programs.build("aarch64-linux-gnu-gcc", "paced.c", folder / "paced", *flags))


def judge_waits(card: Scorecard, guest: Guest, folder: Path, title: str, slack_us: int, *flags: str) -> None:
    run = guest.measure("watch", [*flags, "--", subject(guest, folder, "-s"), 105, 7000, *KINDS], folder)
    tasks, own = paced.tasks_of(run), paced.own_jobs((run / "log.txt").read_text())
    found = {kind: paced.agreement(tasks[kind], own[kind], slack_us) for kind in KINDS if kind != "deadline"}
    off = {kind: float(np.mean(abs(one.errors_us) > slack_us)) for kind, one in found.items()}
    off["deadline"] = paced.off_the_kernels_period(tasks["deadline"], own["deadline"], slack_us)
    errors_us = abs(np.concatenate([one.errors_us for one in found.values()]))
    print(
        f"{title}: errors of {np.median(errors_us):.1f} µs in the median, "
        f"{np.percentile(errors_us, 99):.1f} at p99"
    )
    worst = max(off, key=lambda kind: off[kind])
    card.at_least(
        f"  Jobs within {slack_us} µs, of the worst kind ({worst})", 100 - 100 * off[worst], 99, "%"
    )
    wrong = [
        kind
        for kind, one in found.items()
        if one.worst_us < one.own_worst_us - slack_us or one.floor_us > 1.05 * one.own_worst_us
    ]
    card.at_most(f"  Worst cases below the truth, or proved 5% above it {wrong or ''}", len(wrong), 0)
    ratio = max(one.worst_us / one.own_worst_us for one in found.values())
    print(f"  The highest bound is {ratio:.3f} of the truth")


def debians(guest: Guest) -> None:
    """Unpacks rt-app and jackd, with their libraries, over the guest's root."""
    folder = payload.cache("rt-app jackd2", name="peers")
    with payload.sealed(folder) as is_whole:
        if not is_whole:
            unpack = ["mmdebstrap", "--quiet", "--variant=extract", "--arch=arm64", "--include=rt-app,jackd2"]
            folder.mkdir()
            subprocess.run([*unpack, "trixie", folder / "sysroot"], check=True)
            names = (
                "{libjack,libjson-c,libnuma,libdb-,libopus,libsamplerate,libdbus,libexpat,libsystemd,libcap}*"
            )
            pack = f"tar cf ../peers.tar usr/bin/{{rt-app,jackd}} {LIBRARIES}/{{jack/jack_dummy.so,{names}}}"
            subprocess.run(["bash", "-O", "nullglob", "-c", pack], cwd=folder / "sysroot", check=True)
        guest.run("tar", "xf", guest.push(folder / "peers.tar"), "-C", "/")


def judge_cyclictest(card: Scorecard, guest: Guest, folder: Path) -> None:
    run = guest.measure("watch", [*LOAD, "--", "cyclictest", "-m", "-p80", "-i1000", "-l1000", "-q"], folder)
    (task,) = [one for one in paced.tasks_of(run).values() if one.jobs.period_ns == 1000 * US]
    wakes_us = task.jobs.rows("wake_ns")["wake_ns"].to_numpy() / US
    mean_us, max_us = map(int, re.findall(r"Avg: *(\d+) Max: *(\d+)", (run / "log.txt").read_text())[-1])
    print(
        f"cyclictest: mean {mean_us} and worst {max_us} µs; "
        f"watched, {wakes_us.mean():.1f} and {wakes_us.max():.1f}"
    )
    card.at_most(
        "  They differ by", max(abs(wakes_us.mean() - mean_us), abs(wakes_us.max() - max_us)), 25, " µs"
    )


def judge_rt_app(card: Scorecard, guest: Guest, folder: Path, hog: str) -> None:
    periods_us = {"fast": 2000, "slow": 5000}
    settings = {
        "global": {"calibration": 1000, "logdir": "/tmp", "log_size": 2, "lock_pages": True},
        "tasks": {
            name: {
                "policy": "SCHED_FIFO",
                "priority": 70 - at,
                "loop": 1,
                "phases": {
                    "all": {
                        "loop": 800_000 // us,
                        "runtime": 200,
                        "timer": {"ref": name, "period": us, "mode": "absolute"},
                    }
                },
            }
            for at, (name, us) in enumerate(periods_us.items())
        },
    }
    (folder / "two.json").write_text(json.dumps(settings))
    both = f"(sleep 0.3; {hog}) & rt-app {guest.push(folder / 'two.json')}"
    tasks = paced.tasks_of(guest.measure("watch", ["--", "sh", "-c", both], folder))
    for name, period_us in periods_us.items():
        (task,) = [one for title, one in tasks.items() if title.startswith(name)]
        lines = guest.run("sh", "-c", f"cat /tmp/rt-app-{name}*.log").splitlines()
        slacks_us = np.array([int(line.split()[7]) for line in lines if not line.startswith("#")])
        own_us = period_us - slacks_us[np.argmax(slacks_us > 0) + 1 :]  # from its first sleep on
        rows = task.jobs.rows()
        numbers = (rows["start_ns"].to_numpy() - rows["start_ns"][0]) // (period_us * US)
        errors_us = rows["duration_ns"].to_numpy() / US - np.maximum.reduceat(own_us, numbers)
        is_exact = (rows["floor_ns"] == rows["duration_ns"]).to_numpy()
        worst_us = rows["duration_ns"].max() / US
        print(f"rt-app, {name}: its worst is {own_us.max()} µs; watched, at most {worst_us:.0f}")
        card.at_most("  The periods differ by", abs(task.jobs.period_ns / US - period_us), 0, " µs")
        card.at_most("  Exact jobs differ by up to", abs(errors_us[is_exact]).max(), 25, " µs")
        card.at_least(
            "  Its skipped sleeps give bounds that are higher by", errors_us[~is_exact].min(), 0, " µs"
        )


def judge_jackd(card: Scorecard, guest: Guest, folder: Path, hog: str) -> None:
    jackd = "JACK_NO_AUDIO_RESERVATION=1 exec jackd -R -d dummy -r 48000 -p 128"
    run = guest.measure(
        "watch", ["--duration=2.5s", "--", "sh", "-c", f"(sleep 1.5; {hog}; {hog}) & {jackd}"], folder
    )
    jackds = [
        one for name, one in paced.tasks_of(run).items() if name.startswith("jackd") and one.jobs.period_ns
    ]
    task = min(jackds, key=lambda one: one.jobs.period_ns)
    xruns = (run / "log.txt").read_text().count("XRun =")
    long_jobs = task.jobs.rows().filter(pl.col("floor_ns") > task.jobs.period_ns).height
    print(
        f"jackd: a period of 2666.7 µs and {xruns} xruns; "
        f"watched, {task.jobs.period_ns / US:.1f} and {long_jobs} misses"
    )
    card.at_most("  The periods differ by", abs(task.jobs.period_ns / US - 2666.7), 2, " µs")
    card.at_least("  Xruns", xruns, 2)
    card.at_most("  Misses differ from them by", abs(long_jobs - xruns), 0)


def install_released(guest: Guest, folder: Path) -> str:
    folder.mkdir()
    subprocess.run(f"git archive {RELEASED} apps probes | tar x -C {folder}", shell=True, cwd=TOP, check=True)
    compiler = f"CC=sh {TOP}/board/emulator/cc.sh {emulator.sysroot(print)}"
    make = ["make", "-s", "-j2", "-C", folder / "apps", "install", f"DESTDIR={folder}", "PREFIX=/old"]
    subprocess.run([*make, compiler, "AR=aarch64-linux-gnu-ar"], check=True)
    subprocess.run(["tar", "cf", "old.tar", "old/bin", "old/probes"], cwd=folder, check=True)
    guest.run("tar", "xf", guest.push(folder / "old.tar"), "-C", "/")
    return "/old/probes/attach.sh"


def judge_cost(card: Scorecard, guest: Guest, folder: Path) -> None:
    kinds = ["absolute", "timerfd", "condition"]
    program = [subject(guest, folder, "-g"), "300", "100", *kinds]

    def medians_us(*script: str) -> np.ndarray:
        """At a period of 2 ms, every other job may meet the tick."""
        own = paced.own_jobs(guest.run("env", "PERIOD_US=2170", *script, *program))
        return np.array([(own[kind]["end"] - own[kind]["release"]).median() / US for kind in kinds])

    bare = medians_us()
    attached = (
        medians_us(
            "env",
            "WCRT_STATE=/dev/shm/old",
            install_released(guest, folder / "old"),
            "--function",
            "work",
            "--",
        )
        - bare
    )
    watched = medians_us("probes/watch.sh", "--") - bare
    for kind, ours, theirs in zip(kinds, watched, attached, strict=True):
        card.at_most(f"{kind}: watching adds {ours:.1f} µs, attach.sh {theirs:.1f}", ours / theirs, 0.7, "×")


def judge_ten_threads(card: Scorecard, guest: Guest, folder: Path) -> None:
    said = guest.run("sh", "-c", TEN_THREADS, "sh", subject(guest, folder, "-s"), "absolute " * 10)
    early_s, early_ns, early_kb, late_s, late_ns, late_kb = map(float, said.split())
    guest.board.fetch("watch", "ten", folder / "ten")
    task = paced.tasks_of(folder / "ten")["absolute"]
    card.at_most(
        "Ten threads at 1 kHz take, of a core", (late_ns - early_ns) / (late_s - early_s) / 1e7, 10, "%"
    )
    card.at_most(f"  Memory, {late_kb:.0f} KB, against that after 2 s", late_kb / early_kb, 1.1, "×")
    card.at_least(
        "  Jobs found, of 69,990 that came back to their wait", task.jobs.distribution.samples, 69_990
    )


def prepared(guest: Guest) -> Guest:
    guest.hide_probes()
    guest.run("sh", "-c", "ip link add dev vcan0 type vcan && ip link set vcan0 up")
    return guest


def on_rt(card: Scorecard, folder: Path) -> None:
    with emulated_board() as guest:
        judge_cost(card, guest, folder)  # first, as attach.sh needs uprobes
        judge_waits(card, prepared(guest), folder, "PREEMPT_RT, loaded", 25, *LOAD)
        debians(guest)
        hog = f"{subject(guest, folder, '-s')} 27 12000 absolute >/dev/null"
        judge_cyclictest(card, guest, folder)
        judge_rt_app(card, guest, folder, hog)
        judge_jackd(card, guest, folder, hog)
        judge_ten_threads(card, guest, folder)


def on_others(card: Scorecard, folder: Path) -> None:
    with emulated_board(1, "stock") as guest:
        judge_waits(card, prepared(guest), folder, "Stock, loaded", 25, *LOAD)
    (four := folder / "four").mkdir()
    with emulated_board(4) as guest:
        judge_waits(card, prepared(guest), four, "PREEMPT_RT, four cores", 75)


def main(work: Path) -> int:
    card = Scorecard()
    for part in (on_rt, on_others):
        (folder := work / part.__name__).mkdir()
        part(card, folder)
    return card.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wcrt-bench.") as name:
        sys.exit(main(Path(name)))
