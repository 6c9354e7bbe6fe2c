"""What each item of a profile adds to the network's scores."""

import numpy as np

from vicino_core.numeric.jit import jit_fastmath
from vicino_engine.methods.learned.feature_inputs import FeatureInputs
from vicino_engine.methods.learned.feature_registry import FACTORS_AT, LINKED_COUNT
from vicino_engine.methods.learned.features import compute_features
from vicino_engine.methods.learned.network import Network, logits_of
from vicino_engine.methods.learned.profile import Profile
from vicino_engine.methods.learned.seeds import Seeds


@jit_fastmath
def seed_contributions(
    profile: Profile,
    items: np.ndarray,
    inputs: FeatureInputs,
    network: Network,
    scratch: np.ndarray,
) -> np.ndarray:
    """Seeds × items: how far the item's logit falls when that seed's links and terms are taken away.

    Broad taste is left out. By that, every seed adds a little to every popular item.
    """
    seeds, nothing = profile.seeds, profile.preferences[:0]
    features = compute_features(profile, items, inputs, scratch)
    whole, rest = logits_of(network, features), features.copy()
    falls = np.empty((len(seeds.items), len(items)), np.float32)
    for seed in range(len(falls)):
        bounds = seeds.bounds[seed * LINKED_COUNT : (seed + 1) * LINKED_COUNT + 1]
        alone = Seeds(
            seeds.items[seed : seed + 1], seeds.weights[seed : seed + 1], bounds, seeds.linked, seeds.values
        )
        own = compute_features(Profile(nothing, nothing, profile.habits[:0], alone), items, inputs, scratch)
        for row in range(len(items)):
            for column in range(FACTORS_AT):  # these features are signed roots of sums
                total, part = features[row, column], own[row, column]
                left = total * abs(total) - part * abs(part)
                rest[row, column] = np.copysign(np.sqrt(abs(left)), left) if part else total
        without = logits_of(network, rest)
        for place in range(len(items)):
            falls[seed, place] = whole[place] - without[place]
    return falls
