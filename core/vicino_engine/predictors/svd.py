"""Biased matrix factorisation, with a Bayesian fit."""

from collections.abc import Mapping

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr, rows_of_entries
from vicino_core.numeric.jit import jit_noalloc
from vicino_engine.predictors.contract import Pairs
from vicino_engine.predictors.factors.gibbs import Plan, draws
from vicino_engine.predictors.factors.least_squares import PIN, Weights, dots, pinned, solve_rows
from vicino_engine.predictors.factors.posterior import Posterior, posterior_of
from vicino_engine.predictors.latent import LatentModel
from vicino_engine.ratings import Ratings


class Svd(LatentModel):
    """r̂ = b_i + q_i·p_u, where p_u, which includes the user's bias, is regressed on the live profile.

    Uncertain item factors shrink p_u, as they do on average in the chain. Without that, the factors of a
    rare item would hand its few raters their own ratings back as evidence.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(arrays)
        self.vectors, self._weights, self._doubts, self._doubt_shares = (
            read_only(arrays[name], np.float32)
            for name in ("item_vector", "item_weight", "item_doubt", "doubt_shares")
        )
        self._precision = user_precision(self.vectors.shape[1])

    @staticmethod
    def plan(rows: Csr, effort: float) -> Plan:
        return Plan.of(rows, effort)

    @classmethod
    def learn(cls, ratings: Ratings, effort: float) -> dict[str, np.ndarray]:
        rows = ratings.matrix
        users, items = (np.zeros((count, 0), np.float32) for count in (rows.row_count, rows.column_count))
        return cls.stored(posterior_of(draws(rows, users, items, cls.plan(rows, effort))))

    @staticmethod
    def stored(posterior: Posterior) -> dict[str, np.ndarray]:
        """A posterior as the model's arrays."""
        return {
            "item_vector": posterior.vectors,
            "item_weight": posterior.weights,
            "item_doubt": posterior.doubts,
            "doubt_shares": posterior.doubt_shares,
        }

    def expected(self, live: Csr) -> np.ndarray:
        """Each user's vector before any rating's value is known."""
        return np.zeros((live.row_count, self.vectors.shape[1]), np.float32)

    def fold_in(self, live: Csr) -> np.ndarray:
        """Each live profile's vector, by ridge regression on its items' vectors."""
        pulls = self.expected(live)
        ridges = np.zeros(pulls.shape, np.float32)
        add_doubt(live.indptr, live.indices, self._weights, self._doubts, self._doubt_shares, pulls, ridges)
        weights = Weights(np.ones(len(pulls), np.float32), self._weights)
        return solve_rows(live, self.vectors, weights, self._precision, pulls, ridges=ridges).means

    def residuals(self, live: Csr, users: np.ndarray) -> np.ndarray:
        return live.values - dots(users, rows_of_entries(live.indptr), self.vectors, live.indices)

    def score(self, live: Ratings, pairs: Pairs) -> np.ndarray:
        return dots(self.fold_in(live.matrix), pairs.rows, self.vectors, pairs.item_indices)


def user_precision(width: int) -> np.ndarray:
    """The prior precision of a user's vector, whose last lane is held at 1."""
    return read_only(pinned(np.eye(width - 1), -1), np.float32)


@jit_noalloc
def add_doubt(
    indptr: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    doubts: np.ndarray,
    shares: np.ndarray,
    pulls: np.ndarray,
    ridges: np.ndarray,
) -> None:
    """Fill in each user's `ridges` from the doubt about their items, and scale their `pulls` to match."""
    for row in range(len(pulls)):
        doubt = 0.0
        for at in range(indptr[row], indptr[row + 1]):
            doubt += weights[items[at]] * doubts[items[at]]
        for lane in range(len(shares)):
            ridges[row, lane] = doubt * shares[lane]
            pulls[row, lane] *= 1 + ridges[row, lane]
        pulls[row, len(shares)] = PIN
