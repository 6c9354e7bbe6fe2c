"""Bayesian matrix factorisation by Gibbs sampling: every penalty is drawn from the data, and none is tuned.

A user's vector is [bias, factors…, 1] and an item's [1, factors…, bias], so a rating is their dot product.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import SIMD_WIDTH
from vicino_core.numeric.csr import Csr
from vicino_engine.predictors.factors.least_squares import PIN, ROW_COST, Solved, Weights, pinned, solve_rows

# Degrees of freedom of the prior on each user's and item's own noise: how many ratings it takes to move it.
_USER_STEADINESS, _ITEM_STEADINESS = 12.0, 20.0
_PRIOR_SCATTER = 0.5
# Until the factors have grown, a drawn prior would shrink them to nothing, so it is held at this.
_HELD_SWEEPS, _HELD_PRECISION = 4, 8.0
# Ratings without noise would get unbounded weights, which single precision cannot solve with.
_MOST_NOISE_PRECISION, _MOST_RELIABILITY = 50.0, 5.0
_CONSTANT = 10.0  # as a feature it is large, so that its coefficient is hardly shrunk

_WIDE_FROM_RATINGS, _WIDE_FROM_PER_ROW = 500_000, 40
_FEWEST_SWEEPS, _MOST_SWEEPS = 12, 100


class Plan(NamedTuple):
    """A fit's vector width and its sweeps.

    They follow the data's size and never the clock, so a fit can be repeated.
    """

    width: int
    sweeps: int

    @classmethod
    def of(cls, by_user: Csr, effort: float) -> Plan:
        ratings, rows = len(by_user.values), by_user.row_count + by_user.column_count
        blocks = 2 if ratings >= max(_WIDE_FROM_RATINGS, _WIDE_FROM_PER_ROW * rows) else 1
        cost = (2 * ratings + ROW_COST * rows) * blocks**1.5
        # The budget grows with the root of the cost: more data needs fewer draws to average.
        sweeps = min(400_000 / cost**0.5, _MOST_SWEEPS)
        return cls(blocks * SIMD_WIDTH, max(round(effort * sweeps), _FEWEST_SWEEPS))


class FactorSide:
    """The users or the items: their vectors, and the prior around a regression on their features."""

    def __init__(
        self, rows: Csr, features: np.ndarray, width: int, is_user: bool, random: np.random.Generator
    ) -> None:
        self.rows, self._random = rows, random
        self.counts = np.diff(rows.indptr)
        self._pin = -1 if is_user else 0
        self.free: slice = slice(0, -1) if is_user else slice(1, None)
        self._steadiness = _USER_STEADINESS if is_user else _ITEM_STEADINESS
        self.features = np.column_stack([np.full(rows.row_count, _CONSTANT, np.float32), features])
        self._gram, self._penalty = (self.features.T @ self.features).astype(np.float64), 10.0
        self.coefficients = np.zeros((self.features.shape[1], width - 1))
        self.precision = _HELD_PRECISION * np.eye(width - 1)
        self.reliability = np.ones(rows.row_count)
        start = 0.1 * random.standard_normal((rows.row_count, width), np.float32)
        start[:, self._pin] = 1
        self.solved = Solved(start, start, self.reliability)

    def draw_prior(self, hold: bool) -> None:
        """Draw the prior: matrix-normal coefficients, a Wishart precision, and a gamma penalty on the
        coefficients.
        """
        random, vectors, size = self._random, self.solved.draws[:, self.free], len(self.precision)
        root = np.linalg.inv(np.linalg.cholesky(self._gram + self._penalty * np.eye(len(self._gram))))
        noise = random.standard_normal(self.coefficients.shape) @ self.whitener()[1]
        self.coefficients = root.T @ (root @ (self.features.T @ vectors) + noise)
        rest = vectors - self.features @ self.coefficients.astype(np.float32)
        scatter = rest.T @ rest + self._penalty * self.coefficients.T @ self.coefficients
        if not hold:
            freedom = len(vectors) + len(self.coefficients) + size + 2
            bartlett = np.tril(random.standard_normal((size, size)), -1)
            bartlett += np.diag(np.sqrt(random.chisquare(freedom - np.arange(size))))
            half = np.linalg.solve(np.linalg.cholesky(scatter + _PRIOR_SCATTER * np.eye(size)).T, bartlett)
            self.precision = half @ half.T
        length = np.sum(self.coefficients @ self.precision * self.coefficients)
        self._penalty = random.chisquare(self.coefficients.size + 1) / (1 + length)

    def whitener(self) -> tuple[np.ndarray, np.ndarray]:
        """A matrix that makes the prior of row vectors standard normal, and its inverse."""
        root = np.linalg.cholesky(self.precision)
        return root, np.linalg.inv(root)

    def draw_vectors(self, other: FactorSide, noise_precision: float) -> None:
        """Draw this side's vectors and reliabilities, with the other side held still."""
        prior = np.zeros((len(self.coefficients), len(self.precision) + 1), np.float32)
        prior[:, self.free], prior[0, self._pin] = self.coefficients @ self.precision, PIN / _CONSTANT
        self.solved = solve_rows(
            self.rows,
            other.solved.draws,
            Weights(noise_precision * self.reliability, other.reliability),
            pinned(self.precision, self._pin),
            self.features @ prior,
            self._random.standard_normal(self.solved.draws.shape, np.float32),
        )
        drawn = self._random.chisquare(self._steadiness + self.counts)
        misfit = self._steadiness + noise_precision * self.solved.errors
        self.reliability = np.minimum(drawn / misfit, _MOST_RELIABILITY)

    def mean(self) -> np.ndarray:
        """The prior's mean vector. Features other than the constant are centred, so they add nothing."""
        return _CONSTANT * self.coefficients[0]


class Draw(NamedTuple):
    """One state of the chain."""

    users: FactorSide
    items: FactorSide
    noise_precision: float


def draws(by_user: Csr, user_features: np.ndarray, item_features: np.ndarray, plan: Plan) -> Iterator[Draw]:
    """The chain, after its burn-in. Each draw is overwritten by the next."""
    random = np.random.default_rng(0)
    users = FactorSide(by_user, user_features, plan.width, True, random)
    items = FactorSide(by_user.transposed(), item_features, plan.width, False, random)
    noise_precision = 1.5
    for sweep in range(plan.sweeps):
        for side, other in (users, items), (items, users):
            side.draw_prior(hold=sweep < _HELD_SWEEPS)
            side.draw_vectors(other, noise_precision)
        drawn = random.chisquare(len(by_user.values) + 1) / (1 + items.solved.errors @ items.reliability)
        noise_precision = min(drawn, _MOST_NOISE_PRECISION)
        if sweep >= _HELD_SWEEPS + plan.sweeps // 6:
            yield Draw(users, items, noise_precision)
