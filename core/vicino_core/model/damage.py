"""Whether a stored version can be served."""

from functools import lru_cache
from pathlib import Path

from vicino_core.model.files import read_model


def is_whole(folder: Path) -> bool:
    """Cheap to ask often: the checksums are worked out again only when a file has changed."""
    try:
        found = [path.stat() for path in sorted(folder.rglob("*"))]
        return _loads(folder, tuple((stat.st_size, stat.st_ctime_ns) for stat in found))
    except OSError:
        return False


@lru_cache(maxsize=16)
def _loads(folder: Path, _signature: object) -> bool:
    try:
        read_model(folder)
    except ValueError:
        return False
    return True
