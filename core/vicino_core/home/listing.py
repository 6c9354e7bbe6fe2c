"""Lists a folder that is polled often, at a cost that does not follow its size."""

import time
from functools import lru_cache
from pathlib import Path

# A folder's time is coarse, so one that has just changed may change again and keep its time.
_SETTLED_SECONDS = 2


def names_in(folder: Path) -> list[str]:
    """The sorted names that are not hidden; none if there is no such folder."""
    try:
        found = folder.stat()
    except FileNotFoundError:
        return []
    if time.time() - found.st_ctime < _SETTLED_SECONDS:
        return _list(folder)
    return list(_remembered(folder, found.st_ino, found.st_ctime_ns))


def _list(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("[!.]*"))


@lru_cache(maxsize=16)
def _remembered(folder: Path, _inode: int, _changed_at: int) -> list[str]:
    return _list(folder)
