"""Factorisation that also learns from which items a user rated, and when."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc
from vicino_core.settings.knn import KnnSettings
from vicino_engine.predictors.contract import Pairs
from vicino_engine.predictors.factors.gibbs import draws
from vicino_engine.predictors.factors.implicit import Implicit
from vicino_engine.predictors.factors.least_squares import add_row, dots
from vicino_engine.predictors.factors.posterior import posterior_of
from vicino_engine.predictors.factors.timing import Timing, fit_timing
from vicino_engine.predictors.svd import Svd
from vicino_engine.ratings import Ratings


class Asymmetric(Svd):
    """As `Svd`, but p_u is shrunk towards Σ y_j / √n over the n rated items, as in SVD++, and each item's
    vector towards the like over its raters. A pair with a time also gets the biases of that time.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(arrays)
        self._implicit = read_only(arrays["item_implicit"], np.float32)
        self._by_length = read_only(arrays["offset_and_length_slope"], np.float32)
        self._shortest, self._longest = arrays["length_range"].tolist()

    @classmethod
    def learn(cls, ratings: Ratings, effort: float) -> dict[str, np.ndarray]:
        rows = ratings.matrix
        pattern = rows._replace(values=np.ones(len(rows.values), np.float32)).to_scipy()
        users, items = Implicit.of(pattern), Implicit.of(pattern.T)
        del pattern
        posterior = posterior_of(draws(rows, users.features, items.features, cls.plan(rows, effort)))
        to_vector = np.pad(posterior.coefficients, ((0, 0), (0, 1)))
        lengths = np.diff(rows.indptr) if rows.row_count else np.ones(1, np.int64)
        return cls.stored(posterior) | {
            "item_implicit": (users.embedding @ to_vector).astype(np.float32),
            "offset_and_length_slope": (np.stack([users.offset, users.length_slope]) @ to_vector),
            "length_range": np.array([lengths.min(), lengths.max()]),
        }

    @classmethod
    def fit(cls, ratings: Ratings, knn: KnnSettings, effort: float = 1.0) -> Self:
        timeless = super().fit
        model = timeless(ratings, knn, effort)
        if ratings.timestamps.any():
            model._arrays |= fit_timing(ratings, lambda rest: timeless(rest, knn, effort / 5))._asdict()
        return model

    def score(self, live: Ratings, pairs: Pairs) -> np.ndarray:
        users, (rows, item_indices, timestamps) = self.fold_in(live.matrix), pairs
        scores = dots(users, rows, self.vectors, item_indices)
        if timestamps is None or "time_coefficients" not in self._arrays:
            return scores
        timing = Timing(*(self._arrays[name] for name in Timing._fields))
        residuals = self.residuals(live.matrix, users)
        return scores + timing.shifts(live, residuals, rows, item_indices, timestamps, scores)

    def expected(self, live: Csr) -> np.ndarray:
        vectors = super().expected(live)
        add_implicit(
            live.indptr, live.indices, self._implicit, self._by_length, self._shortest, self._longest, vectors
        )
        return vectors


@jit_noalloc
def add_implicit(
    indptr: np.ndarray,
    items: np.ndarray,
    implicit: np.ndarray,
    by_length: np.ndarray,
    shortest: int,
    longest: int,
    vectors: np.ndarray,
) -> None:
    """Add to each user's vector what the set of rated items says.

    A profile of a length that training never saw counts as one of the nearest length that it did. A shorter
    one is trusted in proportion, so a newcomer starts as the average user.
    """
    for row in range(len(vectors)):
        count = indptr[row + 1] - indptr[row]
        length = min(max(count, shortest), longest)
        trust = min(count / shortest, 1.0)
        each = trust * np.sqrt(length) / max(count, 1)
        for at in range(indptr[row], indptr[row + 1]):
            add_row(vectors, row, each, implicit, items[at])
        add_row(vectors, row, trust, by_length, 0)
        add_row(vectors, row, trust * np.log(length), by_length, 1)
