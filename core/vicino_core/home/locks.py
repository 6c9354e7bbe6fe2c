"""Every lock of a home, and the order in which to take them.

A lock is a file in locks/, held with `flock`, so a crash releases it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from vicino_core.errors import VicinoError


class Lock(StrEnum):
    """The locks that are waited for. Whoever holds one may wait only for those below it, so none deadlock.

    A value is the file's name, which other releases know it by.
    """

    TIDY = "tidy"  # one tidy at a time
    BUILDING = "building"  # shared by builds; a tidy takes it alone, to drop those that know an erased user
    IMPORT = "import"  # one import, undo or redo at a time
    EXPERIMENTS = "experiments"  # log/experiments.json
    RESTORE = "restore"  # one merge of the log into Redis at a time
    LOG_MAINTENANCE = "log-maintenance"  # the right to remove or rewrite log files
    LOG = "log"  # shared by readers; taken alone for the moment at which a file is swapped
    ARCHIVE = "archive"  # moving stream entries to the log, and the checkpoint
    LINK = "link"  # redis/link.json
    MODELS = "models"  # the versions, and the pointer to the live one
    CENSUS = "census"  # models/census.npz
    METRICS = "metrics"  # the file of a server's totals
    MIGRATION = "migration"  # one upgrade of the home or of Redis at a time
    RECIPE = "recipe"  # the kept settings
    HOME = "home"  # creating home.json and partitions.json


class InUse(StrEnum):
    """The locks that a process holds to show what it is using. Others only try them, so they need no order.

    `{}` stands for the `of` that `Home.lock` is given.
    """

    UP = "up"  # held alone by whoever runs the private Redis
    REDIS = "redis"  # held by that Redis itself; only the holder of UP waits for it
    AIRFLOW = "airflow"  # held alone by whoever runs the private Airflow
    RUNNING = "running-{}"  # shared by the processes of a role; a migration needs them gone
    ATTACHED = "attached"  # shared by the processes that write to Redis
    PINNED = "pinned-{}"  # shared by the servers whose experiment needs a model version


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a lock file. With `wait=False`, raises BlockingIOError if another holder has it."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with locked_descriptor(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), shared=shared, wait=wait):
        yield


def is_locked(path: Path) -> bool:
    """Whether a process holds this file's exclusive lock."""
    try:
        with locked_descriptor(os.open(path, os.O_RDONLY), shared=True, wait=False):
            return False
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True


@contextmanager
def locked_descriptor(descriptor: int, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold an open file's lock, and close the file at the end."""
    try:
        take_lock(descriptor, shared=shared, wait=wait)
        yield
    finally:
        os.close(descriptor)


def take_lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
    """Lock an open file until it is closed."""
    try:
        import fcntl  # here, so that the library loads on Windows
    except ImportError:
        raise VicinoError("A home needs Linux or macOS. On Windows, use WSL.") from None
    fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
