"""The similarities: how each centres the ratings, which sums it needs, and its formula.

Two *subjects* a and b are compared over their *features*: items over their raters, or users over their
items. With x and y their centred ratings of a feature, and w that feature's weight (1 without `iuf`),
a formula receives sums over the features that both have rated, and each subject's size:

    xy = Σ w·x·y    xx = Σ w·x²    yy = Σ w·y²    x = Σ w·x    y = Σ w·y    w = Σ w
    size_a, size_b = Σ w·x² over all the ratings of a, and of b

Formulas are plain Python, compiled when first used, and each gives the same bits with a and b swapped.
One that divides by zero says "no similarity". To add a similarity, add a line to `SIMILARITIES`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from math import sqrt
from typing import Literal

Formula = Callable[[float, float, float, float, float, float, float, float], float]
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


def cosine(xy: float, xx: float, yy: float, x: float, y: float, w: float, a: float, b: float) -> float:
    return xy / sqrt(a * b)


def corated_cosine(
    xy: float, xx: float, yy: float, x: float, y: float, w: float, a: float, b: float
) -> float:
    return xy / sqrt(xx * yy)


def correlation(xy: float, xx: float, yy: float, x: float, y: float, w: float, a: float, b: float) -> float:
    spread_a, spread_b = w * xx - x * x, w * yy - y * y
    # Ratings that are all equal have no spread, but rounded sums leave a trace of one.
    if spread_a <= 1e-5 * w * xx or spread_b <= 1e-5 * w * yy:
        return 0.0
    return (w * xy - x * y) / sqrt(spread_a * spread_b)


def inverse_msd(xy: float, xx: float, yy: float, x: float, y: float, w: float, a: float, b: float) -> float:
    return w / (w + max(xx + yy - 2 * xy, 0.0))


def overlap(xy: float, xx: float, yy: float, x: float, y: float, w: float, a: float, b: float) -> float:
    return xy / (a + b - xy)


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
