"""A profile in the forms that the default ranker reads."""

from typing import NamedTuple

import numpy as np

from vicino_core.numeric.hash_table import Lookup
from vicino_core.numeric.jit import jit_fastmath
from vicino_engine.event_weights import EventWeights
from vicino_engine.habits import HABIT, habits_of
from vicino_engine.methods.learned.feature_inputs import FeatureInputs
from vicino_engine.methods.learned.seeds import Seeds, seeds_of
from vicino_engine.preferences import condense_profile, with_evidence


class Profile(NamedTuple):
    """What the ranker knows of one user."""

    seen: np.ndarray  # a preference per item
    preferences: np.ndarray  # those that are evidence
    habits: np.ndarray  # one for each of those, or none if seen items may not return
    seeds: Seeds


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
    return Profile(seen, preferences, habits, seeds_of(preferences, inputs))
