import json
import os
import resource
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from wcrt.readers import read

MS = 1_000_000
PAYLOAD = 100
NORMAL = ("--policy", "other")


class Server:
    """Echoes each request. `behave(n)` can make it hang up, stay silent or greet first."""

    def __init__(self, behave=lambda _: "answer"):
        self.sent, self.requests, self._behave = [], 0, behave
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, connection):
        with connection, suppress(OSError):
            if self._behave(0) == "greet":
                connection.sendall(b"hello" * PAYLOAD)
            while request := connection.recv(PAYLOAD, socket.MSG_WAITALL):
                self.requests += 1
                match self._behave(self.requests):
                    case "hang up":
                        return
                    case "die":
                        self._listener.shutdown(socket.SHUT_RDWR)
                        return
                    case "answer":
                        self.sent.append(request)
                        connection.sendall(self.sent[-1])

    @property
    def flags(self):
        return "--server", self.address, "--payload", PAYLOAD


def decrypt(file, run):
    cipher = AESGCM(bytes.fromhex(read(run).manifest.facts["key"]))
    records = [[bytes.fromhex(word) for word in line.split()[1:]] for line in file.read_text().splitlines()]
    assert len({nonce for nonce, _, _ in records}) == len(records)
    return [cipher.decrypt(nonce, sealed + tag, None) for nonce, sealed, tag in records]


def stats(run):
    return json.loads(subprocess.check_output(["wcrt", "stats", "--json", run]))[0]


def start(bin_dir, tmp_path, *flags):
    """Returns once the run is under way."""
    command = [bin_dir / "netio", *NORMAL, "--out", "run", *map(str, flags)]
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # nohup leaves it ignored
    )
    chunk = tmp_path / "run/samples/cycles/000001.csv"
    while not (chunk.exists() and chunk.stat().st_size):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("durable", [(), ("--durable",)])
@pytest.mark.parametrize("write", ["inline", "open", "buffered"])
@pytest.mark.parametrize("io", ["sync", "uring"])
def test_the_file_decrypts_to_what_the_server_sent(run_app, tmp_path, io, write, durable):
    server = Server()
    flags = (
        "--io",
        io,
        "--write",
        write,
        *durable,
        "--queue",
        2,
        "--file",
        "f",
        "--out",
        "run",
        "--timeout",
        "30s",
    )
    done = run_app("netio", *NORMAL, *server.flags, "--cycles", 57, "--period", "200us", *flags)
    assert done.returncode == 0, done.stderr
    assert len(server.sent) == 57
    assert decrypt(tmp_path / "f", tmp_path / "run") == server.sent
    table = read(tmp_path / "run").tables["writes"]
    writes = table.rows("records", "submitted_ns", "completed_ns", "duration_ns")
    assert writes["records"].sum() == 57
    assert (
        (writes["submitted_ns"] <= writes["completed_ns"]) & (writes["completed_ns"] <= writes["duration_ns"])
    ).all()
    assert ("durable_ns" in table.column_names) == bool(durable)
    assert table.waited == (io == "sync" and write != "buffered")


@pytest.mark.parametrize("io", ["sync", "uring"])
def test_another_file_is_appended_to_when_asked(run_app, tmp_path, io):
    (tmp_path / "f").write_text("mine\n")
    run_app(
        "netio",
        *NORMAL,
        "--cycles",
        3,
        "--period",
        "1ms",
        "--io",
        io,
        "--file",
        "f",
        "--overwrite",
        check=True,
    )
    lines = (tmp_path / "f").read_text().splitlines()
    assert [line.split()[0] for line in lines] == ["mine", "0", "1", "2"]


@pytest.mark.parametrize("overrun", ["catch-up", "skip"])
def test_a_stop_of_300_ms_shows_in_the_worst_case_and_the_99th_percentile(bin_dir, tmp_path, overrun):
    process = start(
        bin_dir, tmp_path, "--duration", "10s", "--period", "1ms", "--overrun", overrun, "--file", "/dev/null"
    )
    began = time.monotonic_ns()
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    time.sleep(0.3)
    process.send_signal(signal.SIGCONT)
    stopped_us = (time.monotonic_ns() - began) / 1000
    assert process.wait() == 0
    figures = stats(tmp_path / "run")
    assert figures["samples"] == 10_000
    # The machine may add a stall of its own, so the upper limit is loose.
    assert 298_000 <= figures["max_us"] <= 2 * stopped_us
    assert figures["p99_us"] >= 195_000
    starts = read(tmp_path / "run").jobs.rows("start_ns")["start_ns"]
    assert set(np.diff(starts)) == {MS}


@pytest.mark.parametrize("fault", ["hang up", "silence"])
def test_a_failing_server_gives_counted_misses_and_a_reconnect(run_app, tmp_path, fault):
    server = Server(lambda request: fault if request == 5 else "answer")
    done = run_app(
        "netio",
        *NORMAL,
        *server.flags,
        "--cycles",
        100,
        "--period",
        "10ms",
        "--timeout",
        "300ms",
        "--file",
        "f",
        "--out",
        "run",
    )
    assert done.returncode == 0
    run = read(tmp_path / "run")
    rows = run.jobs.rows("status", "duration_ns")
    failed = rows.filter(rows["status"] == 1)
    assert rows["status"][4] == 1
    assert run.ending.tables["cycles"].failed == len(failed) == 100 - len(server.sent)
    assert failed["duration_ns"].min() >= 10 * MS
    assert run.ending.facts["reconnects"] == "1"
    assert decrypt(tmp_path / "f", tmp_path / "run") == server.sent


