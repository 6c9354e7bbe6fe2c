"""Ratings as a few ordered levels, for the models that treat them so."""

import numpy as np

_MOST_LEVELS = 11


def levels_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cuts between levels, and each level's mean rating. Finer scales are cut by quantile."""
    sample = values[:: 1 + len(values) // 1_000_000] if len(values) else np.zeros(1, np.float32)
    distinct = np.unique(sample)
    below = distinct[:-1]
    if len(distinct) > _MOST_LEVELS:
        quantiles = np.quantile(sample, np.arange(1, _MOST_LEVELS) / _MOST_LEVELS, method="lower")
        # The rating below each quantile ends a level too, if many share the quantile's own.
        spots = np.searchsorted(distinct, quantiles)
        spots[:-1] -= (spots[:-1] == spots[1:]) & (spots[:-1] > 0)
        below = distinct[np.unique(np.minimum(spots, len(distinct) - 2))]
    cuts = (below.astype(np.float64) + distinct[np.searchsorted(distinct, below) + 1]) / 2
    levels = np.searchsorted(cuts, sample)
    return cuts, np.bincount(levels, sample) / np.bincount(levels)
