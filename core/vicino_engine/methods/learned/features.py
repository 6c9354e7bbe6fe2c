"""Works out the network's inputs for some candidates. tests/engine/learned/reference.py has them in NumPy."""

import numpy as np

from vicino_core.events.event import MICROSECONDS
from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import SIMD_WIDTH
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_fastmath, jit_inner_fastmath
from vicino_core.numeric.simd import add_four, load, repeat, repeat_at, signed_roots, store, times_plus, total
from vicino_engine.methods.learned.feature_inputs import FeatureInputs, rough_log2
from vicino_engine.methods.learned.feature_registry import (
    COMPARED_TRAITS,
    EVIDENCE_COUNT,
    FACTORS_AT,
    FEATURE_COUNT,
    FEATURES,
    LINKED_COUNT,
    PROFILE_AT,
    TRAITS,
    TRENDING_SCALES,
    VIEW_COUNT,
)
from vicino_engine.methods.learned.recent_activity import DECAY
from vicino_engine.methods.learned.seeds import SITTING, Seeds

# Where features lie in a row. Those of one source, and the scales and the traits, follow their first.
_TERMS_AT, _TITLE_AT, _TRENDING_AT, _IDLE_AT, _TRAITS_AT, _FIT_AT = map(
    FEATURES.index,
    (
        "terms.last",
        "title.last",
        f"trending.{TRENDING_SCALES[0]}",
        "trending.idle",
        "item.popularity",
        "fit.popularity",
    ),
)
_STRENGTH_AT, _PLACE_AT, _TIME_AT = (
    FEATURES.index(f"again.{name}") for name in ("strength", "place", "time")
)
_LENGTH_AT, _EMPTY_AT, _ABSENCE_AT, _SITTING_AT, _BASKET_AT, _PACE_AT, _BIAS_AT = (
    FEATURES.index(f"profile.{name}")
    for name in ("length", "empty", "absence", "sitting", "basket", "pace", "bias")
)
_TERM_CELLS = 2_048
# Links to items that are not described land in spare rows, which saves a branch. With one such row, each
# sum would wait for the one before.
_SPARE_ROWS = 8
_TRAIT_COUNT, _COMPARED_COUNT, _SCALE_COUNT = len(TRAITS), len(COMPARED_TRAITS), len(TRENDING_SCALES)
_MINUTE = 60 * MICROSECONDS
assert VIEW_COUNT == 4, "`add_four` adds a link to all the views at once"


@jit_fastmath
def compute_features(
    preferences: np.ndarray, seeds: Seeds, items: np.ndarray, inputs: FeatureInputs, scratch: np.ndarray
) -> np.ndarray:
    """A row of FEATURES per item. `scratch` has a zero per known item, and is left so."""
    rows = np.empty((_SPARE_ROWS + len(items), FEATURE_COUNT), np.float32)
    row_of, features = scratch.view(np.uint16), rows[_SPARE_ROWS:]
    clock = max(inputs.activity.moment[1], preferences[0].timestamp if len(preferences) else 0)
    shared = np.zeros(FEATURE_COUNT, np.float32)
    _add_profile_features(preferences, inputs.traits, clock, shared)
    _begin_rows(items, inputs, shared, row_of, rows)
    if len(seeds.items):
        _add_links(seeds, row_of, np.zeros(len(rows), np.float32), rows)
        if len(inputs.content.terms.values):
            owners, sums = np.zeros(_TERM_CELLS, np.int32), np.empty((_TERM_CELLS, VIEW_COUNT), np.float32)
            _add_terms(seeds, items, inputs.content.terms, owners, sums, features)
        _add_factors(
            seeds,
            items,
            inputs.factors,
            np.zeros((VIEW_COUNT, inputs.factors.shape[1]), np.float32),
            features,
        )
    _add_item_features(preferences, items, inputs, clock, row_of, features)
    return features


