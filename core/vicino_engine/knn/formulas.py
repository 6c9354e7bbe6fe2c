"""The formulas of the similarities, which the settings name.

A formula is plain Python, compiled when first used. It must give the same bits with the two subjects swapped.
0 or NaN from it means "not a neighbour".
"""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple


class Pair(NamedTuple):
    """Sums over the features that both subjects have, of their centred ratings x and y and the weight w."""

    xy: float  # Σ w·x·y
    xx: float  # Σ w·x²
    yy: float  # Σ w·y²
    x: float  # Σ w·x
    y: float  # Σ w·y
    w: float  # Σ w; without `iuf` every w is 1
    size_x: float  # Σ w·x² over all of the first subject's features
    size_y: float
    noise: float  # the share of a sum that may be rounding error


Formula = Callable[[Pair], float]


def cosine(pair: Pair) -> float:
    return pair.xy / sqrt(pair.size_x * pair.size_y)


def corated_cosine(pair: Pair) -> float:
    value = pair.xy / sqrt(pair.xx * pair.yy)
    # Terms that cancel leave a trace of rounding, which must not make a neighbour.
    return value if abs(value) > pair.noise else 0.0


def correlation(pair: Pair) -> float:
    """Pearson's r over the co-ratings alone."""
    xy, xx, yy, x, y, w, _, _, noise = pair
    spread_x, spread_y = w * xx - x * x, w * yy - y * y
    if spread_x <= noise * w * xx or spread_y <= noise * w * yy:
        return 0.0
    value = (w * xy - x * y) / sqrt(spread_x * spread_y)
    return value if abs(value) > noise else 0.0


def inverse_msd(pair: Pair) -> float:
    return pair.w / (pair.w + max(pair.xx + pair.yy - 2 * pair.xy, 0.0))


def overlap(pair: Pair) -> float:
    return pair.xy / (pair.size_x + pair.size_y - pair.xy)
