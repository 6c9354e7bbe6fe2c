"""Joins the log's small live files, so that their number stays low however long the archiver runs."""

from collections import defaultdict
from contextlib import suppress
from math import log as logarithm
from pathlib import Path

from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import read_file
from vicino_core.eventlog.schemas import Kind, join_tables
from vicino_core.eventlog.spares import remove_with_spare

_FAN_IN = 16
_SMALLEST_BYTES, _LARGEST_BYTES = 2**12, 2**23


def merge_small_files(log: Log, kind: Kind) -> None:
    """Join files of like size, so that each row is rewritten only a few times.

    The joined file is written before its parts go. A crash in between leaves copies, which the merge drops.
    """
    # Readers hold the lock for as long as they need; this can wait for another turn.
    with suppress(BlockingIOError), log.replacing(wait=False):
        by_size = defaultdict(list)
        for path in log.live_files(kind):
            if (size := path.stat().st_size) < _LARGEST_BYTES:
                by_size[int(logarithm(max(size / _SMALLEST_BYTES, 1), _FAN_IN))].append(path)
        for paths in by_size.values():
            if len(paths) >= _FAN_IN:
                _join(log, kind, paths)


def merge_smallest_files(log: Log, kind: Kind) -> None:
    """Join the smallest files however few they are, so that a tidy meets an event and its retry in one."""
    with log.replacing():
        paths = [path for path in log.live_files(kind) if path.stat().st_size < _SMALLEST_BYTES * _FAN_IN**2]
        if len(paths) > 1:
            _join(log, kind, paths[-4 * _FAN_IN :])


def _join(log: Log, kind: Kind, paths: list[Path]) -> None:
    log.append(kind, join_tables([read_file(path, kind) for path in paths], kind))
    for path in paths:
        remove_with_spare(path)
