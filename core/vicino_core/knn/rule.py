"""From the sums of two subjects to their similarity: the formula, then support, shrinkage and threshold."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import float64, uint64
from numba.types import NamedUniTuple

from vicino_core.knn.intrinsics import call_formula
from vicino_core.knn.settings import KnnSettings
from vicino_core.knn.similarities import SIMILARITIES, Formula, Pair
from vicino_core.native import callback, step


class Rule(NamedTuple):
    """The settings in the form that compiled code reads. The defaults leave a plain product as it is."""

    formula: int = 0  # the address of its compiled code
    width: int = 1  # sums per subject
    min_support: float = -np.inf
    uncounted: float = 0.0
    shrinkage: float = 0.0
    lowest: float = -np.inf
    bound: float = np.inf

    @classmethod
    def of(cls, knn: KnnSettings) -> "Rule":
        similarity = SIMILARITIES[knn.similarity]
        min_support = max(knn.min_support, similarity.uncounted + 1)
        return cls(
            formula=_compile(similarity.formula).address,
            width=int(similarity.sums_needed(min_support, knn.shrinkage, knn.iuf)),
            min_support=float(min_support) if min_support > 1 else -np.inf,
            uncounted=float(similarity.uncounted),
            shrinkage=knn.shrinkage,
            lowest=knn.min_similarity,
            bound=1.0,
        )


@cache
def _compile(formula: Formula) -> Any:
    return callback(formula, NamedUniTuple(float64, len(Pair._fields), Pair), float64)


@step
def damp(value: float, count: float, rule: Rule) -> float:
    """Apply support, shrinkage and the threshold. 0 means "not a neighbour", and NaN becomes 0."""
    value = rule.bound if value > rule.bound else value
    value = -rule.bound if value < -rule.bound else value
    if rule.shrinkage > 0:
        value *= (count - rule.uncounted) / (count - rule.uncounted + rule.shrinkage)
    return value if (value >= rule.lowest) & (count >= rule.min_support) else 0.0


@step
def apply_formula(
    sums: np.ndarray, subject: int, size_x: float, size_y: float, rule: Rule
) -> tuple[float, float]:
    """The formula's value, and the number of co-ratings."""
    at = uint64(subject * rule.width)
    # With one sum, either the count is not needed or every rating is 1, and then it equals xy.
    xy = count = xx = yy = x = y = sums[at]
    if rule.width >= 2:
        count = sums[at + uint64(1)]
    if count == 0:
        return 0.0, count
    w = count
    if rule.width >= 4:
        xx, yy = sums[at + uint64(2)], sums[at + uint64(3)]
    if rule.width >= 8:
        x, y, w = sums[at + uint64(4)], sums[at + uint64(5)], sums[at + uint64(6)]
    noise = 1e-5 if sums.itemsize == 4 else 1e-12
    return call_formula(rule.formula, (xy, xx, yy, x, y, w, size_x, size_y, noise)), count


@step
def similarity_from_sums(sums: np.ndarray, subject: int, size_x: float, size_y: float, rule: Rule) -> float:
    value, count = apply_formula(sums, subject, size_x, size_y, rule)
    return damp(value, count, rule)
