"""Keeps the garbage collector out of the way while many lasting objects are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """Make garbage collections rare, in Vicino's own processes.

    At Python's default pace they slow a start.
    """
    gc.set_threshold(50_000)


@contextmanager
def without_collections() -> Iterator[None]:
    """Pause garbage collection. Each would walk all the objects made so far, and stop every thread."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
