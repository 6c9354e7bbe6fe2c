"""Tells the user why the first run is slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event


class _Announcer(event.Listener):
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say, self.announced = say, False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.say("Compiling for this machine. This happens once, and takes a minute or so.")
        self.announced = True

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announce_compilation(say: Callable[[str], None]) -> Iterator[None]:
    # Passes run only for code that is not in the cache.
    with event.install_listener("numba:run_pass", _Announcer(say)):
        yield
