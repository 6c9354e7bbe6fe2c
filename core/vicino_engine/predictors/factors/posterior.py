"""Condenses a chain of draws into one vector per item, so that a live profile needs one regression."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from vicino_engine.predictors.factors.gibbs import Draw


class Posterior(NamedTuple):
    """The items' vectors and their uncertainty, in a basis where users are standard normal around their
    regression.
    """

    vectors: np.ndarray  # per item: factors, then the bias; the user's bias is among the factors
    weights: np.ndarray  # per item: the precision of a rating
    doubts: np.ndarray  # per item: the total variance of its factors
    doubt_shares: np.ndarray  # per factor: its usual share of that
    coefficients: np.ndarray


def posterior_of(draws: Iterable[Draw]) -> Posterior:
    """The average of the draws.

    Factors are defined only up to a rotation, in which the chain drifts. So each draw is first turned to
    match those before it (Procrustes).
    """
    nothing: Any = 0
    factors = biases = weights = squares = scatter = coefficients = count = nothing
    for users, items, noise_precision in draws:
        whiten, unwhiten = users.whitener()
        means, drawn = items.solved.means, items.solved.draws[:, :-1]
        emphasis = np.sqrt(items.counts + 1, dtype=np.float32)[:, None]
        turn = np.eye(len(whiten))
        if count:
            left, _, right = np.linalg.svd(unwhiten @ (means[:, :-1].T @ (emphasis * factors)))
            turn = left @ right
        basis = (unwhiten.T @ turn).astype(np.float32)
        drawn = drawn @ basis
        count += 1
        # Conditional means average to the same as draws, with less noise.
        factors = factors + means[:, :-1] @ basis
        biases = biases + means[:, -1] + means[:, :-1] @ users.mean().astype(np.float32)
        squares = squares + np.einsum("ij,ij->i", drawn, drawn).astype(np.float64)
        drawn *= emphasis
        scatter = scatter + (drawn.T @ drawn).astype(np.float64)
        usual_rater = users.reliability @ users.counts / max(users.counts.sum(), 1) or 1.0
        weights = weights + noise_precision * usual_rater * items.reliability
        coefficients = coefficients + users.coefficients[1:] @ whiten @ turn

    factors = factors.astype(np.float64) / count
    shares, axes = np.linalg.eigh(scatter / count - (emphasis * factors).T @ (emphasis * factors))
    shares = np.maximum(shares, 1e-12)
    summary = (
        np.column_stack([factors @ axes, biases / count]),
        weights / count,
        np.maximum(squares / count - np.square(factors).sum(axis=1), 0),
        shares / shares.sum(),
        coefficients / count @ axes,
    )
    return Posterior(*(array.astype(np.float32) for array in summary))
