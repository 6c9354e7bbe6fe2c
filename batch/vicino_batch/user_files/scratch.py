"""Scratch space for what is unpacked or fetched: how much of it may be used, and that none is left behind."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vicino_core.errors import VicinoError
from vicino_core.home.locks import locked

# Real exports unpack to 3 to 30 times their size. A file of one repeated byte reaches 1,000 with gzip.
UNPACKED_RATIO, UNPACKED_GRACE_BYTES = 200, 2**28
SCRATCH_BYTES = 2**39
FREE_BYTES = 2**30
_PREFIX, _IN_USE = "vicino-", "in-use"


class Allowance:
    """What the sources of one command may still unpack to, and write to scratch space."""

    def __init__(self) -> None:
        self._unpackable, self._writable = UNPACKED_GRACE_BYTES, SCRATCH_BYTES
        self._kept_free: int | None = None

    def add_packed(self, size: int) -> None:
        self._unpackable += UNPACKED_RATIO * size

    def unpack(self, name: str, size: int) -> None:
        """Count `size` more unpacked bytes, and refuse past the limit."""
        self._unpackable -= size
        if self._unpackable < 0:
            raise VicinoError(
                f"{name} unpacks to over {UNPACKED_RATIO} times its size, which data rarely does. "
                "If you trust it, unpack it yourself, or save it as CSV."
            )

    def write(self, name: str, size: int, folder: Path) -> None:
        """Count `size` more written bytes, or refuse. The log and Redis may share the disk, and need room."""
        self._writable -= size
        if self._writable < 0:
            raise VicinoError(
                f"{name} needs over {SCRATCH_BYTES // 2**30} GiB of scratch space. Give it as plain files."
            )
        free = shutil.disk_usage(folder).free
        if self._kept_free is None:
            self._kept_free = min(FREE_BYTES, free // 2)
        if free - size < self._kept_free:
            raise VicinoError(f"There is too little free disk at {folder.parent} to read {name}.")


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A folder in the system's temporary one. It also removes those that killed processes left there."""
    if not hasattr(os, "getuid"):  # Windows, which has no such locks
        with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder:
            yield Path(folder)
        return
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_IN_USE}"):
        with suppress(OSError):
            # A lock file is empty until its owner holds it.
            if lock.stat().st_uid == os.getuid() and lock.stat().st_size:
                with locked(lock, wait=False):
                    shutil.rmtree(lock.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder:
        lock = Path(folder, _IN_USE)
        with locked(lock):
            lock.write_text(f"{os.getpid()}\n")
            yield Path(folder)
