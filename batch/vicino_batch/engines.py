"""Where the tasks of a build run. Tasks exchange data through files in the home, and return little."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vicino_core.settings import Settings

# Calls a function once with each tuple of arguments, and returns the results in their order. A call may
# be repeated, even while an earlier attempt is still running.
Engine = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]


def run_here(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
    return [function(*arguments) for arguments in calls]


@contextmanager
def open_engine(settings: Settings) -> Iterator[Engine]:
    """The engine that the settings choose, with its Spark session if it has one."""
    if settings.engine == "local":
        yield run_here
        return
    from vicino_batch.spark.engine import engine_of, open_session

    with open_session(settings.master) as session:
        yield engine_of(session)
