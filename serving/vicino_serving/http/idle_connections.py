"""Keeps room for new connections under the process's limit on open files."""

import logging
import os
import resource
import socket
import struct
import sys
import threading
import time
from contextlib import suppress

_MOST_FILES = 65_536
_CROWDED, _ROOMY = 0.85, 0.7  # shares of the limit: where closing begins, and where it ends
_WATCH_SECONDS, _LEAST_SILENCE_MILLISECONDS = 0.1, 500
_FILES_SEEN_PER_SECOND = 10_000  # so that looking at them all takes a small share of a core
# `tcpi_last_data_recv` in Linux's `struct tcp_info`: the milliseconds since the peer last sent data.
_SILENCE = struct.Struct("52xI")

logger = logging.getLogger("vicino.api")


def raise_open_files_limit() -> None:
    """Each connection is a file, and the usual soft limit is only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def keep_room(family: socket.AddressFamily, port: int) -> None:
    """From now on, close the longest-silent connections to `port` whenever files run short.

    Granian accepts without limit and closes only by timeout, so idle and stalled callers would
    otherwise shut out new ones, and leave no file for Redis or a new model.
    """
    if sys.platform == "linux":
        threading.Thread(target=_Connections(family, port).watch, name="connections", daemon=True).start()


class _Connections:
    """The callers' connections, which Granian owns, by their file numbers."""

    def __init__(self, family: socket.AddressFamily, port: int) -> None:
        self._port, self._limit = port, resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        # Opened now, as there may be no free number when they are needed.
        self._copy, self._nothing = socket.socket(family), socket.socket()

    def watch(self) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            # A new file gets the lowest free number, so this one is in use before any above it is given out.
            if _target(int(_CROWDED * self._limit)):
                if closed := self._close_silent():
                    logger.warning("Closed %d silent connections: `ulimit -n` is %d.", closed, self._limit)
                time.sleep(self._limit / _FILES_SEEN_PER_SECOND)

    def _close_silent(self) -> int:
        files = {number: target for number in range(self._limit) if (target := _target(number))}
        if len(files) <= _CROWDED * self._limit:
            return 0
        sockets = [number for number, target in files.items() if target.startswith("socket:")]
        longest = sorted(sockets, key=self._silence, reverse=True)[: len(files) - int(_ROOMY * self._limit)]
        return sum(self._silence(number, close=True) > 0 for number in longest)

    def _silence(self, number: int, close: bool = False) -> int:
        """For how many milliseconds a caller has sent nothing. 0 for a busy one, and for any other socket.

        Granian may close a number and use it again at any moment, so a copy is checked and closed.
        """
        try:
            os.dup2(number, self._copy.fileno(), inheritable=False)
            # The listening socket has no peer, and raises.
            if self._copy.getsockname()[1:2] != (self._port,) or not self._copy.getpeername():
                return 0
            (silence,) = _SILENCE.unpack(
                self._copy.getsockopt(socket.SOL_TCP, socket.TCP_INFO, _SILENCE.size)
            )
            if silence < _LEAST_SILENCE_MILLISECONDS:
                return 0
            if close:
                self._copy.shutdown(socket.SHUT_RDWR)
            return int(silence)
        except OSError:
            return 0
        finally:
            os.dup2(self._nothing.fileno(), self._copy.fileno(), inheritable=False)


def _target(number: int) -> str | None:
    """What a file number stands for, if it is in use."""
    with suppress(OSError):
        return os.readlink(f"/proc/self/fd/{number}")
    return None
