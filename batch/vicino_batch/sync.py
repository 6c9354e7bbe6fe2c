"""Reads the `[[sources]]` of vicino.toml again. `vicino sync`, the scheduler and the DAG call it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vicino_batch.importing import Feed, ImportSummary, import_files
from vicino_batch.importing.into_log import noting_failure
from vicino_batch.importing.sources import local_path
from vicino_batch.user_files.urls import scheme_of
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_core.settings.sources import Source


@dataclass
class SyncOutcome:
    """What became of one source."""

    source: str
    summary: ImportSummary | None = None
    error: str | None = None

    def sentence(self) -> str:
        if self.summary is None:
            return f"The source {self.source} was not synced. {self.error}"
        changes = self.summary.described_changes() if self.summary.stored else "no change"
        return f"The source {self.source}: {changes}."


def sync_sources(
    home: Home, settings: Settings, sources: Sequence[Source] | None = None
) -> Iterator[SyncOutcome]:
    """Sync each source in turn, by default all. One that fails changes nothing, and holds up no other."""
    for source in settings.sources if sources is None else sources:
        feed = Feed(source.name, source.replace, source.allow_shrink)
        try:
            with noting_failure(home, source.name):
                events = [_located(home, given) for given in filter(None, (source.url, *source.events))]
                items = _located(home, source.items) if source.items else None
            summary = import_files(home, events, items, source.options(), settings, feed=feed, restart=True)
        except (VicinoError, OSError) as error:
            yield SyncOutcome(source.name, error=str(error))
        else:
            yield SyncOutcome(source.name, summary)


def _located(home: Home, given: str) -> str:
    """A path or a URL with the value of each `${VARIABLE}`. A relative path starts at the home."""

    def value_of(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise VicinoError(f"It needs the variable {found[1]}, which is not set.")
        return os.environ[found[1]]

    given = re.sub(r"\$\{(\w+)\}", value_of, given)
    if scheme_of(given) not in (None, "sqlite"):
        return given
    return str(home.path / os.path.expanduser(local_path(given)))
