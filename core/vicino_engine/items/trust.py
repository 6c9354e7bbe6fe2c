"""How much each of everyone's recent events counts in the live signals, so that nobody takes them over.

An event weighs as its type does, and a rating weighs 1. Two things lower that. A *stranger*, an owner with
next to no history, is trusted little, and less with every other stranger who came to the same item. And an
owner who sends a great many events gets less for each further one.
"""

from typing import NamedTuple, Self

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.hash_table import earlier_positions
from vicino_core.numeric.jit import jit
from vicino_engine.event_weights import EventWeights, strengths, verdicts_of

TRUSTED_HISTORY = 3  # from this event on, an owner is no stranger
_STRANGERS_TRUST = 0.2  # per event of their history
_FULL_SHARE = 50  # an owner's recent events that count in full
_MEMORY = 4_000  # in events: how long an owner's load, and an item's strangers, are remembered


class WeighedEvents(NamedTuple):
    """Recent events that are evidence, oldest first."""

    item_indices: np.ndarray
    owners: np.ndarray  # uint64
    timestamps: np.ndarray
    strengths: np.ndarray
    weights: np.ndarray  # from 0 to 1, whatever the strength's sign
    trusted: np.ndarray
    verdicts: np.ndarray

    @classmethod
    def of(
        cls,
        records: np.ndarray,
        item_indices: np.ndarray,
        owners: np.ndarray,
        histories: np.ndarray,
        event_weights: EventWeights,
    ) -> Self:
        """Weigh events, oldest first. An event's history counts its owner's events up to and with it."""
        values = strengths(records, event_weights)
        kept = np.flatnonzero(values)
        values, histories = values[kept], read_only(histories[kept], np.int32)
        item_indices, owners = read_only(item_indices[kept], np.int32), read_only(owners[kept], np.uint64)
        ratings = read_only(records["rating"][kept])
        weights = np.where(np.isnan(ratings), np.abs(values).clip(0, 1), np.float32(1))
        _discount(weights, item_indices, owners, histories)
        verdicts = verdicts_of(ratings, read_only(values), event_weights)
        columns = records["timestamp"][kept], values, weights, histories >= TRUSTED_HISTORY, verdicts
        return cls(item_indices, owners, *map(read_only, columns))

    def part(self, span: slice) -> Self:
        return type(self)(*(column[span] for column in self))


@jit
def _discount(weights: np.ndarray, items: np.ndarray, owners: np.ndarray, histories: np.ndarray) -> None:
    loads, crowds = _recent_counts(owners, histories > 0), _recent_counts(items, histories < TRUSTED_HISTORY)
    for position in range(len(weights)):
        weights[position] *= min(1.0, _FULL_SHARE / loads[position])
        if histories[position] < TRUSTED_HISTORY:
            weights[position] *= _STRANGERS_TRUST * histories[position] / crowds[position] ** 0.5


@jit
def _recent_counts(groups: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Per event, the faded count of its group's `counted` events up to and with it."""
    counts = counted.astype(np.float32)
    for position, earlier in enumerate(earlier_positions(groups)):
        if earlier >= 0:
            counts[position] += counts[earlier] * np.exp(np.float32((earlier - position) / _MEMORY))
    return counts