@jit_inner_fastmath
def _begin_rows(
    items: np.ndarray, inputs: FeatureInputs, shared: np.ndarray, row_of: np.ndarray, rows: np.ndarray
) -> None:
    """Start each row with the profile's features, and prefetch its item's data, which lies scattered in
    memory.
    """
    for row in range(len(rows)):
        for at in range(0, FEATURE_COUNT, SIMD_WIDTH):
            store(rows, row * FEATURE_COUNT + at, load(shared, at))
    for place, signed in enumerate(items):
        item, known = np.uint64(signed), np.uint64(min(signed, len(inputs.traits) - 1))
        row_of[item] = _SPARE_ROWS + place
        prefetch(inputs.content.terms.indptr, item)
        prefetch(inputs.activity.latest, item)
        prefetch(inputs.traits, known * np.uint64(_TRAIT_COUNT))
        for at in (0, SIMD_WIDTH):
            prefetch(inputs.factors, known * np.uint64(inputs.factors.shape[1]) + np.uint64(at))


@jit_inner_fastmath
def _add_item_features(
    preferences: np.ndarray,
    items: np.ndarray,
    inputs: FeatureInputs,
    clock: int,
    row_of: np.ndarray,
    features: np.ndarray,
) -> None:
    """Take the roots of the evidence, and add the features of trending, traits, fit and repeats."""
    _, levels, latest, moment = inputs.activity
    traits, now = inputs.traits, moment[0]
    for row in range(np.uint64(len(items))):
        # The tenth piece of evidence says less than the first.
        for at in range(0, EVIDENCE_COUNT, SIMD_WIDTH):
            start = np.int64(row) * FEATURE_COUNT + at
            store(features, start, signed_roots(load(features, start), min(SIMD_WIDTH, FACTORS_AT - at)))
        item, known = np.uint64(items[row]), np.uint64(min(items[row], len(traits) - 1))
        idle = min(now - latest[item], RECENT_EVENTS) if latest[item] >= 0 else RECENT_EVENTS
        for scale in range(_SCALE_COUNT):
            level = (
                levels[latest[item], scale] * DECAY[np.uint64(idle), scale]
                if idle < RECENT_EVENTS
                else np.float32(0)
            )
            features[row, _TRENDING_AT + scale] = rough_log2(level + np.float32(0.1))
        features[row, _IDLE_AT] = rough_log2(idle + 30)
        for trait in range(_TRAIT_COUNT):
            features[row, _TRAITS_AT + trait] = traits[known, trait]
        for trait in range(_COMPARED_COUNT):
            gap = abs(traits[known, trait] - features[row, PROFILE_AT + trait])
            features[row, _FIT_AT + trait] = gap if len(preferences) else np.float32(0)

    for place, preference in enumerate(preferences):
        if preference.item >= 0 and row_of[preference.item]:
            own = row_of[preference.item] - _SPARE_ROWS
            features[own, _STRENGTH_AT] = preference.strength
            features[own, _PLACE_AT] = rough_log2(place + 2)
            features[own, _TIME_AT] = rough_log2(2 + (clock - preference.timestamp) / _MINUTE)
    for item in items:
        row_of[np.uint64(item)] = 0


@jit_inner_fastmath
def _add_links(seeds: Seeds, row_of: np.ndarray, cells: np.ndarray, rows: np.ndarray) -> None:
    """Add the evidence of the linked sources: each link's value, times its seed's weight in each view."""
    _, weights, bounds, linked, values = seeds
    for seed in range(len(weights)):
        first, weights_at = seed * LINKED_COUNT, seed * VIEW_COUNT
        for source in range(LINKED_COUNT - 1):
            for place in range(np.uint64(bounds[first + source]), np.uint64(bounds[first + source + 1])):
                row = max(np.int64(row_of[linked[place]]), np.int64(place) & (_SPARE_ROWS - 1))
                add_four(rows, row * FEATURE_COUNT + source * VIEW_COUNT, weights, weights_at, values[place])
        # One title that is much alike, such as a sequel's, says more than many that share a word.
        start, end = np.uint64(bounds[first + LINKED_COUNT - 1]), np.uint64(bounds[first + LINKED_COUNT])
        for place in range(start, end):
            cells[row_of[linked[place]]] += values[place]
        for place in range(start, end):
            row = np.int64(row_of[linked[place]])
            likeness, cells[row] = cells[row], 0
            add_four(rows, row * FEATURE_COUNT + _TERMS_AT, weights, weights_at, likeness * likeness)


