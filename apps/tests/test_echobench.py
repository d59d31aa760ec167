import contextlib
import random
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from io_apps import App

BACKENDS = ["epoll", "uring"]


@pytest.fixture
def echobench(bin_dir, tmp_path):
    return App(bin_dir / "echobench", tmp_path, "--timeout", "60s")


@pytest.fixture(params=BACKENDS)
def server(bin_dir, request):
    flags = ["--backend", request.param, "--policy", "other", "--listen", "127.0.0.1:0"]
    with subprocess.Popen([bin_dir / "netio-server", *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "127.0.0.1", int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.kill()


@contextlib.contextmanager
def mock_server(answer):
    """Serves one message of one connection. `answer` gets the socket and the message."""

    def serve():
        with listener.accept()[0] as peer:
            peer.sendall(peer.recv(1))  # the greeting, which is not timed
            answer(peer, peer.recv(64))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        thread.join(60)


def echoed(address, message):
    with socket.create_connection(address, timeout=60) as peer, ThreadPoolExecutor(1) as pool:
        pool.submit(peer.sendall, message)
        with peer.makefile("rb") as stream:
            return stream.read(len(message))


# 600 connections are more than the ring has buffers; 5M is more than a socket holds.
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("connections", "payload", "count"), [(1, 1, 50), (600, "2K", 1800), (2, "5M", 4)])
def test_every_round_trip_is_recorded(echobench, backend, connections, payload, count):
    run = echobench(
        "--backend", backend, "--connections", connections, "--payload", payload, "--round-trips", count
    )
    rows = run.succeeded().rows
    assert len(rows) == count
    assert {row["connection"] for row in rows} == set(range(connections))
    assert run.facts["network"].startswith("loopback")
    assert (
        float(run.facts["round_trips_per_s"]) >= count * 1e9 / (run.end["end_ns"] - run.end["start_ns"]) - 0.1
    )


def test_the_server_echoes_to_another_client(server):
    message = random.Random(1).randbytes(3_000_000)
    assert echoed(server, message) == message


def test_the_server_outlives_more_resets_than_it_has_buffers(server):
    for _ in range(300):
        with socket.create_connection(server, timeout=60) as peer:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            peer.sendall(b"x" * 1000)
    assert echoed(server, b"still there?") == b"still there?"


def test_a_client_that_does_not_read_holds_up_no_other(server):
    with socket.create_connection(server, timeout=0.2) as deaf:
        with pytest.raises(TimeoutError):
            deaf.sendall(bytes(100_000_000))
        assert echoed(server, b"hello") == b"hello"


def test_a_separate_server_is_measured(echobench, server):
    run = echobench("--server", f"{server[0]}:{server[1]}", "--duration", "20ms").succeeded()
    assert run.totals["rows"] >= 1
    assert "server_cpu_ns_per_round_trip" not in run.facts


@pytest.mark.parametrize(
    ("answer", "timeout_ms", "words"),
    [
        (lambda peer, message: peer.sendall(message[::-1]), 60_000, "other bytes"),
        (lambda peer, message: peer.sendall(message[:9]), 60_000, "hung up"),
        (lambda peer, _: peer.recv(1), 1000, "did not answer"),
    ],
)
def test_a_bad_server_gives_a_failed_round_trip(echobench, answer, timeout_ms, words):
    with mock_server(answer) as address:
        run = echobench("--server", address, "--connections", 1, "--timeout", f"{timeout_ms}ms")
    (row,) = run.failed(words).rows
    assert row["status"] == 1
    assert row["duration_ns"] >= timeout_ms * 1_000_000


def test_a_server_that_never_accepts_is_refused(echobench):
    with socket.create_server(("127.0.0.1", 0)) as idle:
        run = echobench("--server", f"127.0.0.1:{idle.getsockname()[1]}", "--timeout", "100ms")
    run.refused("echoes nothing")


def test_no_server_is_refused(echobench):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        echobench("--server", f"127.0.0.1:{unused.getsockname()[1]}").refused("start netio-server")
