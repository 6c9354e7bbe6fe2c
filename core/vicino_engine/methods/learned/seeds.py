"""The seeds: a profile's newest items, weighted in each view. And the links that lead away from them."""

from typing import NamedTuple

import numpy as np

from vicino_core.limits import RECENT_EVENTS, SCORED_PROFILE_LENGTH
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_fastmath, jit_inner_fastmath
from vicino_core.settings.declarations import BUILT_IN_WEIGHTS
from vicino_engine.event_weights import MOST_DISLIKED
from vicino_engine.habits import SITTING
from vicino_engine.items.content import KINDS, TAG
from vicino_engine.methods.learned.feature_inputs import FeatureInputs
from vicino_engine.methods.learned.feature_registry import LINKED_COUNT, VIEW_COUNT

_VIEW = BUILT_IN_WEIGHTS["view"]

_SEEDS = 64  # and those as new as the last of them, so an undated profile counts whole
_FADING = (0.5, 0.85, 0.97, 1.0)  # per view: what a seed weighs against the next newer one
# Seeds of one moment have no order, so the views tell them apart by popularity instead, to these powers.
_TILTS = (1.0, 0.0, -1.0, 0.0)
# Links read per table. A seed gets its share of them, which bounds the cost of a long profile.
_LINKS, _LEAST_LINKS = 1_000, 8
_UNDATED_LINKS = 20_000  # with no newest items to go by, a list rests on many weak links
_FETCHED_LINKS = 64  # of a row; the processor fetches the rest by itself
_RARE_WORD = 160  # its most holders
_FIRST_HOLDERS, _TAG_SEEDS = 16, 4
_FRESH_SEEDS, _FRESH_OTHERS, _FRESH_STEPS = 8, 8, 8


class Seeds(NamedTuple):
    """A profile's newest items, their weights, and the links that lead from them to other items."""

    items: np.ndarray
    weights: np.ndarray  # seeds × VIEWS. A better rating never lowers one
    # The links of seed s from source k are `bounds[s * LINKED_COUNT + k]` up to the next bound.
    bounds: np.ndarray
    linked: np.ndarray
    values: np.ndarray


@jit_fastmath
def seeds_of(preferences: np.ndarray, inputs: FeatureInputs) -> Seeds:
    """The seeds of a profile, from its preferences, newest first."""
    positions = np.empty(SCORED_PROFILE_LENGTH, np.int32)
    count = _choose(preferences, positions)
    items, depths = np.empty(count, np.int32), np.empty(count, np.int32)
    weights = np.empty((count, VIEW_COUNT), np.float32)
    _weigh(preferences, positions, inputs.traits, items, weights, depths)
    room, indptr = 2 * _FRESH_SEEDS * _FRESH_OTHERS * _FRESH_STEPS, inputs.content.terms.indptr
    for seed in range(count):
        room += (LINKED_COUNT + indptr[items[seed] + 1] - indptr[items[seed]]) * depths[seed]
    bounds = np.empty(count * LINKED_COUNT + 1, np.int64)
    seeds = Seeds(items, weights, bounds, np.empty(room, np.uint32), np.empty(room, np.float32))
    _link(seeds, depths, inputs)
    return seeds


@jit_inner_fastmath
def _link(seeds: Seeds, depths: np.ndarray, inputs: FeatureInputs) -> None:
    """Fill in each seed's links from every linked source."""
    items, _, bounds, linked, values = seeds
    terms, holders = inputs.content
    events, trails, _, latest, moment, _, _ = inputs.activity
    _fetch_rows(items, depths, inputs)
    bounds[0] = count = 0
    for seed, item in enumerate(items):
        at = seed * LINKED_COUNT + 1
        for number in range(len(inputs.tables)):
            indptr, neighbors, strengths, _ = inputs.tables[number]
            if item < len(indptr) - 1:
                start, end = indptr[item], min(indptr[item + 1], indptr[item] + depths[seed])
                count = _copy(neighbors, strengths, start, end, inputs.scales[number], linked, values, count)
            bounds[at + number] = count
        if seed < _FRESH_SEEDS and latest[item] >= 0:
            count = _add_fresh(trails, events[latest[item]].last_trusted, moment[0], linked, values, count)
        bounds[at + LINKED_COUNT - 2] = count
        for place in range(terms.indptr[item], terms.indptr[item + 1]):
            term = terms.indices[place]
            start, end, scale = holders.indptr[term], holders.indptr[term + 1], terms.values[place]
            if term % KINDS == TAG:
                # A tag's first holders are enough to reach new items. Sharing a common tag says little.
                scale *= np.float32(min(1.0, _FIRST_HOLDERS / (end - start)) ** 0.5)
                end = min(end, start + _FIRST_HOLDERS * (seed < _TAG_SEEDS))
            elif end - start > min(depths[seed], _RARE_WORD):
                continue
            count = _copy(holders.indices, holders.values, start, end, scale, linked, values, count)
        bounds[at + LINKED_COUNT - 1] = count


