"""Features from which columns a row has, whatever the values: the implicit feedback of SVD++."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from vicino_core.numeric.subspace import leading_subspace

_SIZE, _ROUNDS = 48, 3
_POPULARITY_POWER = 0.25
_LENGTH_WEIGHT = 0.5


class Implicit(NamedTuple):
    """Features of each row, from which columns it has.

    A row with the n columns J has the features Σ over J of embedding[j] / √n, and log n, both centred.

    The embedding spans the main directions of the pattern. A vector learned freely per column would be shrunk
    to nothing in the others, and would cost a pass over the ratings in every sweep.
    """

    features: np.ndarray
    embedding: np.ndarray
    length_slope: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, pattern: sparse.spmatrix) -> Self:
        """The features of a `pattern` of ones. An empty row gets the mean features of the shortest others."""
        lengths = pattern.getnnz(axis=1)
        by_row = (np.maximum(lengths, 1)[:, None] ** -0.5).astype(np.float32)
        by_column = (np.maximum(pattern.getnnz(axis=0), 1)[:, None] ** -_POPULARITY_POWER).astype(np.float32)
        axes, _ = leading_subspace(
            lambda columns: by_column * (pattern.T @ (by_row**2 * (pattern @ (by_column * columns)))),
            pattern.shape[1],
            _SIZE,
            _ROUNDS,
        )
        embedding = np.column_stack([by_column * axes, np.zeros(len(axes), np.float32)])
        features = by_row * (pattern @ embedding)
        features[:, -1] = np.log(np.maximum(lengths, 1))
        if not lengths.any():
            return cls(features, embedding, *np.zeros((2, embedding.shape[1])))
        features[lengths == 0] = features[lengths == lengths[lengths > 0].min()].mean(axis=0)
        means, variances = features.mean(axis=0, dtype=np.float64), features.var(axis=0, dtype=np.float64)
        # The floors keep a feature that hardly varies from being blown up.
        scales = np.full(len(means), max(variances[:-1].sum(), 1e-3) ** -0.5)
        scales[-1] = _LENGTH_WEIGHT * max(variances[-1], 0.1) ** -0.5
        features -= means
        features *= scales
        return cls(features, embedding * scales, np.diag(scales)[-1], -means * scales)
