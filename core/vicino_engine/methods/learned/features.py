"""Works out the network's inputs for some candidates. tests/engine/learned/reference.py has them in NumPy."""

import numpy as np

from vicino_core.numeric.arrays import SIMD_WIDTH
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_fastmath, jit_inner_fastmath
from vicino_core.numeric.simd import add_four, load, repeat_at, signed_roots, store, times_plus
from vicino_engine.items.content import KINDS
from vicino_engine.methods.learned.feature_inputs import FeatureInputs
from vicino_engine.methods.learned.feature_registry import (
    FACTORS_AT,
    FEATURE_COUNT,
    FEATURES,
    LINKED_COUNT,
    TRAITS,
    VIEW_COUNT,
)
from vicino_engine.methods.learned.item_features import add_activity, add_tastes, add_traits, fetch_activity
from vicino_engine.methods.learned.profile import Profile
from vicino_engine.methods.learned.profile_features import add_habits, add_profile_features
from vicino_engine.methods.learned.seeds import Seeds

# Where features lie in a row. Those of one source follow their first, and so do the kinds of terms.
_TERMS_AT, _TITLE_AT = FEATURES.index("terms.last"), FEATURES.index("title.last")
_TRAIT_COUNT = len(TRAITS)
_TERM_CELLS = 2_048
# Links to items that are not described land in spare rows, which saves a branch. With one such row, each
# sum would wait for the one before.
_SPARE_ROWS = 8

assert VIEW_COUNT == 4, "`add_four` adds a link to all the views at once"


@jit_fastmath
def compute_features(
    profile: Profile,
    items: np.ndarray,
    inputs: FeatureInputs,
    scratch: np.ndarray,
) -> np.ndarray:
    """A row of FEATURES per item. `scratch` has a zero per known item, and is left so."""
    preferences, seeds = profile.preferences, profile.seeds
    rows = np.empty((_SPARE_ROWS + len(items), FEATURE_COUNT), np.float32)
    row_of, features = scratch.view(np.uint16), rows[_SPARE_ROWS:]
    clock = max(inputs.activity.moment[1], preferences[0].timestamp if len(preferences) else 0)
    shared = np.zeros(FEATURE_COUNT, np.float32)
    add_profile_features(preferences, inputs.traits, clock, shared)
    _begin_rows(items, inputs, shared, row_of, rows)
    taste = np.zeros((VIEW_COUNT, inputs.factors.shape[1]), np.float32)
    if len(seeds.items):
        _add_links(seeds, row_of, np.zeros(len(rows), np.float32), rows)
        if len(inputs.content.terms.values):
            owners, sums = np.zeros(_TERM_CELLS, np.int32), np.empty((_TERM_CELLS, VIEW_COUNT), np.float32)
            _add_terms(seeds, items, inputs.content.terms, owners, sums, features)
        _sum_factors(seeds, inputs.factors, taste)
        _take_roots(features)
    fetch_activity(items, inputs.activity)
    add_traits(items, inputs.traits, len(preferences) > 0, features)
    add_tastes(items, inputs, taste, features)
    add_activity(items, inputs.activity, taste, features)
    add_habits(profile, clock, row_of, rows)
    for item in items:
        row_of[np.uint64(item)] = 0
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
            prefetch(inputs.contexts, known * np.uint64(inputs.factors.shape[1]) + np.uint64(at))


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
    """Add the cosines of each kind of term.

    Where two terms want one hash cell, the newer seed's keeps it.
    """
    indptr, term_indices, values, _ = terms
    for item in items:
        prefetch(term_indices, np.uint64(indptr[np.uint64(item)]))
        prefetch(values, np.uint64(indptr[np.uint64(item)]))
    for seed, item in enumerate(seeds.items):
        for place in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
            cell = term_indices[place] // KINDS & (_TERM_CELLS - 1)
            if not owners[cell]:
                owners[cell] = term_indices[place] + 1
                for view in range(VIEW_COUNT):
                    sums[cell, view] = 0
            if owners[cell] == term_indices[place] + 1:
                add_four(sums, cell * VIEW_COUNT, seeds.weights, seed * VIEW_COUNT, values[place])
    for row, item in enumerate(items):
        for place in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
            cell = term_indices[place] // KINDS & (_TERM_CELLS - 1)
            if owners[cell] == term_indices[place] + 1:
                at = row * FEATURE_COUNT + _TITLE_AT + term_indices[place] % KINDS * VIEW_COUNT
                add_four(features, at, sums, cell * VIEW_COUNT, values[place])


@jit_inner_fastmath
def _sum_factors(seeds: Seeds, factors: np.ndarray, taste: np.ndarray) -> None:
    """Add up the seeds' factors in each view."""
    size = factors.shape[1]
    for seed, item in enumerate(seeds.items):
        start = min(item, len(factors) - 1) * size
        for view in range(VIEW_COUNT):
            weight = repeat_at(seeds.weights, seed * VIEW_COUNT + view)
            for axis in range(0, size, SIMD_WIDTH):
                at = view * size + axis
                store(taste, at, times_plus(weight, load(factors, start + axis), load(taste, at)))


@jit_inner_fastmath
def _take_roots(features: np.ndarray) -> None:
    """The tenth link or shared term says less than the first."""
    for row in range(len(features)):
        for at in range(0, FACTORS_AT, SIMD_WIDTH):
            start = row * FEATURE_COUNT + at
            store(features, start, signed_roots(load(features, start), min(SIMD_WIDTH, FACTORS_AT - at)))
