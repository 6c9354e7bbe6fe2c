"""What the steps of the scorer hand each other, in the form that compiled code takes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_engine.preferences import Profiles

# What produced an item of a list.
# `LOOSE` is personal too, but rests on no shared audience. `CATALOGUE` is set only in answers.
PERSONAL, TRENDING, POPULAR, CATALOGUE, PICKED, LOOSE, PINNED = range(7)
# The higher bits of a source say that a rule placed the item.
SOURCE_BITS, BOOSTED, PROMOTED = 7, 8, 16


class ScoredItems(NamedTuple):
    """Items best first, with their scores."""

    item_indices: np.ndarray
    scores: np.ndarray


def scored_items(item_indices: np.ndarray, scores: np.ndarray) -> ScoredItems:
    return ScoredItems(read_only(item_indices, np.int32), read_only(scores, np.float32))


NO_SCORED_ITEMS = scored_items(np.zeros(0), np.zeros(0))


class Filters(NamedTuple):
    """A request's filters and fallbacks: which items its lists may hold, and what fills a short one."""

    allowed: np.ndarray  # one flag per item
    excluded: np.ndarray  # int32 indices of a few more to leave out
    exclude_seen: bool
    ties: np.ndarray  # per item; of two equal scores, the lower of these wins
    trending: ScoredItems
    popular: ScoredItems

    def only(self, allowed: np.ndarray) -> Filters:
        """These filters, and a flag per item that must hold as well."""
        return self._replace(allowed=read_only(self.allowed & allowed))

    def without(self, item_indices: np.ndarray) -> Filters:
        """These filters, with a few more items left out. An index of -1 is ignored."""
        excluded = np.concatenate((self.excluded, item_indices[item_indices >= 0]), dtype=np.int32)
        excluded.setflags(write=False)
        return Filters(self.allowed, excluded, *self[2:])


class Scratch(NamedTuple):
    """One thread's per-item working space. Each use leaves it zeroed, so no request pays for its size."""

    scores: np.ndarray
    marked: np.ndarray
    touched: np.ndarray


def new_scratch(item_count: int) -> Scratch:
    return Scratch(
        np.zeros(item_count, np.float32), np.zeros(item_count, bool), np.zeros(item_count + 1, np.int32)
    )


class Lists(NamedTuple):
    """One row per profile, best first. A place that nothing could fill has the item index -1."""

    item_indices: np.ndarray
    scores: np.ndarray
    sources: np.ndarray

    def rows(self, first: int, count: int = 1) -> Lists:
        """A view of some of the lists."""
        return Lists(*(column[first : first + count] for column in self))


def new_lists(profile_count: int, length: int) -> Lists:
    shape = profile_count, length
    return Lists(np.empty(shape, np.int32), np.empty(shape, np.float32), np.zeros(shape, np.uint8))


# Writes one list per profile and user id into `Lists`, of the items that pass the filters. A list starts the
# same at any length. It holds the context as it was when it was made, so any thread may call it, with a
# scratch of its own, while the catalogue and trending change. Compiled code trusts the arrays, so the lists
# must come from `new_lists` or `Lists.rows`.
Ranking = Callable[[Filters, Profiles, Sequence[str | None], Scratch, Lists], None]
# The same, with its filters chosen.
FilteredRanking = Callable[[Profiles, Sequence[str | None], Scratch, Lists], None]