@jit_inner_fastmath
def _add_terms(
    seeds: Seeds, items: np.ndarray, terms: Csr, owners: np.ndarray, sums: np.ndarray, features: np.ndarray
) -> None:
    """Add the cosines of titles and of tags.

    Where two terms want one hash cell, the newer seed's keeps it.
    """
    indptr, term_indices, values, _ = terms
    for item in items:
        prefetch(term_indices, np.uint64(indptr[np.uint64(item)]))
        prefetch(values, np.uint64(indptr[np.uint64(item)]))
    for seed, item in enumerate(seeds.items):
        for place in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
            cell = term_indices[place] & (_TERM_CELLS - 1)
            if not owners[cell]:
                owners[cell] = term_indices[place] + 1
                for view in range(VIEW_COUNT):
                    sums[cell, view] = 0
            if owners[cell] == term_indices[place] + 1:
                add_four(sums, cell * VIEW_COUNT, seeds.weights, seed * VIEW_COUNT, values[place])
    for row, item in enumerate(items):
        for place in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
            cell = term_indices[place] & (_TERM_CELLS - 1)
            if owners[cell] == term_indices[place] + 1:
                at = row * FEATURE_COUNT + _TITLE_AT + (term_indices[place] & 1) * VIEW_COUNT
                add_four(features, at, sums, cell * VIEW_COUNT, values[place])


@jit_inner_fastmath
def _add_factors(
    seeds: Seeds, items: np.ndarray, factors: np.ndarray, own: np.ndarray, features: np.ndarray
) -> None:
    """Add each item's product with the profile's factors in each view, which are summed into `own`."""
    size = factors.shape[1]
    for seed, item in enumerate(seeds.items):
        start = min(item, len(factors) - 1) * size
        for view in range(VIEW_COUNT):
            weight = repeat_at(seeds.weights, seed * VIEW_COUNT + view)
            for axis in range(0, size, SIMD_WIDTH):
                at = view * size + axis
                store(own, at, times_plus(weight, load(factors, start + axis), load(own, at)))
    for row, item in enumerate(items):
        start = min(item, len(factors) - 1) * size
        for view in range(VIEW_COUNT):
            products = repeat(0)
            for axis in range(0, size, SIMD_WIDTH):
                products = times_plus(load(factors, start + axis), load(own, view * size + axis), products)
            features[row, FACTORS_AT + view] = total(products)


@jit_inner_fastmath
def _add_profile_features(
    preferences: np.ndarray, traits: np.ndarray, clock: int, profile: np.ndarray
) -> None:
    """Add the `profile.` features. They ignore ratings, so a better rating can only add evidence."""
    newest = preferences[0].timestamp if len(preferences) else clock
    sitting = basket = 0
    pace, whole, fading = 0.0, 1e-9, 1.0
    for place, preference in enumerate(preferences):
        age = newest - preference.timestamp
        if age > SITTING and fading < 0.01:
            break
        sitting, basket = sitting + (age <= SITTING), basket + (age == 0)
        fading *= 0.85 if place and preference.timestamp < preferences[place - 1].timestamp else 1.0
        if fading >= 0.01 and preference.item >= 0:
            pace, whole = pace + fading * rough_log2(1 + age / MICROSECONDS), whole + fading
            for trait in range(_COMPARED_COUNT):
                profile[PROFILE_AT + trait] += fading * traits[min(preference.item, len(traits) - 1), trait]
    for trait in range(_COMPARED_COUNT):
        profile[PROFILE_AT + trait] /= whole
    profile[_LENGTH_AT] = rough_log2(1 + len(preferences))
    profile[_EMPTY_AT] = len(preferences) == 0
    profile[_ABSENCE_AT] = rough_log2(1 + min((clock - newest) / _MINUTE, 1e6))
    profile[_SITTING_AT] = rough_log2(1 + sitting)
    profile[_BASKET_AT] = rough_log2(1 + basket)
    profile[_PACE_AT] = pace / whole
    profile[_BIAS_AT] = 1
