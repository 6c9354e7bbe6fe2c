"""What each item of a profile adds to the network's scores."""

import numpy as np

from vicino_core.native import kernel
from vicino_core.ranking.auto.features import TASTE_AT, describe
from vicino_core.ranking.auto.network import logits_of
from vicino_core.ranking.auto.seeds import Seeds, seeds_of
from vicino_core.ranking.auto.signals import LINKED_COUNT, PULSE_AT, Signals


@kernel
def falls_without_each_seed(
    opinions: np.ndarray, items: np.ndarray, signals: Signals, network: np.ndarray, scratch: np.ndarray
) -> np.ndarray:
    """Seeds × items: how far the item's logit falls when that seed's evidence is taken away."""
    seeds = seeds_of(opinions, signals)
    features = describe(opinions, seeds, items, signals, scratch)
    whole, rest = logits_of(network, features), features.copy()
    falls = np.empty((len(seeds.items), len(items)), np.float32)
    for seed in range(len(falls)):
        bounds = seeds.bounds[seed * LINKED_COUNT : (seed + 1) * LINKED_COUNT + 1]
        alone = Seeds(
            seeds.items[seed : seed + 1], seeds.weights[seed : seed + 1], bounds, seeds.linked, seeds.values
        )
        own = describe(opinions[:0], alone, items, signals, scratch)
        for row in range(len(items)):
            for column in range(PULSE_AT):
                total, part = features[row, column], own[row, column]
                if column < TASTE_AT:  # these features are signed roots of sums
                    left = total * abs(total) - part * abs(part)
                    rest[row, column] = np.copysign(np.sqrt(abs(left)), left) if part else total
                else:
                    rest[row, column] = total - part
        without = logits_of(network, rest)
        for place in range(len(items)):
            falls[seed, place] = whole[place] - without[place]
    return falls
