"""The similarities that `knn.similarity` can name: how each centres the ratings, and which sums it needs.

Two *subjects* are compared over their *features*: items over their raters, or users over their items. To add
a similarity, add a line to `SIMILARITIES`, and a formula if none fits.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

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


@dataclass(frozen=True)
class Similarity:
    """One similarity, and the settings that come with it."""

    centring: Centring
    sums: Sums
    formula: str  # its name in vicino_engine/knn/formulas.py
    # Shrinkage multiplies by m / (m + shrinkage), where m is the number of co-ratings less this.
    uncounted: int = 0
    # The settings that come with this similarity, unless the user gives others.
    normalize: Normalization = "mean"
    min_support: int = 2
    shrinkage: float = 0.0

    def sums_needed(self, min_support: int, shrinkage: float, iuf: bool) -> Sums:
        """The sums that the formula takes, and those that these settings add."""
        if iuf and self.sums == Sums.SQUARES:
            return Sums.TOTALS
        counts = min_support > 1 or shrinkage > 0 or self.uncounted > 0
        return max(self.sums, Sums.COUNT) if counts else self.sums


SIMILARITIES = {
    "cosine": Similarity("none", Sums.PRODUCT, "cosine", normalize="baseline", min_support=1, shrinkage=10.0),
    "cosine_corated": Similarity("none", Sums.SQUARES, "corated_cosine"),
    "pearson": Similarity("subject_mean", Sums.SQUARES, "corated_cosine"),
    "pearson_corated": Similarity("median", Sums.TOTALS, "correlation"),
    "adjusted_cosine": Similarity("feature_mean", Sums.SQUARES, "corated_cosine"),
    "pearson_baseline": Similarity(
        "baseline", Sums.SQUARES, "corated_cosine", uncounted=1, normalize="baseline", shrinkage=100.0
    ),
    "msd": Similarity("median", Sums.SQUARES, "inverse_msd"),
    "jaccard": Similarity("presence", Sums.PRODUCT, "overlap", min_support=1, shrinkage=10.0),
}
