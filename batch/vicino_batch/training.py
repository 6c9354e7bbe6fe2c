"""One training run: a snapshot, the settings, and the matrices that several parts of a model share."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from vicino_batch.heavy_owners import HEAVY_OWNERS, note_heavy_owners, without_excess
from vicino_batch.history import History
from vicino_core.arrays import frozen
from vicino_core.catalogue import Catalogue
from vicino_core.model.model import Table
from vicino_core.predictors.contract import Ratings
from vicino_core.progress import Progress, silent
from vicino_core.ranking.lookup import lookup_of
from vicino_core.ranking.people import comparable
from vicino_core.ranking.profile import Opinions, grouped_profiles, opinions_of
from vicino_core.records import item_keys
from vicino_core.scale import Scale
from vicino_core.settings import Settings
from vicino_core.snapshot import Snapshot
from vicino_core.strays import STRAYS, note_strays
from vicino_core.taste import Taste, strengths, taste_of


def notes_on_events(snapshot: Snapshot, scale: Scale | None, settings: Settings) -> dict[str, Any]:
    """What a build does not take at face value. Whoever declares a scale has said what a stray is."""
    strays = note_strays(snapshot.records, snapshot.current, scale) if scale and not settings.bounds else None
    notes = {STRAYS: strays, HEAVY_OWNERS: note_heavy_owners(snapshot)}
    return {name: note for name, note in notes.items() if note}


class Training:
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
        self.served: dict[str, Table] = {}  # those that have been put in order, and have left `tables`

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the matrices, which are made again if they are needed."""
        state = {"scale": self.scale, "notes": self.notes}
        return type(self), (self.snapshot, self.settings, self.catalogue), state

    @cached_property
    def scale(self) -> Scale | None:
        return Scale.observed(self.snapshot.records["rating"], self.snapshot.current, self.settings.bounds)

    @cached_property
    def taste(self) -> Taste:
        return taste_of(self.scale, self.settings)

    @cached_property
    def notes(self) -> dict[str, Any]:
        """Goes into the manifest. Each part adds its own."""
        return notes_on_events(self.snapshot, self.scale, self.settings)

    @cached_property
    def evidence(self) -> Snapshot:
        """The events that are learned from: none of strength 0, and a bounded number of each owner's."""
        return without_excess(self.snapshot.only(strengths(self.snapshot.records, self.taste) != 0))

    @cached_property
    def keys(self) -> np.ndarray:
        return frozen(item_keys(self.snapshot.item_ids.to_pylist()))

    @cached_property
    def opinions(self) -> Opinions:
        """Of every owner, condensed as the scorer condenses a live profile."""
        profiles = grouped_profiles(*self.evidence.profiles)
        return opinions_of(profiles, self.taste, lookup_of(self.keys), self.item_count)

    @cached_property
    def history(self) -> History:
        events = self.evidence
        columns = events.item_indices, events.session_indices, events.records
        return History(events.indptr[:-1], events.indptr[1:], *columns, self.opinions, self.item_count)

    @cached_property
    def user_opinions(self) -> Opinions:
        """Without the sessions that have no user: they are nobody's profile, and nobody's neighbour."""
        indptr = self.opinions.indptr[: len(self.snapshot.user_ids) + 1]
        return Opinions(indptr, *(column[: indptr[-1]] for column in self.opinions[1:]))

    @cached_property
    def rated(self) -> bool:
        return bool(2 * np.count_nonzero(~np.isnan(self.opinions.ratings)) > len(self.opinions.ratings))

    def comparable(self, opinions: Opinions) -> Ratings:
        return comparable(opinions, self.item_count, self.rated)

    def owner_items(self) -> sparse.csr_matrix:
        """Owners × items, of the values that textbook similarities compare."""
        values = self.comparable(self.opinions)
        shape = values.user_count, self.item_count
        return sparse.csr_matrix((values.values, values.item_indices, values.indptr), shape)
