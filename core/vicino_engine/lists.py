"""Items in order, as compiled code takes them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_engine.preferences import Profiles


class ScoredItems(NamedTuple):
    """Items best first, with their scores."""

    item_indices: np.ndarray
    scores: np.ndarray


def scored_items(item_indices: np.ndarray, scores: np.ndarray) -> ScoredItems:
    return ScoredItems(read_only(item_indices, np.int32), read_only(scores, np.float32))


NO_SCORED_ITEMS = scored_items(np.zeros(0), np.zeros(0))

# What produced an item of a list. A place that nothing could fill has the item index -1.
PERSONAL, TRENDING, POPULAR = 0, 1, 2


class Filters(NamedTuple):
    """Which items a request lets into its lists, and what fills them when scores run out."""

    allowed: np.ndarray  # one flag per item
    excluded: np.ndarray  # int32 indices
    exclude_seen: bool
    ties: np.ndarray
    trending: ScoredItems
    popular: ScoredItems


class Scratch(NamedTuple):
    """One thread's per-item working space. Each use leaves it zeroed, so no request pays for its size."""

    scores: np.ndarray
    marked: np.ndarray
    touched: np.ndarray


class Lists(NamedTuple):
    """One row per profile, best first."""

    item_indices: np.ndarray
    scores: np.ndarray
    sources: np.ndarray


def new_scratch(item_count: int) -> Scratch:
    return Scratch(
        np.zeros(item_count, np.float32), np.zeros(item_count, bool), np.zeros(item_count + 1, np.int32)
    )


def new_lists(profile_count: int, length: int) -> Lists:
    shape = profile_count, length
    return Lists(np.empty(shape, np.int32), np.empty(shape, np.float32), np.zeros(shape, np.uint8))


# Writes one list per profile and user id. It holds the scene as it was when it was made, so any thread may
# call it, with a scratch of its own, while the catalogue and trending change.
Ranking = Callable[[Profiles, Sequence[str | None], Scratch, Lists], None]
