"""The similarities: how each centres the ratings, which sums it needs, and its formula.

Two *subjects* are compared over their *features*: items over their raters, or users over their items.

To add a similarity, add a line to `SIMILARITIES`, and a formula if none fits. A formula is plain Python,
compiled when first used. It must give the same bits with the two subjects swapped. 0 or NaN from it means
"not a neighbour".
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from math import sqrt
from typing import Literal, NamedTuple

Normalization = Literal["none", "mean", "zscore", "baseline"]
# "median" suits formulas that a common shift leaves unchanged: it keeps their sums small, and exact on a
# stepped scale. "presence" reads every rating as 1.
Centring = Literal["none", "presence", "median", "subject_mean", "feature_mean", "baseline"]


class Sums(IntEnum):
    """How much a formula needs. Each level includes those before it, and its value is its vector width."""

    PRODUCT = 1  # xy
    COUNT = 2  # the number of co-ratings
    SQUARES = 4  # xx, yy; also w, as long as every weight is 1
    TOTALS = 8  # x, y, w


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


@dataclass(frozen=True)
class Similarity:
    centring: Centring
    sums: Sums
    formula: Formula
    # Shrinkage multiplies by m / (m + shrinkage), where m is the number of co-ratings less this.
    uncounted: int = 0
    # The settings that come with this similarity, unless the user gives others.
    normalize: Normalization = "mean"
    min_support: int = 2
    shrinkage: float = 0.0

    def sums_needed(self, min_support: int, shrinkage: float, iuf: bool) -> Sums:
        if iuf and self.sums == Sums.SQUARES:
            return Sums.TOTALS
        counts = min_support > 1 or shrinkage > 0 or self.uncounted > 0
        return max(self.sums, Sums.COUNT) if counts else self.sums


SIMILARITIES = {
    "cosine": Similarity("none", Sums.PRODUCT, cosine, normalize="baseline", min_support=1, shrinkage=10.0),
    "cosine_corated": Similarity("none", Sums.SQUARES, corated_cosine),
    "pearson": Similarity("subject_mean", Sums.SQUARES, corated_cosine),
    "pearson_corated": Similarity("median", Sums.TOTALS, correlation),
    "adjusted_cosine": Similarity("feature_mean", Sums.SQUARES, corated_cosine),
    "pearson_baseline": Similarity(
        "baseline", Sums.SQUARES, corated_cosine, uncounted=1, normalize="baseline", shrinkage=100.0
    ),
    "msd": Similarity("median", Sums.SQUARES, inverse_msd),
    "jaccard": Similarity("presence", Sums.PRODUCT, overlap, min_support=1, shrinkage=10.0),
}
