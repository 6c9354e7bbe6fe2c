"""Tells the user why the first run is slow."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from vicino.output import say


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            say("Compiling for this machine. This happens once, and takes up to a minute.")
        self.announced = True

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announce_compilation() -> Iterator[None]:
    # Passes run only for code that is not in the cache.
    with event.install_listener("numba:run_pass", _Announcer()):
        yield
