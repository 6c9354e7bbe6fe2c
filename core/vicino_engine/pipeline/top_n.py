"""The compiled steps that every ranker shares: filter, choose the best, and fill."""

import numpy as np

from vicino_core.numeric.jit import jit, jit_inline, jit_noalloc
from vicino_engine.lists import PERSONAL, POPULAR, TRENDING, Filters, Lists, Scratch
from vicino_engine.preferences import Profiles


@jit
def mark_unwanted(preferences: np.ndarray, filters: Filters, marked: np.ndarray, value: bool) -> None:
    """Set or clear the marks of the items that this profile's list may not hold."""
    for item in filters.excluded:
        marked[item] = value
    for preference in preferences:
        # Even where seen items may return, those that the user turned down may not.
        if preference.item >= 0 and (filters.exclude_seen or preference.strength < 0):
            marked[preference.item] = value


@jit_noalloc
def mark_excluded(profiles: Profiles, row: int, marked: np.ndarray, value: bool) -> None:
    """Likewise for the items that the caller has excluded from this one list."""
    for place in range(profiles.excluded.shape[1] if len(profiles.excluded) else 0):
        if profiles.excluded[row, place] >= 0:
            marked[profiles.excluded[row, place]] = value


@jit_noalloc
def choose_best(items: np.ndarray, scratch: Scratch, filters: Filters, floor: float, best: np.ndarray) -> int:
    """Fill `best` with the allowed, unmarked `items` that score highest above `floor`. Returns how many."""
    scores, ties, allowed, marked = scratch.scores, filters.ties, filters.allowed, scratch.marked
    count = 0
    bar = np.nextafter(np.float32(floor), np.float32(np.inf))
    # `best` is a heap with its worst item on top, so most items fail one comparison with `bar`.
    for signed in items:
        item = np.uint32(signed)
        if scores[item] < bar or marked[item] or not allowed[item]:
            continue
        if count < len(best):
            place = count
            count += 1
            while place and _beats(best[(place - 1) // 2], signed, scores, ties):
                best[place] = best[(place - 1) // 2]
                place = (place - 1) // 2
            best[place] = signed
        elif _beats(signed, best[0], scores, ties):
            _sink(signed, best, count, scores, ties)
        if count == len(best):
            bar = scores[best[0]]
    for size in range(count - 1, 0, -1):
        worst = best[0]
        _sink(best[size], best, size, scores, ties)
        best[size] = worst
    return count


@jit_inline
def _beats(one: int, other: int, scores: np.ndarray, ties: np.ndarray) -> bool:
    return scores[one] > scores[other] or (scores[one] == scores[other] and ties[one] < ties[other])


@jit_noalloc
def _sink(item: int, heap: np.ndarray, size: int, scores: np.ndarray, ties: np.ndarray) -> None:
    """Replace the top of the heap with `item`."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _beats(heap[child], heap[child + 1], scores, ties):
            child += 1
        if not _beats(item, heap[child], scores, ties):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = item


@jit_noalloc
def fill(lists: Lists, row: int, count: int, filters: Filters, marked: np.ndarray) -> None:
    """Complete a list of `count` scored items from trending and then popular items that are not marked.

    Scores from different sources do not compare, so only a list's first source gives any.
    """
    items, scores, sources = lists.item_indices[row], lists.scores[row], lists.sources[row]
    for place in range(count):
        marked[items[place]], sources[place] = True, PERSONAL
    for source, filler in ((TRENDING, filters.trending), (POPULAR, filters.popular)):
        is_first = count == 0
        for place, item in enumerate(filler.item_indices):
            if count == len(items):
                break
            if filters.allowed[item] and not marked[item]:
                marked[item], items[count], sources[count] = True, item, source
                scores[count] = filler.scores[place] if is_first else min(scores[count - 1], np.float32(0))
                count += 1
    for place in range(len(items)):
        if place < count:
            marked[items[place]] = False
        else:
            items[place] = -1
