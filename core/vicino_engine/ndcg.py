"""Normalised discounted cumulative gain: how high in a list the wanted items stand."""

import numpy as np


def discounts(length: int) -> np.ndarray:
    """What each place of a list counts for: 1 / log2(place + 1), from place 1."""
    return 1 / np.log2(np.arange(length) + 2)


def ndcg(hits: np.ndarray, wanted_counts: np.ndarray | int = 1) -> np.ndarray:
    """Per list, whose places are the last axis of `hits`, its gain over that of the best possible list."""
    by_place = discounts(hits.shape[-1])
    return hits @ by_place / np.cumsum(by_place)[np.minimum(wanted_counts, len(by_place)) - 1]
