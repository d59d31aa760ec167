"""Kernel traces for tests and benchmarks, in the words of perf script. Times are in microseconds."""

import gzip
from typing import NamedTuple

from run_builder import BOOT_NS, MS, TASK_TID, US, cycle_rows, event_line, make_run, write_chunks, write_json


class Thread(NamedTuple):
    name: str
    tid: int
    prio: int = 120


TASK = Thread("netio_thread", TASK_TID, 19)
IDLE = Thread("swapper/3", 0)

EVENTS = ["sched:sched_switch", "sched:sched_waking", "irq:irq_handler_entry", "page-faults"]
SLEEP = ("__schedule", "schedule", "do_nanosleep", "hrtimer_nanosleep")
FUTEX = ("__schedule", "schedule", "futex_wait_queue", "do_futex")
DISK = ("__schedule", "io_schedule", "folio_wait_bit_common", "folio_wait_writeback", "ext4_sync_file")
SOCKET = ("__schedule", "schedule_timeout", "sk_wait_data", "tcp_recvmsg")

PERIOD_US, WAKE_US, TYPICAL_US = 20_000, 25, 100
CYCLES, STRUCK = 12, 5


class Trace:
    """Times count from the release of the current cycle."""

    def __init__(self):
        self.lines, self.release_us, self.running = [], 0, {}

    def event(self, us, event, text="", cpu=3, stack=()):
        thread = self.running.get(cpu, IDLE)
        line = event_line(
            BOOT_NS + round((self.release_us + us) * US), event, text, thread.name, thread.tid, cpu
        )
        frames = "".join(f"\tffff800080001234 {frame}\n" for frame in stack)
        self.lines.append(f"{line}{frames}\n" if stack else line)

    def switch(self, us, to, state="R+", stack=(), cpu=3):
        old = self.running.get(cpu, IDLE)
        text = (
            f"prev_comm={old.name} prev_pid={old.tid} prev_prio={old.prio} prev_state={state} ==> "
            f"next_comm={to.name} next_pid={to.tid} next_prio={to.prio}"
        )
        self.event(us, "sched:sched_switch", text, cpu, stack)
        self.running[cpu] = to

    def wake(self, us, thread, cpu=3):
        text = f"comm={thread.name} pid={thread.tid} prio={thread.prio} target_cpu=003"
        self.event(us, "sched:sched_waking", text, cpu)

    def interrupt(self, us, until_us, name, wakes=None, cpu=3):
        self.event(us, "irq:irq_handler_entry", f"irq=11 name={name}", cpu)
        if wakes:
            self.wake((us + until_us) / 2, wakes, cpu)
        self.event(until_us, "irq:irq_handler_exit", "irq=11 ret=handled", cpu)

    def release(self):
        self.interrupt(5, 15, "arch_timer", wakes=TASK)
        self.switch(20, TASK)

    def sleep(self, us):
        self.switch(us + 1, IDLE, "S", SLEEP)

    def ordinary_cycle(self):
        self.release()
        self.sleep(TYPICAL_US)

    def save(self, run, covered_us=None, scope="system", lost=0):
        covered = [
            [BOOT_NS + us * US for us in pair] for pair in covered_us or [(-1000, self.release_us + 10**6)]
        ]
        record = {"kind": "kernel", "scope": scope, "events": EVENTS, "covered_ns": covered, "lost": lost}
        write_json(run / "trace/000001.json", record)
        (run / "trace/000001.txt.gz").write_bytes(gzip.compress("".join(self.lines).encode(), 1))


def traced_run(path, stall, responses_us, *, run_options=None, **window):
    """Ordinary cycles, but for those from STRUCK on: `stall(trace)` plays them, and they take that long."""
    late = range(STRUCK, STRUCK + len(responses_us))
    durations = [(responses_us[at - STRUCK] if at in late else TYPICAL_US) * US for at in range(CYCLES)]
    make_run(path, durations, period_ns=20 * MS, probes="events", **run_options or {})
    rows = cycle_rows(durations, 20 * MS)
    write_chunks(path / "samples/cycles", rows.with_columns(wake_ns=WAKE_US * US), chunk_rows=STRUCK + 1)
    trace = Trace()
    for at in range(CYCLES):
        trace.release_us = at * PERIOD_US
        if at == STRUCK:
            stall(trace)
        elif at not in late:
            trace.ordinary_cycle()
    trace.save(path, **window)
    return path
