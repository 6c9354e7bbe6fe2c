"""Item factors of an owners × items matrix, by a truncated SVD."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from vicino_batch.training.interactions import Interactions
from vicino_core.numeric.subspace import leading_subspace
from vicino_engine.pipeline.variety.item_similarity import AUDIENCE_FACTORS

_MOST_EVENTS, _ROUNDS, _SPARE_AXES = 4_000_000, 4, 8
_MOST_ITEMS_WITH_AXES = 30_000


def truncated_svd(matrix: sparse.csr_matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The matrix's leading right singular vectors as items × factors, weakest first, and about their
    eigenvalues.
    """
    step = 1 + matrix.nnz // _MOST_EVENTS
    matrix = matrix[::step]
    # With BLAS threads the result would depend on the machine.
    with threadpool_limits(1, "blas"):
        basis, strengths = leading_subspace(
            lambda columns: matrix.T @ (matrix @ columns), matrix.shape[1], count + _SPARE_AXES, _ROUNDS
        )
    return basis[:, -count:], step * strengths[-count:]


def audience_factors(interactions: Interactions) -> np.ndarray:
    """Vectors for the most popular items, whose products are about the cosines of their audiences."""
    # Half of the scaling comes after the SVD, so that the axes serve the items that lists hold most.
    half = (interactions.audiences[:_MOST_ITEMS_WITH_AXES].clip(1) ** -0.25).astype(np.float32)
    had = interactions.interest[:, : len(half)]
    had.data = half[had.indices]
    basis, strengths = truncated_svd(had, AUDIENCE_FACTORS)
    return (half[:, None] * basis * np.sqrt(strengths)).astype(np.float32)
