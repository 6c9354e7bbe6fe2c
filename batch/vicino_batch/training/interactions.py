"""What the `walk`, `ridge` and `next` tables are made from: all the events, or those before a cut."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from vicino_engine.event_weights import MOST_DISLIKED
from vicino_engine.preferences import Preferences


@dataclass(frozen=True)
class Interactions:
    """Events by owner, and the matrices made from them. Owner o has `starts[o]:ends[o]`, oldest first."""

    starts: np.ndarray
    ends: np.ndarray
    item_indices: np.ndarray
    session_indices: np.ndarray
    records: np.ndarray
    preferences: Preferences  # the same events, condensed
    item_count: int

    @cached_property
    def interest(self) -> sparse.csr_matrix:
        """Owners × items, from 0.25 to 1.

        Having met an item says much, however it was rated; liking it says more.
        """
        preferences = self.preferences
        values = np.clip(0.75 - 0.5 * preferences.strengths / np.float32(MOST_DISLIKED), 0.25, 1)
        return preferences.matrix(values, self.item_count).to_scipy(copy=True)

    @cached_property
    def audiences(self) -> np.ndarray:
        """Per item, how many owners have it."""
        return np.bincount(self.preferences.item_indices, minlength=self.item_count)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.preferences.indptr)

    @cached_property
    def is_dated(self) -> bool:
        return bool(2 * np.count_nonzero(self.preferences.timestamps) >= len(self.preferences.timestamps))

    def scaled_interest(self, owner_scale: np.ndarray, item_scale: np.ndarray) -> sparse.csr_matrix:
        """`interest`, with each row and each column multiplied by its scale."""
        matrix = self.interest
        values = matrix.data * np.repeat(owner_scale.astype(np.float32), self.lengths)
        values *= item_scale.astype(np.float32)[matrix.indices]
        return sparse.csr_matrix((values, matrix.indices, matrix.indptr), matrix.shape)

    @cached_property
    def positions(self) -> np.ndarray:
        """The positions of all the events, owner by owner."""
        counts = self.ends - self.starts
        return np.repeat(self.starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
