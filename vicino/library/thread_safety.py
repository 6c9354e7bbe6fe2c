"""Lets threads take turns with a recommender, and keeps a fork from copying one in the middle of a call."""

import os
import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_registry_lock = threading.Lock()
_held_for_fork: list[Any] = []


def new_lock() -> Any:
    """A lock for one recommender, which a fork waits for."""
    lock = threading.RLock()
    with _registry_lock:
        _locks.add(lock)
    return lock


def synchronized[F: Callable[..., Any]](method: F) -> F:
    """Run a method under its object's `_lock`."""

    @wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        with self._lock:
            return method(self, *arguments, **options)

    return cast(F, call)


def _before_fork() -> None:
    """Take every lock.

    A child has only the thread that forked, so one that another held would stay locked.
    """
    _registry_lock.acquire()
    for lock in list(_locks):
        lock.acquire()
        _held_for_fork.append(lock)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
