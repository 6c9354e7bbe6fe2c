"""Notices a thread that waits for a home's locks out of their declared order."""

import threading
from collections import defaultdict
from contextlib import contextmanager
from unittest.mock import patch

from vicino_core.home import Home
from vicino_core.home.locks import Lock

ORDER = list(Lock)


@contextmanager
def watched():
    """Gives a list that gains a pair for each fault: the lock that was held, and the one waited for."""
    faults, by_thread, real = [], defaultdict(list), Home.lock

    @contextmanager
    def lock(home, wanted, of="", *, shared=False, wait=True):
        held = by_thread[threading.get_ident(), home.path]
        # To read the log again while reading it never waits.
        if wait and isinstance(wanted, Lock) and not (shared and wanted in held):
            later = ORDER[ORDER.index(wanted) :]
            faults.extend((other, wanted) for other in held if other in later)
        with real(home, wanted, of, shared=shared, wait=wait):
            held.append(wanted)
            try:
                yield
            finally:
                held.remove(wanted)

    with patch.object(Home, "lock", lock):
        yield faults