@pytest.mark.parametrize("fault", ["die", "silence"])
def test_a_server_that_stays_away_does_not_hang_the_run(run_app, tmp_path, fault):
    server = Server(lambda _: fault)
    done = run_app(
        "netio",
        *NORMAL,
        *server.flags,
        "--cycles",
        2000,
        "--period",
        "200us",
        "--timeout",
        "200ms",
        "--out",
        "run",
    )
    assert "2000 cycles failed" in done.stdout
    assert read(tmp_path / "run").ending.tables["cycles"].misses == 2000


def test_what_was_granted_is_recorded(needs_rt, run_app, tmp_path):
    run_app(
        "netio",
        "--cycles",
        5,
        "--period",
        "1ms",
        "--priority",
        70,
        "--cpu",
        0,
        "--io",
        "uring",
        "--writer-priority",
        7,
        "--out",
        "run",
        check=True,
    )
    manifest = read(tmp_path / "run").manifest
    granted = {thread.role: (thread.policy, thread.priority) for thread in manifest.threads}
    assert granted["task"] == ("fifo", 70)
    assert granted["server"] == ("fifo", 69)
    assert granted["io-worker"] == ("fifo", 7)
    assert granted["recorder"] == ("other", 0)
    assert manifest.memory_locked
    assert manifest.facts["network"] == "loopback: no network hardware"


def test_a_separate_server_tells_its_placement(bin_dir, run_app, tmp_path):
    command = [bin_dir / "netio-server", "--listen", "127.0.0.1:0", *NORMAL, "--cpu", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().split()[-1]
        done = run_app(
            "netio",
            *NORMAL,
            "--server",
            address,
            "--cycles",
            3,
            "--period",
            "1ms",
            "--payload",
            "64K",
            "--out",
            "run",
        )
        server.terminate()
    assert done.returncode == 0
    (thread,) = read(tmp_path / "run").threads("server")
    assert (thread.tid, thread.policy, thread.cpus) == (0, "other", "0")


def test_a_refused_priority_stops_the_run(bin_dir, tmp_path):
    def forbid():
        resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))

    without = ["setpriv", "--bounding-set", "-sys_nice"] if os.geteuid() == 0 else []
    done = subprocess.run(
        [*without, bin_dir / "netio"], cwd=tmp_path, preexec_fn=forbid, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "cannot get SCHED_FIFO 80" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        ("--period 100", "with its unit"),
        ("--cycles 0", "from 1"),
        ("--io fast", "sync|uring"),
        ("--cycle 5", "--help"),
        ("--cycles", "needs a value"),
        ("--cycles 5 --duration 1s", "give one"),
        ("--cpu 900", "choose from those"),
        ("--server nowhere", "HOST:PORT"),
        ("--file missing/f", "create its folder"),
        ("--spool missing", "a folder that exists"),
        ("--spool memory --duration 100d --period 1ms", "--spool summary"),
    ],
)
def test_bad_input_gives_one_line_and_no_run(run_app, tmp_path, flags, cure):
    done = run_app("netio", *NORMAL, "--out", "run", *flags.split())
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert cure in line
    assert not (tmp_path / "run").exists()


def test_a_run_never_overwrites_another(run_app, tmp_path):
    flags = (*NORMAL, "--cycles", 2, "--period", "1ms", "--out", "run")
    run_app("netio", *flags, check=True)
    before = (tmp_path / "run/run.json").read_bytes()
    assert "already holds a run" in run_app("netio", *flags).stderr
    assert (tmp_path / "run/run.json").read_bytes() == before


@pytest.mark.parametrize("write", ["inline", "open", "buffered"])
@pytest.mark.parametrize("io", ["sync", "uring"])
def test_a_write_that_fails_midway_cuts_the_run_short(run_app, tmp_path, io, write):
    (tmp_path / "f").write_bytes(bytes(995_000))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    flags = ("--cycles", 2000, "--period", "1ms", "--io", io, "--write", write, "--file", "f", "--out", "run")
    done = run_app("netio", *NORMAL, *flags, "--overwrite", preexec_fn=limit)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "cannot write f: File too large" in line
    run = read(tmp_path / "run")
    assert run.cut_short
    assert 20 < run.jobs.distribution.samples < 2000


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_keeps_what_was_measured(bin_dir, tmp_path, ending):
    process = start(bin_dir, tmp_path, "--period", "1ms", "--write", "buffered")
    process.send_signal(ending)
    _, errors = process.communicate()
    assert len(errors.splitlines()) == (ending != signal.SIGKILL)
    run = read(tmp_path / "run")
    assert run.cut_short
    assert run.jobs.distribution.samples > 0


def test_a_reply_that_does_not_answer_its_request_ends_the_run(run_app, tmp_path):
    server = Server(lambda request: "answer" if request else "greet")
    done = run_app("netio", *NORMAL, *server.flags, "--cycles", 50, "--period", "1ms", "--out", "run")
    assert done.returncode == 2 and "must be an echo server" in done.stderr
    assert read(tmp_path / "run").jobs.rows("status")["status"].to_list() == [1]


@pytest.mark.parametrize(
    ("app", "length"), [("netio", "--cycles=2"), ("pi", "--runs=2"), ("alloc", "--runs=2")]
)
def test_a_workload_extends_only_its_own_file(run_app, tmp_path, app, length):
    (tmp_path / "thesis").write_text("1 Introduction\n")
    refused = run_app(app, *NORMAL, length, "--file", "thesis")
    assert refused.returncode == 2 and "--overwrite" in refused.stderr
    assert (tmp_path / "thesis").read_text() == "1 Introduction\n"
    for _ in range(2):
        run_app(app, *NORMAL, length, "--file", "f", check=True)
    assert len((tmp_path / "f").read_text().splitlines()) == 4
