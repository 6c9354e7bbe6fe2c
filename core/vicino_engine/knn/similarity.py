"""From the sums of two subjects to their similarity: the formula, then support, shrinkage and threshold."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import float64, uint64
from numba.types import NamedUniTuple

from vicino_core.numeric.jit import callback, jit_inner
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.similarities import SIMILARITIES
from vicino_engine.knn import formulas
from vicino_engine.knn.formulas import Formula, Pair
from vicino_engine.knn.vector_sums import call_formula


class SimilarityParameters(NamedTuple):
    """The settings in the form that compiled code reads. The defaults leave a plain product as it is."""

    formula: int = 0  # the address of its compiled code
    width: int = 1  # sums per subject
    min_support: float = -np.inf
    uncounted: float = 0.0
    shrinkage: float = 0.0
    lowest: float = -np.inf
    bound: float = np.inf

    @classmethod
    def of(cls, knn: KnnSettings) -> SimilarityParameters:
        similarity = SIMILARITIES[knn.similarity]
        min_support = max(knn.min_support, similarity.uncounted + 1)
        return cls(
            formula=_compile(getattr(formulas, similarity.formula)).address,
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


@jit_inner
def damp(value: float, count: float, parameters: SimilarityParameters) -> float:
    """Apply support, shrinkage and the threshold. 0 means "not a neighbour", and NaN becomes 0."""
    value = parameters.bound if value > parameters.bound else value
    value = -parameters.bound if value < -parameters.bound else value
    if parameters.shrinkage > 0:
        value *= (count - parameters.uncounted) / (count - parameters.uncounted + parameters.shrinkage)
    return value if (value >= parameters.lowest) & (count >= parameters.min_support) else 0.0


@jit_inner
def apply_formula(
    sums: np.ndarray, subject: int, size_x: float, size_y: float, parameters: SimilarityParameters
) -> tuple[float, float]:
    """The formula's value, and the number of co-ratings."""
    at = uint64(subject * parameters.width)
    # With one sum, either the count is not needed or every rating is 1, and then it equals xy.
    xy = count = xx = yy = x = y = sums[at]
    if parameters.width >= 2:
        count = sums[at + uint64(1)]
    if count == 0:
        return 0.0, count
    w = count
    if parameters.width >= 4:
        xx, yy = sums[at + uint64(2)], sums[at + uint64(3)]
    if parameters.width >= 8:
        x, y, w = sums[at + uint64(4)], sums[at + uint64(5)], sums[at + uint64(6)]
    noise = 1e-5 if sums.itemsize == 4 else 1e-12
    return call_formula(parameters.formula, (xy, xx, yy, x, y, w, size_x, size_y, noise)), count


@jit_inner
def similarity_from_sums(
    sums: np.ndarray, subject: int, size_x: float, size_y: float, parameters: SimilarityParameters
) -> float:
    """One subject's similarity to the query, after support, shrinkage and the threshold."""
    value, count = apply_formula(sums, subject, size_x, size_y, parameters)
    return damp(value, count, parameters)
