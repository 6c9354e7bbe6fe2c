"""Candidate generation: the few items that are worth the network's time."""

import numpy as np

from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_fastmath, jit_inline, jit_inner_fastmath
from vicino_engine.habits import pull_of
from vicino_engine.lists import Filters, Scratch
from vicino_engine.methods.learned.feature_registry import LINKED_COUNT, LINKED_SOURCES, TABLE_NAMES
from vicino_engine.methods.learned.profile import Profile
from vicino_engine.methods.learned.seeds import Seeds

CANDIDATE_COUNT = 127
# The most places that the user's own items take, and that those and the linked ones take together.
_OWN_PLACES, _LINKED_PLACES = 64, 100
_pull = jit_inline(pull_of)
_FEW_SEEDS = 8
_PULLS = tuple(float(source.pull) for source in LINKED_SOURCES)
# A positive float's top 12 bits say in which eighth of an octave it lies.
_BIN_SHIFT, _BINS = 20, 2048


@jit_fastmath
def generate_candidates(
    profile: Profile,
    boosts: np.ndarray,
    filters: Filters,
    scratch: Scratch,
) -> np.ndarray:
    """Up to `CANDIDATE_COUNT` unmarked items: the user's own if they may return, the best linked, trending,
    popular.
    """
    preferences, habits, seeds = profile.preferences, profile.habits, profile.seeds
    items, bins = np.empty(CANDIDATE_COUNT, np.int32), np.empty(seeds.bounds[-1], np.uint32)
    count = _take_own(preferences, habits, filters, scratch.marked, items) if len(habits) else 0
    return items[: _draw(count, seeds, boosts, filters, scratch, items, bins, np.zeros(_BINS, np.int32))]


@jit_fastmath
def _take_own(
    preferences: np.ndarray, habits: np.ndarray, filters: Filters, marked: np.ndarray, items: np.ndarray
) -> int:
    """Start `items` with those of the user's own that they have had most, and most lately."""
    best, count = np.empty(_OWN_PLACES, np.float32), 0
    for place, preference in enumerate(preferences):
        item, habit = preference.item, habits[place]
        if item < 0 or marked[item] or not filters.allowed[item]:
            continue
        score, at = _pull(habit), min(count, _OWN_PLACES - 1)
        if count == _OWN_PLACES and score <= best[at]:
            continue
        while at and score > best[at - 1]:
            best[at], items[at], at = best[at - 1], items[at - 1], at - 1
        best[at], items[at], count = score, item, min(count + 1, _OWN_PLACES)
    for item in items[:count]:
        marked[item] = True
    return count


@jit_inner_fastmath
def _draw(
    count: int,
    seeds: Seeds,
    boosts: np.ndarray,
    filters: Filters,
    scratch: Scratch,
    items: np.ndarray,
    bins: np.ndarray,
    sizes: np.ndarray,
) -> int:
    scores, marked, touched = scratch
    allowed, linked, values = filters.allowed, seeds.linked, seeds.values
    reached = 0
    for span in range(len(seeds.bounds) - 1):
        weights, seed = seeds.weights, span // LINKED_COUNT
        pull = np.float32(
            _PULLS[span % LINKED_COUNT] * (0.2 * weights[seed, 0] + weights[seed, 1] + weights[seed, 2])
        )
        # The strongest links find the candidates. The weaker half only helps to order them.
        start, end = seeds.bounds[span], seeds.bounds[span + 1] if pull else 0
        if span % LINKED_COUNT < len(TABLE_NAMES) and len(seeds.items) > _FEW_SEEDS:
            end = (start + end + 1) // 2
        for place in range(np.uint64(start), np.uint64(end)):
            item = linked[place]
            score = scores[item]
            prefetch(boosts, np.uint64(item))
            touched[np.uint32(reached)] = item
            reached += score == 0
            scores[item] = score + (pull * values[place] + np.float32(1e-20))

    # A histogram finds the bar for the best, at a fraction of a heap's cost.
    bar = 1
    for place in range(reached):
        item = np.uint32(touched[place])
        score = np.float32(scores[item] * boosts[item] * np.float32(allowed[item] > marked[item]))
        bins[place] = (score.view(np.int32) >> _BIN_SHIFT) & (_BINS - 1)
        scores[item], bar = 0, max(bar, int(bins[place]))
    for place in range(reached):
        sizes[bins[place]] += 1
    room = _LINKED_PLACES - count
    while bar > 1 and sizes[bar] <= room:
        room, bar = room - sizes[bar], bar - 1
    for place in range(reached):
        if bins[place] >= bar and (bins[place] > bar or room > 0):
            room -= bins[place] == bar
            items[count], marked[touched[place]] = touched[place], True
            count += 1

    for filler in (filters.trending.item_indices, filters.popular.item_indices):
        for other in filler:
            if count == CANDIDATE_COUNT:
                break
            if allowed[other] and not marked[other]:
                items[count], marked[other] = other, True
                count += 1
    for place in range(count):
        marked[items[place]] = False
    return count
