"""Ends a process session. A group is not enough: each Airflow task moves to a process group of its own.

Run as a module, it ends the session that it is in.
"""

import os
from contextlib import suppress

import psutil


def kill_session(session_id: int) -> None:
    """Kill every other process of the session, including those that are forked meanwhile."""
    killed = {os.getpid()}
    while members := [pid for pid in psutil.pids() if pid not in killed and _session_of(pid) == session_id]:
        killed.update(members)
        for pid in members:
            with suppress(psutil.Error):
                psutil.Process(pid).kill()


def _session_of(pid: int) -> int | None:
    with suppress(OSError):
        # To `getsid`, 0 means this process.
        return os.getsid(pid) if pid else None
    return None


if __name__ == "__main__":
    kill_session(os.getsid(0))
