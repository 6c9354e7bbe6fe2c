"""What the ranker stores of each item: its traits and its factors."""

import numpy as np

from vicino_batch.training.interactions import Interactions
from vicino_batch.training.truncated_svd import truncated_svd
from vicino_core.models.model import FACTORS_ARRAY, Arrays
from vicino_core.numeric.arrays import SIMD_WIDTH, read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_fastmath
from vicino_engine.methods.learned.feature_registry import TRAITS
from vicino_engine.methods.learned.recent_activity import follow_taste
from vicino_engine.preferences import Preferences

_PRIOR_EVENTS, _PRIOR_TASTES = 3, 5
_LEAST_AXES, _MOST_AXES, _ITEMS_PER_AXIS, _MOST_FACTOR_VALUES = 32, 256, 150, 16_000_000


def item_arrays_of(interactions: Interactions, tables: list[Csr]) -> Arrays:
    """The tables' scales, and the items' traits and factors, by their names in the model."""
    scales = np.array([1 / _usual_best(table, interactions.audiences) for table in tables], np.float32)
    factors = read_only(_item_factors(interactions))
    contexts = _contexts(interactions, factors)
    return {
        "scales": read_only(scales),
        "traits": read_only(_traits(interactions, contexts)),
        FACTORS_ARRAY: factors,
        "contexts": read_only(contexts),
    }


def _usual_best(table: Csr, audiences: np.ndarray) -> float:
    filled = np.flatnonzero(np.diff(table.indptr))
    return (
        np.average(table.values[table.indptr[filled]], weights=audiences[filled] + 1) if len(filled) else 1.0
    )


def _traits(interactions: Interactions, contexts: np.ndarray) -> np.ndarray:
    """Items × TRAITS. Each is free of the log's size, so that it means the same in every fold."""
    preferences, size = interactions.preferences, interactions.item_count + 1
    items, audiences = preferences.item_indices, np.append(interactions.audiences, 0)
    traits = {name: np.zeros(size) for name in TRAITS}

    def mean_of(values: np.ndarray) -> np.ndarray:
        usual = values.sum(dtype=np.float64) / max(len(values), 1)
        return (np.bincount(items, values, size) + _PRIOR_EVENTS * usual) / (audiences + _PRIOR_EVENTS)

    traits["popularity"] = np.log2(1 + audiences * 1e5 / max(len(items), 1))
    traits["quality"] = mean_of(preferences.strengths)
    events = np.bincount(interactions.item_indices[interactions.positions], minlength=size)
    traits["repeats"] = np.log2((events + _PRIOR_EVENTS) / (audiences + _PRIOR_EVENTS))
    traits["unmet"] = audiences == 0
    traits["context"] += np.linalg.norm(contexts, axis=1)
    if preferences.timestamps.any():
        # Whether people meet the item early in their own histories, and early in the log's.
        older = np.repeat(preferences.indptr[1:], interactions.lengths) - np.arange(len(items))
        traits["stage"] = mean_of(np.log2(older, dtype=np.float32))
        marks = np.sort(preferences.timestamps[:: 1 + len(items) // 1_000])
        times = np.searchsorted(marks, preferences.timestamps) / len(marks)
        traits["era"] = (np.bincount(items, times, size) + 0.01) / (audiences + 0.01)
        first = np.ones(size)
        np.minimum.at(first, items, times)
        traits["age"] = np.log2(1.02 - first)
    return np.stack(list(traits.values()), 1).astype(np.float32)


def _factor_count(interactions: Interactions) -> int:
    """How many factors to learn. An undated log leans on them more, so a wide catalogue gets more."""
    count = max(interactions.item_count, 1)
    size = (
        0
        if interactions.is_dated
        else min(count // _ITEMS_PER_AXIS, _MOST_FACTOR_VALUES // count, _MOST_AXES)
    )
    return max(size // SIMD_WIDTH * SIMD_WIDTH, _LEAST_AXES)


def _item_factors(interactions: Interactions) -> np.ndarray:
    """A unit vector per item, close for like audiences. They relate items that have no owner in common."""
    matrix = interactions.scaled_interest(
        (interactions.lengths + 1.0) ** -0.4, (interactions.audiences + 1.0) ** -0.4
    )
    basis, strengths = truncated_svd(matrix, _factor_count(interactions))
    vectors = np.pad(basis * (strengths**0.25).astype(np.float32), ((0, 1), (0, 0)))
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-12))


def _contexts(interactions: Interactions, factors: np.ndarray) -> np.ndarray:
    """Per item, the mean taste that its owners had just before it. An undated log has one row of zeros."""
    if not interactions.is_dated:
        return np.zeros_like(factors[:1])
    sums, preferences = np.zeros_like(factors), interactions.preferences
    _sum_contexts(preferences, factors, sums)
    return sums / (np.append(interactions.audiences, 0)[:, None] + _PRIOR_TASTES).astype(np.float32)


@jit_fastmath
def _sum_contexts(preferences: Preferences, factors: np.ndarray, sums: np.ndarray) -> None:
    indptr, items, _, _, timestamps = preferences
    for owner in range(len(indptr) - 1):
        taste, oldest = np.zeros(factors.shape[1], np.float32), indptr[owner + 1] - 1
        for place in range(oldest, indptr[owner] - 1, -1):
            # Nothing came before an owner's first moment, whatever the order of the file.
            weight = 1.0 if timestamps[place] > timestamps[oldest] else 0.0
            follow_taste(taste, sums[items[place]], factors[items[place]], 1.0, weight)
