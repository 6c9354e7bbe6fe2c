"""The settings that say which ratings and event types a server takes."""

import asyncio
from functools import partial

from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_core.settings.recipe import event_settings


class AcceptedEvents:
    """Keeps `settings` level with the home, where an import or a build may change the scale and the types."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self._read = partial(event_settings, home, settings)
        self.settings = self._read()

    async def refresh(self) -> None:
        self.settings = await asyncio.to_thread(self._read)
