"""The range of ratings, and the one from which an item counts as liked."""

from typing import NamedTuple, Self

import numpy as np

from vicino_core.settings import Settings


class Scale(NamedTuple):
    low: float
    high: float
    liked: float

    @classmethod
    def observed(cls, ratings: np.ndarray) -> Self | None:
        """The scale that these ratings suggest. NaN stands for an event without a rating."""
        given = ratings[~np.isnan(ratings)]
        if not len(given):
            return None
        # One mistyped rating must not drag the mean past all the others.
        sample = given[:: max(1, len(given) // 100_000)]
        usual = np.clip(given, *np.quantile(sample, [0.001, 0.999], method="nearest"))
        return cls(float(str(given.min())), float(str(given.max())), float(usual.mean(dtype=np.float64)))

    @classmethod
    def resolve(cls, observed: Self | None, settings: Settings) -> Self:
        """What the settings declare, and for the rest what the data suggests."""
        low, high = settings.bounds or (observed[:2] if observed else (1.0, 5.0))
        if settings.liked is not None:
            return cls(low, high, settings.rating_value(settings.liked))
        return cls(low, high, observed.liked if observed else (low + high) / 2)
