"""The network that turns an item's features into its score."""

from typing import Any, NamedTuple

import numpy as np

from vicino_core.numeric.arrays import SIMD_WIDTH, read_only
from vicino_core.numeric.jit import jit_fastmath, jit_inner
from vicino_core.numeric.simd import load, rectified, repeat, repeat_at, times, times_plus, total
from vicino_engine.methods.learned.feature_registry import FEATURE_COUNT, PROFILE_AT

UNITS = 2 * SIMD_WIDTH
_SIGNS_AT = FEATURE_COUNT * UNITS
_LINEAR_AT = _SIGNS_AT + UNITS


class Network(NamedTuple):
    """A network in the layout that `logits_of` reads."""

    weights: np.ndarray
    # The items' features that any unit weighs. A log without ratings or tags leaves many out.
    used: np.ndarray


def packed(network: np.ndarray) -> Network:
    """Pack a network that comes as a row of weights per unit.

    Row 0 is linear. The rest are rectified: odd rows add, and even ones subtract.
    """
    hidden = np.pad(network[1:], ((0, UNITS + 1 - len(network)), (0, 0)))
    weights = np.concatenate([hidden.T.ravel(), np.resize([1, -1], UNITS), network[0]])
    used = np.flatnonzero(hidden[:, :PROFILE_AT].any(0))
    return Network(read_only(weights, np.float32), read_only(used, np.int64))


@jit_fastmath
def logits_of(network: Network, features: np.ndarray) -> np.ndarray:
    """The logit of each of one profile's rows.

    Three rows at a time keep the registers full.
    """
    logits, last = np.empty(len(features), np.float32), len(features) - 1
    weights = network.weights
    low = high = repeat(0)
    for feature in range(PROFILE_AT, FEATURE_COUNT if len(features) else 0):
        value, at = repeat_at(features, feature), feature * UNITS
        low, high = (
            times_plus(value, load(weights, at), low),
            times_plus(value, load(weights, at + SIMD_WIDTH), high),
        )
    for a in range(0, len(features), 3):
        b, c = min(a + 1, last), min(a + 2, last)
        a_low, a_high, b_low, b_high, c_low, c_high = low, high, low, high, low, high
        for feature in network.used:
            a_value = repeat_at(features, a * FEATURE_COUNT + feature)
            b_value = repeat_at(features, b * FEATURE_COUNT + feature)
            c_value = repeat_at(features, c * FEATURE_COUNT + feature)
            lows, highs = load(weights, feature * UNITS), load(weights, feature * UNITS + SIMD_WIDTH)
            a_low, a_high = times_plus(a_value, lows, a_low), times_plus(a_value, highs, a_high)
            b_low, b_high = times_plus(b_value, lows, b_low), times_plus(b_value, highs, b_high)
            c_low, c_high = times_plus(c_value, lows, c_low), times_plus(c_value, highs, c_high)
        logits[a] = _output(weights, features, a, a_low, a_high)
        logits[b] = _output(weights, features, b, b_low, b_high)
        logits[c] = _output(weights, features, c, c_low, c_high)
    return logits


@jit_inner
def _output(weights: np.ndarray, features: np.ndarray, row: int, low: Any, high: Any) -> float:
    signs = load(weights, _SIGNS_AT)
    terms = times_plus(rectified(low), signs, times(rectified(high), signs))
    for at in range(0, FEATURE_COUNT, SIMD_WIDTH):
        terms = times_plus(load(features, row * FEATURE_COUNT + at), load(weights, _LINEAR_AT + at), terms)
    return total(terms)
