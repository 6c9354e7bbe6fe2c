"""One training run: a snapshot, the settings, and the matrices that several parts of a model share."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from vicino_batch.training.heavy_owners import HEAVY_OWNERS, note_heavy_owners, without_excess
from vicino_batch.training.interactions import Interactions
from vicino_core.catalogue.items import Catalogue
from vicino_core.events.rating_scale import Scale
from vicino_core.events.records import item_keys
from vicino_core.events.snapshot import Snapshot
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.hash_table import lookup_of
from vicino_core.progress import Progress, silent
from vicino_core.settings import Settings
from vicino_engine.event_weights import EventWeights, event_weights_of, strengths
from vicino_engine.items.projection import centre_of
from vicino_engine.preferences import Preferences, grouped_profiles, preferences_of
from vicino_engine.rating_models import comparable
from vicino_engine.ratings import Ratings
from vicino_ops.strays import STRAYS, note_strays


def notes_on_events(snapshot: Snapshot, scale: Scale | None, settings: Settings) -> dict[str, Any]:
    """Notes on what a build does not take at face value.

    Whoever declares a scale has said what a stray is.
    """
    strays = note_strays(snapshot.records, snapshot.current, scale) if scale and not settings.bounds else None
    notes = {STRAYS: strays, HEAVY_OWNERS: note_heavy_owners(snapshot)}
    return {name: note for name, note in notes.items() if note}


class Training:
    """One run of training: its inputs, and the matrices that several parts share, each made once."""

    def __init__(
        self,
        snapshot: Snapshot,
        settings: Settings,
        catalogue: Catalogue | None = None,
        progress: Progress = silent,
    ) -> None:
        self.snapshot, self.settings, self.progress = snapshot, settings, progress
        self.catalogue = catalogue or Catalogue()
        self.item_count = len(snapshot.item_ids)
        self.tables: dict[str, sparse.csr_matrix] = {}  # those computed so far, here or by shards
        self.served: dict[str, Csr] = {}  # those that have been put in order, and have left `tables`

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the matrices, which are made again if they are needed."""
        state = {"scale": self.scale, "notes": self.notes}
        return type(self), (self.snapshot, self.settings, self.catalogue), state

    @cached_property
    def scale(self) -> Scale | None:
        return Scale.observed(self.snapshot.records["rating"], self.snapshot.current, self.settings.bounds)

    @cached_property
    def event_weights(self) -> EventWeights:
        return event_weights_of(self.scale, self.settings)

    @cached_property
    def notes(self) -> dict[str, Any]:
        """What goes into the manifest's notes. Each part adds its own."""
        return notes_on_events(self.snapshot, self.scale, self.settings)

    @cached_property
    def evidence(self) -> Snapshot:
        """The events that are learned from: none of strength 0, and a bounded number of each owner's."""
        return without_excess(self.snapshot.only(strengths(self.snapshot.records, self.event_weights) != 0))

    @cached_property
    def keys(self) -> np.ndarray:
        return read_only(item_keys(self.snapshot.item_ids.to_pylist()))

    @cached_property
    def vector_centre(self) -> np.ndarray:
        return centre_of(self.catalogue.items.values())

    @cached_property
    def preferences(self) -> Preferences:
        """Every owner's preferences, condensed as the scorer condenses a live profile."""
        profiles = grouped_profiles(*self.evidence.profiles)
        return preferences_of(profiles, self.event_weights, lookup_of(self.keys), self.item_count)

    @cached_property
    def interactions(self) -> Interactions:
        events = self.evidence
        columns = events.item_indices, events.session_indices, events.records
        return Interactions(
            events.indptr[:-1], events.indptr[1:], *columns, self.preferences, self.item_count
        )

    @cached_property
    def user_preferences(self) -> Preferences:
        """The preferences of users alone. A session without a user is nobody's profile or neighbour."""
        indptr = self.preferences.indptr[: len(self.snapshot.user_ids) + 1]
        return Preferences(indptr, *(column[: indptr[-1]] for column in self.preferences[1:]))

    @cached_property
    def rated(self) -> bool:
        """Whether most (owner, item) pairs have a rating."""
        return bool(2 * np.count_nonzero(~np.isnan(self.preferences.ratings)) > len(self.preferences.ratings))

    def comparable(self, preferences: Preferences) -> Ratings:
        return comparable(preferences, self.item_count, self.rated)

    def owner_items(self) -> sparse.csr_matrix:
        """Owners × items, of the values that textbook similarities compare."""
        return self.comparable(self.preferences).matrix.to_scipy()
