"""The features of a candidate by itself: its traits, its recent events, and how it suits a taste."""

import numpy as np

from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import SIMD_WIDTH
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_inline, jit_inner_fastmath
from vicino_core.numeric.simd import load, repeat, store_totals, times_plus
from vicino_engine.methods.learned.feature_inputs import FeatureInputs, rough_log2
from vicino_engine.methods.learned.feature_registry import (
    COMPARED_TRAITS,
    FACTORS_AT,
    FEATURES,
    PROFILE_AT,
    TRAITS,
    TRENDING_SCALES,
)
from vicino_engine.methods.learned.recent_activity import (
    CLOCK,
    CROWD_SIZE,
    DECAY,
    DISLIKES,
    LAST_WEIGHTY,
    RecentActivity,
)

# Where features lie in a row. The scales, the traits and the views follow their first.
_TRENDING_AT, _IDLE_AT, _DISLIKED_AT, _CROWD_SIZE_AT = (
    FEATURES.index(f"trending.{name}") for name in (TRENDING_SCALES[0], "idle", "disliked", "crowd")
)
_TRAITS_AT, _FIT_AT, _CONTEXT_AT, _CROWD_AT = map(
    FEATURES.index, ("item.popularity", "fit.popularity", "context.last", "crowd.last")
)
_TRAIT_COUNT, _COMPARED_COUNT, _SCALE_COUNT = len(TRAITS), len(COMPARED_TRAITS), len(TRENDING_SCALES)
_LEAST_LEVEL, _LONGEST_IDLE = np.float32(0.1), 8_000
_PRIOR_EVENTS = np.float32(2)  # which keep an item's first few events from saying much


@jit_inner_fastmath
def add_traits(items: np.ndarray, traits: np.ndarray, has_profile: bool, features: np.ndarray) -> None:
    """Add the `item.` features, and the `fit.` ones from the profile's, which the rows have already."""
    for row in range(np.uint64(len(items))):
        known = np.uint64(min(items[row], len(traits) - 1))
        for trait in range(_TRAIT_COUNT):
            features[row, _TRAITS_AT + trait] = traits[known, trait]
        for trait in range(_COMPARED_COUNT if has_profile else 0):
            features[row, _FIT_AT + trait] = abs(traits[known, trait] - features[row, PROFILE_AT + trait])


@jit_inner_fastmath
def fetch_activity(items: np.ndarray, activity: RecentActivity) -> None:
    """Prefetch what `add_activity` reads."""
    size = activity.crowds.shape[1]
    for item in items:
        last = activity.latest[np.uint64(item)]
        if last >= 0:
            for at in (0, CROWD_SIZE):
                prefetch(activity.levels, np.uint64(last * activity.levels.shape[1] + at))
            for at in (0, SIMD_WIDTH):
                prefetch(activity.crowds, np.uint64(activity.events[last].item_row * size + at))


@jit_inner_fastmath
def add_activity(
    items: np.ndarray, activity: RecentActivity, taste: np.ndarray, features: np.ndarray
) -> None:
    """Add the `trending.` and `crowd.` features."""
    events, _, levels, latest, moment, _, crowds = activity
    oldest, now = (
        max(0, moment[0] - RECENT_EVENTS),
        events[moment[0] - 1].clock if moment[0] else np.float32(0),
    )
    for row in range(np.uint64(len(items))):
        if latest[np.uint64(items[row])] < oldest:
            for scale in range(_SCALE_COUNT):
                features[row, _TRENDING_AT + scale] = rough_log2(_LEAST_LEVEL)
            features[row, _IDLE_AT] = rough_log2(_LONGEST_IDLE + 30)
            continue
        last = np.uint64(latest[np.uint64(items[row])])
        since = np.uint64(min(now - levels[last, CLOCK], RECENT_EVENTS))
        for scale in range(_SCALE_COUNT):
            features[row, _TRENDING_AT + scale] = rough_log2(
                levels[last, scale] * DECAY[since, scale] + _LEAST_LEVEL
            )
        features[row, _IDLE_AT] = rough_log2(min(now - levels[last, LAST_WEIGHTY], _LONGEST_IDLE) + 30)
        features[row, _DISLIKED_AT] = levels[last, DISLIKES] / (levels[last, DISLIKES - 1] + _PRIOR_EVENTS)
        left = DECAY[since, _SCALE_COUNT - 1]
        shrinking = left / (left * levels[last, CROWD_SIZE] + _PRIOR_EVENTS)
        features[row, _CROWD_SIZE_AT] = shrinking * levels[last, CROWD_SIZE]
        _put_products(taste, crowds, events[last].item_row, shrinking, features[row, _CROWD_AT:])


@jit_inner_fastmath
def add_tastes(items: np.ndarray, inputs: FeatureInputs, taste: np.ndarray, features: np.ndarray) -> None:
    """Add the `taste.` and `context.` features."""
    for row, item in enumerate(items):
        known = min(item, len(inputs.factors) - 1)
        _put_products(taste, inputs.factors, known, 1, features[row, FACTORS_AT:])
        if len(inputs.contexts) > 1:
            _put_products(taste, inputs.contexts, known, 1, features[row, _CONTEXT_AT:])


@jit_inline
def _put_products(taste: np.ndarray, vectors: np.ndarray, row: int, scale: float, out: np.ndarray) -> None:
    """The product of a row of `vectors` with the profile's taste in each view."""
    size = vectors.shape[1]
    a = b = c = d = repeat(0)
    for axis in range(0, size, SIMD_WIDTH):
        part = load(vectors, row * size + axis)
        a, b = times_plus(part, load(taste, axis), a), times_plus(part, load(taste, size + axis), b)
        c = times_plus(part, load(taste, 2 * size + axis), c)
        d = times_plus(part, load(taste, 3 * size + axis), d)
    store_totals(out, 0, (a, b, c, d), scale)
