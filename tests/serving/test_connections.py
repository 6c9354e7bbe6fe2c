"""Idle and stalled callers, against the real server."""

import resource
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection

import httpx
import psutil
import pytest
import tomli_w

from tests.support.processes import VICINO, eventually, free_port
from vicino_core.home import Home
from vicino_serving.http.idle_connections import raise_open_files_limit

HEADERS = b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\n"
STALLS = {"body": HEADERS + b"Content-Length: 1000\r\n\r\n[", "headers": HEADERS, "nothing": b""}


@contextmanager
def serving(folder, redis_url, ulimit):
    """The port and the process of `vicino serve`, started after a shell's `ulimit`."""
    home, port = Home.create(folder / "home"), free_port()
    settings = {"port": port, "redis_url": redis_url, "redis_prefix": home.id}
    (home.path / "vicino.toml").write_text(tomli_w.dumps(settings))
    command = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh", *VICINO, "serve", "--home", home.path]
    with subprocess.Popen(command) as server:
        try:
            eventually(lambda: is_alive(port), 60)
            yield port, psutil.Process(server.pid)
        finally:
            server.terminate()


def is_alive(port, seconds=5):
    return httpx.get(f"http://127.0.0.1:{port}/healthz", timeout=seconds, trust_env=False).is_success


def stalled(port, sent):
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.sendall(sent)
    return connection


@pytest.fixture(scope="module")
def roomy(tmp_path_factory, redis_url):
    with serving(tmp_path_factory.mktemp("roomy"), redis_url, "-Sn 256") as server:
        yield server


@pytest.fixture(scope="module", autouse=True)
def idle(roomy):
    """A connection that has had one answer, and since when. It waits while the other tests run."""
    connection = HTTPConnection("127.0.0.1", roomy[0], timeout=30)
    connection.request("GET", "/healthz")
    connection.getresponse().read()
    yield connection, time.monotonic()
    connection.close()


def test_a_low_soft_limit_on_files_is_raised(roomy):
    for worker in roomy[1].children():
        soft, hard = worker.rlimit(resource.RLIMIT_NOFILE)
        assert soft == min(hard, 65_536)
    assert roomy[1].children()


def test_a_stalled_body_is_refused_and_its_connection_closed(roomy):
    with stalled(roomy[0], STALLS["body"]) as connection, connection.makefile("rb") as answer:
        assert answer.readline().startswith(b"HTTP/1.1 408")
        assert b"body: did not arrive in time" in answer.read()


def test_stalled_callers_do_not_shut_others_out_under_a_hard_limit(tmp_path, redis_url):
    raise_open_files_limit()
    with serving(tmp_path, redis_url, "-n 1024") as (port, _):
        for sent in STALLS.values():
            with ExitStack() as callers:
                for _ in range(1_200):
                    callers.enter_context(stalled(port, sent))
                assert is_alive(port)
                # A page is read from disk, so it needs a file besides its connection.
                eventually(lambda: httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).is_success, 5)


def test_an_idle_connection_outlasts_a_load_balancers_minute(idle):
    connection, since = idle
    time.sleep(max(since + 62 - time.monotonic(), 0))
    connection.request("GET", "/healthz")
    assert connection.getresponse().status == 200
