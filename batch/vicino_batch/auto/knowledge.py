"""What a history says of each item: its traits, and its place among tastes."""

import numpy as np

from vicino_batch.axes import leading_axes
from vicino_batch.history import History
from vicino_core.arrays import frozen
from vicino_core.lanes import LANES
from vicino_core.model.model import Arrays, Table
from vicino_core.ranking.auto.signals import TRAITS

_PRIOR_EVENTS = 3
_LEAST_AXES, _MOST_AXES, _ITEMS_PER_AXIS, _MOST_TASTE_VALUES = 32, 256, 150, 16_000_000


def knowledge_of(history: History, tables: list[Table]) -> Arrays:
    scales = np.array([1 / _usual_best(table, history.audiences) for table in tables], np.float32)
    return {"scales": frozen(scales), "traits": frozen(_traits(history)), "tastes": frozen(_tastes(history))}


def _usual_best(table: Table, audiences: np.ndarray) -> float:
    filled = np.flatnonzero(np.diff(table.indptr))
    return (
        np.average(table.values[table.indptr[filled]], weights=audiences[filled] + 1) if len(filled) else 1.0
    )


def _traits(history: History) -> np.ndarray:
    """By TRAITS. Each is free of the log's size, so that it means the same in every fold."""
    opinions, size = history.opinions, history.item_count + 1
    items, audiences = opinions.item_indices, np.append(history.audiences, 0)
    traits = {name: np.zeros(size) for name in TRAITS}

    def mean_of(values: np.ndarray) -> np.ndarray:
        usual = values.sum(dtype=np.float64) / max(len(values), 1)
        return (np.bincount(items, values, size) + _PRIOR_EVENTS * usual) / (audiences + _PRIOR_EVENTS)

    traits["popularity"] = np.log2(1 + audiences * 1e5 / max(len(items), 1))
    traits["quality"] = mean_of(opinions.strengths)
    events = np.bincount(history.item_indices[history.positions], minlength=size)
    traits["repeats"] = np.log2((events + _PRIOR_EVENTS) / (audiences + _PRIOR_EVENTS))
    traits["unmet"] = audiences == 0
    if opinions.timestamps.any():
        # Whether people meet the item early in their own histories, and early in the log's.
        older = np.repeat(opinions.indptr[1:], history.lengths) - np.arange(len(items))
        traits["stage"] = mean_of(np.log2(older, dtype=np.float32))
        marks = np.sort(opinions.timestamps[:: 1 + len(items) // 1_000])
        times = np.searchsorted(marks, opinions.timestamps) / len(marks)
        traits["era"] = (np.bincount(items, times, size) + 0.01) / (audiences + 0.01)
        first = np.ones(size)
        np.minimum.at(first, items, times)
        traits["age"] = np.log2(1.02 - first)
    return np.stack(list(traits.values()), 1).astype(np.float32)


def _taste_size(history: History) -> int:
    """With no newest items to go by, taste has more to say, so a wide catalogue gets more axes."""
    count = max(history.item_count, 1)
    size = 0 if history.is_dated else min(count // _ITEMS_PER_AXIS, _MOST_TASTE_VALUES // count, _MOST_AXES)
    return max(size // LANES * LANES, _LEAST_AXES)


def _tastes(history: History) -> np.ndarray:
    """They relate items that have no owner in common."""
    matrix = history.scaled_interest((history.lengths + 1.0) ** -0.4, (history.audiences + 1.0) ** -0.4)
    basis, strengths = leading_axes(matrix, _taste_size(history))
    vectors = np.pad(basis * (strengths**0.25).astype(np.float32), ((0, 1), (0, 0)))
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-12))
