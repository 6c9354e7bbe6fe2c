"""Learns how likely a user is to like an item that they meet, and multiplies the network's scores by that.

The network alone learns what people will choose, and they choose much that they then rate low.
"""

import numpy as np
from scipy import optimize, special

from vicino_engine.event_weights import MOST_DISLIKED
from vicino_engine.methods.learned.feature_registry import EVIDENCE_COUNT, FEATURES, LIKING_FEATURES

LEAST_DISLIKES = 100
# The power of the chance. A greater one gives fewer hits on low ratings, and soon fewer on likes too.
_POWER = 2.0
_PENALTY = 100.0
# Rectified units that come close to -log(chance) of the log odds: where each sets in, and its slope.
_HINGES = ((3.2, 0.12), (1.2, 0.3), (-0.3, 0.4))
LIKING_UNITS = 2 * len(_HINGES)


def liking_units(rows: np.ndarray, strengths: np.ndarray, standardise: np.ndarray) -> np.ndarray:
    """Units to put after a network's own, from the features of the items that users met, and their verdicts.

    The log odds are a logistic regression, in which evidence can only count for an item.
    """
    inputs, is_liked = (rows @ standardise.T).astype(np.float64), strengths > 0
    # A low rating counts for more than a middling one.
    weights = np.where(is_liked, 1, 0.1 + 1.5 * (strengths / MOST_DISLIKED).clip(0, 1))
    penalties = np.append(np.full(inputs.shape[1] - 1, _PENALTY), 0)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ coefficients
        value = weights @ np.logaddexp(0, np.where(is_liked, -odds, odds)) + penalties @ coefficients**2 / 2
        return value, (weights * (special.expit(odds) - is_liked)) @ inputs + penalties * coefficients

    is_rising = (np.arange(len(FEATURES)) < EVIDENCE_COUNT) | np.isin(FEATURES, LIKING_FEATURES)
    bounds = [(0 if rises else None, None) for rises in is_rising]
    fitted = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options={"maxiter": 60})
    units = np.zeros((LIKING_UNITS, len(bounds)), np.float32)
    for unit, (start, slope) in zip(units[1::2], _HINGES, strict=True):  # those that subtract
        unit[:] = -fitted.x @ standardise
        unit[-1] += start
        unit *= _POWER * slope
    return units
