"""Brings a home that an earlier release wrote up to this release's formats.

home.json has a version for each part of the home. A part's n-th step takes it from version n to n + 1. The
new version is noted only after the step, so a step that was killed runs again, and must be safe to repeat.
Redis has its own version and steps, in redis_store/migrations.py, since it may be away at the time.
"""

import json
import logging
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vicino_core.errors import VicinoError
from vicino_core.home.locks import InUse, Lock
from vicino_core.home.versioned_json import check_format, write_json

if TYPE_CHECKING:
    from vicino_core.home.layout import Home

MARKER = "home.json"

# By the part's key in home.json; `format` is the home's own layout. A step is a function of the home, named
# so that it is imported only when it has work to do. None only raises the version, which is all that a new
# column of the log needs: it keeps earlier releases away.
STEPS: dict[str, list[str | None]] = {
    "format": ["vicino_core.migration_steps.home_2:upgrade"],
    "log": [None],
    "models": [],
}

# Every release's long-running processes hold one of these for as long as they live.
_LOCKS_OF_PROCESSES: list[tuple[Lock | InUse, str]] = [
    *((InUse.RUNNING, role) for role in ("worker", "api")),
    *((lock, "") for lock in (InUse.UP, Lock.BUILDING, Lock.IMPORT, Lock.TIDY)),
]

logger = logging.getLogger("vicino.home")


def current_formats() -> dict[str, int]:
    return {part: len(steps) + 1 for part, steps in STEPS.items()}


def read_marker(folder: Path) -> dict[str, Any]:
    """The content of home.json. Refuses a home of a newer release."""
    try:
        marker: dict[str, Any] = dict.fromkeys(STEPS, 1) | json.loads((folder / MARKER).read_bytes())
    except ValueError as error:
        raise VicinoError(f"{folder / MARKER} is damaged: {error}") from None
    for part, current in current_formats().items():
        if marker[part] not in range(1, current):
            check_format(marker[part], current, f"The home {folder}" if part == "format" else folder / part)
    return marker


def write_marker(folder: Path, marker: Mapping[str, Any]) -> None:
    write_json(folder / MARKER, marker, marker["format"])


def migrate(home: Home) -> None:
    """Run the steps that the home has not had yet."""
    if not _next_part(read_marker(home.path)):
        return
    with home.lock(Lock.MIGRATION):
        while part := _next_part(marker := read_marker(home.path)):
            with _alone(home):
                logger.info("Upgrading %s: %s %d to %d.", home.path, part, marker[part], marker[part] + 1)
                if step := STEPS[part][marker[part] - 1]:
                    pkgutil.resolve_name(step)(home)
                write_marker(home.path, marker | {part: marker[part] + 1})


def _next_part(marker: Mapping[str, Any]) -> str | None:
    return next((part for part, current in current_formats().items() if marker[part] < current), None)


@contextmanager
def _alone(home: Home) -> Iterator[None]:
    """Keep every long-running process out, or refuse.

    One of an earlier release would write the earlier format.
    """
    with ExitStack() as locks:
        try:
            for lock, of in _LOCKS_OF_PROCESSES:
                locks.enter_context(home.lock(lock, of, wait=False))
        except BlockingIOError:
            raise VicinoError(
                f"An earlier release of Vicino is running on {home.path}. Stop it, and this one will "
                "upgrade the home."
            ) from None
        yield