@jit_inner_fastmath
def _fetch_rows(items: np.ndarray, depths: np.ndarray, inputs: FeatureInputs) -> None:
    """Prefetch the seeds' table rows.

    They lie scattered in memory, and arrive together if asked for together.
    """
    for number in range(len(inputs.tables)):
        indptr, neighbors, strengths, _ = inputs.tables[number]
        for seed, item in enumerate(items):
            if item < len(indptr) - 1:
                for place in range(indptr[item], indptr[item] + min(depths[seed], _FETCHED_LINKS), 16):
                    prefetch(neighbors, np.uint64(place))
                    prefetch(strengths, np.uint64(place))
    for item in items:
        prefetch(inputs.factors, np.uint64(item * inputs.factors.shape[1]))
        prefetch(inputs.content.terms.indices, np.uint64(inputs.content.terms.indptr[item]))


@jit_inner_fastmath
def _choose(preferences: np.ndarray, positions: np.ndarray) -> int:
    """Put the positions of the preferences that are seeds into `positions`, and return how many."""
    count = 0
    for position, preference in enumerate(preferences):
        is_older = count >= _SEEDS and preference.timestamp < preferences[positions[count - 1]].timestamp
        if is_older or count == SCORED_PROFILE_LENGTH:
            break
        positions[count] = position
        count += preference.item >= 0
    return count


@jit_inner_fastmath
def _weigh(
    preferences: np.ndarray,
    positions: np.ndarray,
    traits: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Fill in each seed's item, its weight in each view, and how many links it reads from a table."""
    count = len(items)
    for view in range(VIEW_COUNT):
        fading, total, start = 1.0, 0.0, 0
        while start < count:
            # Events of one moment have no order, so they share their places' weight.
            timestamp, end, weight = preferences[positions[start]].timestamp, start, 1e-9
            while end < count and preferences[positions[end]].timestamp == timestamp:
                weight, fading, end = weight + fading, fading * _FADING[view], end + 1
            if view == 1 and preferences[positions[0]].timestamp - timestamp > SITTING:
                weight /= 2
            shares = 0.0
            for seed in range(start, end):
                popularity = traits[min(preferences[positions[seed]].item, len(traits) - 1), 0]
                weights[seed, view] = (
                    np.exp2(_TILTS[view] * popularity) if _TILTS[view] and end > start + 1 else 1
                )
                shares += weights[seed, view]
            for seed in range(start, end):
                weights[seed, view] *= weight / shares
            total, start = total + weight, end
        for seed in range(count):
            weights[seed, view] /= total
    for seed in range(count):
        preference = preferences[positions[seed]]
        items[seed] = preference.item
        share = 0.1 * weights[seed, 0] + 0.4 * weights[seed, 1] + 0.5 * weights[seed, 2]
        depths[seed] = max(_LEAST_LINKS, int((_LINKS if preference.timestamp else _UNDATED_LINKS) * share))
        # A middling rating still shows what the user is looking at. An event weaker than a view shows less.
        strength = preference.strength
        attention = max(0.0, 1 - strength / MOST_DISLIKED) if strength < 0 else min(1.0, strength / _VIEW)
        for view in range(VIEW_COUNT - 1):
            weights[seed, view] *= attention
        weights[seed, VIEW_COUNT - 1] *= preference.strength


@jit_inner_fastmath
def _copy(
    items: np.ndarray,
    weights: np.ndarray,
    start: int,
    end: int,
    scale: float,
    linked: np.ndarray,
    values: np.ndarray,
    count: int,
) -> int:
    for step in range(end - start):
        linked[np.uint64(count + step)] = items[np.uint64(start + step)]
        values[np.uint64(count + step)] = scale * weights[np.uint64(start + step)]
    return count + end - start


@jit_inner_fastmath
def _add_fresh(
    trails: np.ndarray, start: int, now: int, linked: np.ndarray, values: np.ndarray, count: int
) -> int:
    """Add links to what others chose just before and after this item, whose latest step is `start`.

    It needs no build, so it knows new items too.
    """
    first, oldest, others = count, max(0, now - RECENT_EVENTS), 0
    while trails[start].position >= oldest and others < _FRESH_OTHERS:
        for direction, pull in ((1, np.float32(2)), (-1, np.float32(1.5))):
            for distance in range(1, _FRESH_STEPS + 1):
                step, at = trails[np.uint64(start + direction * distance)], np.uint64(count)
                if not oldest <= step.position < now:
                    break
                linked[at], values[at] = step.item, pull * step.appeal / np.float32(distance + 2)
                count += 1
        start, others = trails[start].same_item, others + 1
    scale = np.float32(1 / np.sqrt(others + 1))
    for place in range(np.uint64(first), np.uint64(count)):
        values[place] *= scale
    return count
