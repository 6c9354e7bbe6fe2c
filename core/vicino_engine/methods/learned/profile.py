"""A profile in the forms that the default ranker reads."""

from typing import NamedTuple

import numpy as np

from vicino_core.numeric.hash_table import Lookup
from vicino_core.numeric.jit import jit_fastmath, jit_inner_fastmath
from vicino_engine.event_weights import EventWeights
from vicino_engine.habits import HABIT, habits_of
from vicino_engine.methods.learned.feature_inputs import FeatureInputs
from vicino_engine.methods.learned.feature_registry import TRAITS
from vicino_engine.methods.learned.seeds import Seeds, seeds_of
from vicino_engine.preferences import condense_profile, with_evidence

RATING_UNITS = 4  # ratings are compared in quarters of the scale, such as stars
_RATING_TRAIT = TRAITS.index("rating")
_MOST_RATINGS, _PRIOR_FOR_LENIENCY, _PRIOR_FOR_TASTE = 128, 5, 10


class Profile(NamedTuple):
    """What the ranker knows of one user."""

    seen: np.ndarray  # a preference per item
    preferences: np.ndarray  # those that are evidence
    habits: np.ndarray  # one for each of those, or none if seen items may not return
    seeds: Seeds
    leniency: float  # how far the user's ratings lie above the items' usual ones
    surprises: np.ndarray  # the item factors, weighted by how far each rating lies above what that suggests


@jit_fastmath
def profile_of(
    records: np.ndarray,
    event_weights: EventWeights,
    lookup: Lookup,
    inputs: FeatureInputs,
    exclude_seen: bool,
) -> Profile:
    seen = condense_profile(records, event_weights, lookup)
    preferences = with_evidence(seen)
    habits = np.empty(0, HABIT) if exclude_seen else habits_of(records, preferences, lookup)
    sums = np.zeros((2, inputs.factors.shape[1]), np.float32)
    leniency = _weigh_ratings(seen, event_weights, inputs, sums[0], sums[1])
    return Profile(seen, preferences, habits, seeds_of(preferences, inputs), leniency, sums[0])


@jit_inner_fastmath
def _weigh_ratings(
    seen: np.ndarray,
    event_weights: EventWeights,
    inputs: FeatureInputs,
    surprises: np.ndarray,
    plain: np.ndarray,
) -> float:
    """Sum the newest ratings' `surprises`, with `plain` as working space, and return the leniency."""
    unit, count, total = (event_weights.high - event_weights.low) / RATING_UNITS, 0, 0.0
    for preference in seen[: _MOST_RATINGS if unit > 0 else 0]:
        if preference.item >= 0 and not np.isnan(preference.rating):
            item = min(preference.item, len(inputs.traits) - 1)
            above = np.float32(
                (preference.rating - event_weights.liked) / unit - inputs.traits[item, _RATING_TRAIT]
            )
            count, total = count + 1, total + float(above)
            for axis in range(len(plain)):
                surprises[axis] += above * inputs.factors[item, axis]
                plain[axis] += inputs.factors[item, axis]
    leniency = total / (count + _PRIOR_FOR_LENIENCY)
    for axis in range(len(plain)):
        surprises[axis] = (surprises[axis] - leniency * plain[axis]) / (count + _PRIOR_FOR_TASTE)
    return leniency
