"""Writes that are whole or absent after a crash."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vicino_core.errors import VicinoError
from vicino_core.home.locks import locked_descriptor, take_lock

STAGING_PREFIX = ".staging-"
# The lock of a scratch folder. It is a file, since on NFS a folder's lock holds on one host only.
_IN_USE = ".in-use"


def _sync_one(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_into_place(source: Path, target: Path, *, private: bool = True) -> None:
    """Flush a file, or a folder and all in it, and rename it. Only its owner may read a `private` one."""
    for entry in [*source.rglob("*"), source]:
        if private:
            entry.chmod(0o700 if entry.is_dir() else 0o600)
        _sync_one(entry)
    # A writer may have made a swept folder again, without what it had written so far.
    for folder in source.parents:
        if folder.name.startswith(STAGING_PREFIX) and not (folder / _IN_USE).exists():
            raise VicinoError(f"The draft of {target} was removed while it was written. Try again.")
    os.replace(source, target)
    _sync_one(target.parent)


@contextmanager
def staging_folder(parent: Path, *, private: bool = True) -> Iterator[Path]:
    """A hidden scratch folder, removed at the end. It is locked, so a sweep can tell when it is abandoned."""
    parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    folder, descriptor = _new_staging_folder(parent)
    try:
        yield folder
    finally:
        # NFS cannot remove the folder of an open file.
        os.close(descriptor)
        shutil.rmtree(folder, ignore_errors=True)


def _new_staging_folder(parent: Path) -> tuple[Path, int]:
    """A new scratch folder and its held lock. If a sweep takes it before it is locked, another is made."""
    while True:
        folder = _staging_name(parent)
        folder.mkdir(0o700)
        with suppress(FileNotFoundError):
            descriptor = os.open(folder / _IN_USE, os.O_RDWR | os.O_CREAT, 0o600)
            take_lock(descriptor)
            if (folder / _IN_USE).exists():
                return folder, descriptor
            os.close(descriptor)


def _staging_name(parent: Path) -> Path:
    return parent / f"{STAGING_PREFIX}{uuid.uuid4().hex}"


def sweep_staging(parent: Path) -> None:
    """Remove the scratch folders that killed processes left in `parent`."""
    for folder in list(parent.glob(f"{STAGING_PREFIX}*")):
        with suppress(BlockingIOError, FileNotFoundError):
            descriptor = os.open(folder / _IN_USE, os.O_RDWR | os.O_CREAT, 0o600)
            with locked_descriptor(descriptor, wait=False):
                # Renamed first, so that no writer is left with half of its draft.
                swept = folder.rename(_staging_name(parent))
            shutil.rmtree(swept, ignore_errors=True)


@contextmanager
def staged(target: Path, *, private: bool = True) -> Iterator[Path]:
    """A path at which to write a file or a folder, which becomes `target` only if the block succeeds."""
    with staging_folder(target.parent, private=private) as folder:
        yield folder / target.name
        move_into_place(folder / target.name, target, private=private)


def remove_folder(folder: Path) -> None:
    """Make a folder vanish in one step, so that no reader meets half of it."""
    with staging_folder(folder.parent) as scratch:
        os.replace(folder, scratch / folder.name)
        _sync_one(folder.parent)


def write_flag(path: Path) -> None:
    """Create an empty file that outlives a power cut. It needs no room on a full disk."""
    path.parent.mkdir(0o700, exist_ok=True)
    path.touch(0o600)
    _sync_one(path.parent)
