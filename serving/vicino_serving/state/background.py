"""Work that a server does beside its requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

Chore = Callable[[], Awaitable[None]]
logger = logging.getLogger("vicino.api")


async def attempt(chore: Chore) -> None:
    """Run a chore once. A fault is logged, and not raised."""
    try:
        await chore()
    except Exception:
        logger.exception("A background task failed, and will be tried again.")
        await asyncio.sleep(1)


async def run_every(seconds: float, chore: Chore) -> None:
    while True:
        await asyncio.sleep(seconds)
        await attempt(chore)


class SharedCall[T]:
    """A slow function, run in a thread. Callers who come meanwhile share it, so they use up no threads."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._function = function
        self._running: asyncio.Task[T] | None = None

    async def __call__(self) -> T:
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(asyncio.to_thread(self._function))
        return await asyncio.shield(self._running)
