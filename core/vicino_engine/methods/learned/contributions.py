"""What each item of a profile adds to the network's scores."""

import numpy as np

from vicino_core.numeric.jit import jit_fastmath
from vicino_engine.methods.learned.feature_inputs import FeatureInputs
from vicino_engine.methods.learned.feature_registry import EVIDENCE_COUNT, FACTORS_AT, LINKED_COUNT
from vicino_engine.methods.learned.features import compute_features
from vicino_engine.methods.learned.network import logits_of
from vicino_engine.methods.learned.seeds import Seeds, seeds_of


@jit_fastmath
def seed_contributions(
    preferences: np.ndarray,
    items: np.ndarray,
    inputs: FeatureInputs,
    network: np.ndarray,
    scratch: np.ndarray,
) -> np.ndarray:
    """Seeds × items: how far the item's logit falls when that seed's evidence is taken away."""
    seeds = seeds_of(preferences, inputs)
    features = compute_features(preferences, seeds, items, inputs, scratch)
    whole, rest = logits_of(network, features), features.copy()
    falls = np.empty((len(seeds.items), len(items)), np.float32)
    for seed in range(len(falls)):
        bounds = seeds.bounds[seed * LINKED_COUNT : (seed + 1) * LINKED_COUNT + 1]
        alone = Seeds(
            seeds.items[seed : seed + 1], seeds.weights[seed : seed + 1], bounds, seeds.linked, seeds.values
        )
        own = compute_features(preferences[:0], alone, items, inputs, scratch)
        for row in range(len(items)):
            for column in range(EVIDENCE_COUNT):
                total, part = features[row, column], own[row, column]
                if column < FACTORS_AT:  # these features are signed roots of sums
                    left = total * abs(total) - part * abs(part)
                    rest[row, column] = np.copysign(np.sqrt(abs(left)), left) if part else total
                else:
                    rest[row, column] = total - part
        without = logits_of(network, rest)
        for place in range(len(items)):
            falls[seed, place] = whole[place] - without[place]
    return falls
