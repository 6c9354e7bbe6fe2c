"""Seeded samples of ratings, for whatever is learned or chosen on ratings that a model has not seen.

Evaluation has splits of its own: they divide a snapshot's events by user and time, under the user's seed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vicino_core.numeric.csr import rows_of_entries
from vicino_engine.predictors.contract import Pairs, Predictor
from vicino_engine.ratings import Ratings


class Fold(NamedTuple):
    """The ratings that are left, and the pairs that were held out of them."""

    rest: Ratings
    pairs: Pairs
    values: np.ndarray

    def predictions(self, predictor: Predictor) -> np.ndarray:
        users = np.arange(self.rest.matrix.row_count)
        return predictor.predict(self.rest, users, self.pairs)[0]


def of_some_users(ratings: Ratings, most: int) -> np.ndarray:
    """A flag per entry, set for those of random users who together have about `most` ratings."""
    lengths = np.diff(ratings.matrix.indptr)
    order = np.random.default_rng(0).permutation(len(lengths))
    chosen = np.empty(len(lengths), bool)
    chosen[order] = np.cumsum(lengths[order]) - lengths[order] < most
    return np.repeat(chosen, lengths)


def sample(ratings: Ratings, most: int) -> Ratings:
    """About `most` of the ratings, in whole profiles. The other users' rows are empty."""
    return ratings.only(of_some_users(ratings, most))


def rating_folds(ratings: Ratings, count: int, among: np.ndarray | None = None) -> Iterator[Fold]:
    """Deal the ratings, or those marked in `among`, into `count` folds at random."""
    positions = np.arange(len(ratings.matrix.values)) if among is None else np.flatnonzero(among)
    # Seeded by the count, so that a split inside another is unrelated to it.
    dealt = np.random.default_rng(count).permutation(positions)
    for fold in range(count):
        held = np.zeros(len(ratings.matrix.values), bool)
        held[dealt[fold::count]] = True
        matrix, timestamps = ratings.only(held)
        yield Fold(
            ratings.only(~held),
            Pairs(rows_of_entries(matrix.indptr), matrix.indices, timestamps),
            matrix.values,
        )
