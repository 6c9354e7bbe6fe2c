"""Running the real `vicino` command."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.error import URLError

import httpx
import psutil
import redis

VICINO = [sys.executable, "-m", "vicino"]
# So that no scheduled build begins in the middle of a test.
RARELY = "0 0 1 1 *"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(check, seconds=30, pause=0.02):
    """The first truthy result of `check`. A refused connection counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError, redis.ConnectionError, ConnectionError, URLError):
            if result := check():
                return result
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(pause)


def run(*arguments, env=None, check=True):
    command = [*VICINO, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env={**os.environ, **(env or {})}
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def run_json(*arguments, env=None):
    return json.loads(run(*arguments, "--json", env=env).stdout)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Up:
    """`vicino up`, ready to answer on `http`."""

    def __init__(self, home_path, *arguments, command="up", env=None, port=None):
        self.port = port or free_port()
        self._log = home_path.parent / f"{home_path.name}-{time.time_ns()}.log"
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=30, trust_env=False)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*VICINO, command, *map(str, arguments), "--home", home_path, "--port", str(self.port)],
                stdout=log,
                stderr=log,
                env={**os.environ, "VICINO_SCHEDULE": RARELY, **(env or {})},
            )

    def __enter__(self):
        try:
            eventually(lambda: "Vicino is ready" in self.output or self.process.poll() is not None, 240)
            assert self.process.poll() is None, self.output
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        return self._log.read_text()

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, name):
        """The process of `redis`, or of the command `worker` or `serve`, or of the job `build` or `tidy`."""
        # Granian renames its processes where setproctitle is installed.
        titles = {"redis": "-server", "serve": "granian"}
        for child in filter(is_running, psutil.Process(self.process.pid).children()):
            with suppress(psutil.NoSuchProcess):
                if name in child.cmdline() or titles.get(name, name) in child.name():
                    return child
        return None

    def kill_everything(self):
        processes = [psutil.Process(self.process.pid), *self.descendants()]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        eventually(lambda: not any(map(is_running, processes)))

    def stop(self):
        self.http.close()
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)
