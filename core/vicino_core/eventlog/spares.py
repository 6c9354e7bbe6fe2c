"""A second copy of each log file, from which a damaged or lost one is mended."""

import filecmp
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from vicino_core.home.atomic import move_into_place, staged, staging_folder
from vicino_core.home.locks import locked

_SPARE, _DAMAGED = ".spare", ".damaged"

# Reads every byte of a file, and says whether all was well.
IsWhole = Callable[[Path], bool]

logger = logging.getLogger("vicino.log")


def spare_of(path: Path) -> Path:
    return path.with_name(path.name + _SPARE)


@contextmanager
def staged_with_spare(target: Path, lock: AbstractContextManager[None] | None = None) -> Iterator[Path]:
    """A draft that replaces `target` and its spare, under `lock`, if the block succeeds.

    The spare is absent for a moment, but never differs from the file.
    """
    with staging_folder(target.parent) as folder:
        draft = folder / target.name
        yield draft
        shutil.copyfile(draft, spare_of(draft))
        with lock or nullcontext(), _copying(target):
            spare_of(target).unlink(missing_ok=True)
            move_into_place(draft, target)
            move_into_place(spare_of(draft), spare_of(target))


def remove_with_spare(path: Path) -> None:
    with _copying(path):
        spare_of(path).unlink(missing_ok=True)
        path.unlink()


def mend(path: Path, is_whole: IsWhole) -> bool:
    """Make a file and its spare two copies of whichever is whole. Where neither is, leave a mark."""
    spare, mark = spare_of(path), path.with_name(path.name + _DAMAGED)
    with _copying(path):
        if path.exists() and is_whole(path):
            if not spare.exists() or not filecmp.cmp(path, spare, shallow=False):
                _copy(path, spare)
        elif spare.exists() and is_whole(spare):
            _copy(spare, path)
            logger.warning("The log file %s was damaged or lost, and is mended from its spare.", path)
        else:
            mark.touch(0o600)
            return False
    mark.unlink(missing_ok=True)
    return True


def files_in(folder: Path, pattern: str) -> list[Path]:
    """The Parquet files, with those of which only the spare is left: reading one mends it."""
    found = (path for path in folder.glob(f"{pattern}.parquet*") if path.suffix in (".parquet", _SPARE))
    return sorted({path.with_suffix("") if path.suffix == _SPARE else path for path in found})


def unpaired_files(folder: Path) -> list[Path]:
    """The files that lack a spare, and those of which only the spare is left."""
    names = {path.name for path in folder.glob("*.parquet")}
    spared = {path.stem for path in folder.glob(f"*.parquet{_SPARE}")}
    return [folder / name for name in sorted(names ^ spared)]


def damaged_files(folder: Path) -> list[Path]:
    """The files that could not be mended, and that nobody has replaced or removed since."""
    damaged = []
    for mark in folder.glob(f"*{_DAMAGED}"):
        with suppress(FileNotFoundError):
            if mark.with_suffix("").stat().st_ctime_ns <= mark.stat().st_ctime_ns:
                damaged.append(mark.with_suffix(""))
    return damaged


def _copy(source: Path, target: Path) -> None:
    with staged(target) as draft:
        shutil.copyfile(source, draft)


def _copying(path: Path) -> AbstractContextManager[None]:
    """Hold the folder's lock on copies, so that old content never lands on a file that is being rewritten.

    No other lock is waited for under it.
    """
    return locked(path.parent / ".spares")
