"""Keeps a server on the live model version."""

import asyncio
import gc
import logging
import time
from pathlib import Path

from vicino_core.eventlog.log import Log
from vicino_core.events.recent import NOTHING_RECENT, RecentEvents
from vicino_core.home import Home
from vicino_core.models.loading import is_whole
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings
from vicino_serving.errors import HttpError
from vicino_serving.state.background import Chore
from vicino_serving.state.loaded_model import LoadedModel, load_model

_RELOAD_RETRY_SECONDS = 10.0
logger = logging.getLogger("vicino.api")


class ModelKeeper:
    """Holds the model that requests are answered from, and loads the next one beside it."""

    def __init__(self, home: Home, settings: Settings, before_loading: Chore) -> None:
        self._home, self._settings, self._before_loading = home, settings, before_loading
        self._versions, self._log = Versions(home), Log(home)
        self.loaded: LoadedModel | None = None
        self.epoch = ""  # of the Redis that the catalogue is read from
        self._recent = NOTHING_RECENT
        self._item_files: tuple[list[str], list[Path]] = [], []  # the imports' ids, and their catalogues
        self._loaded_from: object = None
        self._damaged: LoadedModel | None = None
        self._load_fault: str | None = None
        self._retry_at = 0.0

    def current(self) -> LoadedModel:
        if self.loaded is None:
            raise HttpError(503, "No model is loaded yet. `vicino build` makes one.")
        return self.loaded

    def problems(self) -> list[str]:
        """What `vicino status` should say."""
        return [*filter(None, (self._load_fault, self.loaded.problem if self.loaded else None))]

    def note_epoch(self, epoch: str) -> None:
        """A new epoch means that Redis has lost data or is another one, so the catalogue is read anew."""
        if self.loaded and epoch != self.epoch:
            self.loaded.newest.clear()
        self.epoch = epoch

    def reload_soon(self) -> None:
        self._loaded_from = None

    def set_recent(self, recent: RecentEvents) -> None:
        """Give this and every later model the newest events, for trending."""
        self._recent = recent
        if self.loaded:
            self.loaded.set_recent(recent)

    async def load_if_changed(self) -> None:
        """Load again if the live version, the imports' catalogues or Redis's epoch have changed."""
        found = await asyncio.to_thread(self._look_at_home)
        if found is None:
            return
        live_version, wanted = found[0], (found, self.epoch)
        if wanted == self._loaded_from and not 0 < self._retry_at < time.monotonic():
            return
        self._loaded_from, self._retry_at, self._load_fault = wanted, 0, None
        await self._before_loading()
        is_served = self.loaded and self.loaded is not self._damaged
        for version in [live_version, *([] if is_served else self._versions.nearest_to(live_version))]:
            columns = self.loaded.scorer.item_index.columns.indexed if self.loaded else []
            try:
                loaded = await asyncio.to_thread(load_model, self._home, self._settings, version, columns)
            except Exception as error:
                self._retry_at = time.monotonic() + _RELOAD_RETRY_SECONDS
                self._load_fault = f"Model {version} did not load: {error}"
                logger.error(self._load_fault, exc_info=not isinstance(error, ValueError))
            else:
                self._switch_to(loaded)
                return

    async def check_for_damage(self) -> None:
        """Give up a version whose files are damaged. Its arrays are mapped, so its answers would be too."""
        if (loaded := self.loaded) and loaded is not self._damaged:
            folder = self._versions.folder(loaded.scorer.version)
            if not await asyncio.to_thread(is_whole, folder) and folder.exists():
                self._damaged = loaded
                self.reload_soon()

    async def reweigh_terms(self) -> None:
        if self.loaded:
            await self.loaded.reweigh_terms()

    def _look_at_home(self) -> tuple[str, int, list[Path]] | None:
        """The live version, when versions were last rewritten, and the imports' catalogue files."""
        if (import_ids := self._log.import_ids()) != self._item_files[0]:
            self._item_files = import_ids, self._log.import_files("items")
        pointer = self._versions.pointer()
        return (pointer.version, self._versions.rewritten_at(), self._item_files[1]) if pointer else None

    def _switch_to(self, loaded: LoadedModel) -> None:
        if self.loaded is None or self.loaded.scorer.version != loaded.scorer.version:
            logger.info("Serving model %s.", loaded.scorer.version)
        if self.loaded:
            loaded.take_over_from(self.loaded)
        loaded.set_recent(self._recent)
        is_first, self.loaded, self._damaged = self.loaded is None, loaded, None
        # A full collection walks every long-lived object, and would stall requests for tens of
        # milliseconds. One now frees the old version; freezing keeps later ones short.
        if not is_first:
            gc.unfreeze()
            gc.collect()
        gc.freeze()
