"""Exact top-k item tables: cosine and the plain product, a block of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from vicino_core.errors import VicinoError

Progress = Callable[[int, int], None]


def neighbors(
    matrix: Any,
    k: int = 100,
    similarity: str = "cosine",
    threads: int | None = None,
    *,
    min_support: int = 1,
    shrinkage: float = 0.0,
    min_similarity: float = 0.0,
    iuf: bool = False,
    rows: Any = None,
    progress: Progress | None = None,
) -> sparse.csr_matrix:
    if similarity != "cosine" or iuf:
        raise VicinoError("only cosine without iuf is available")
    values = sparse.csr_matrix(matrix, dtype=np.float64)
    ones = sparse.csr_matrix((np.ones(values.nnz), values.indices, values.indptr), values.shape)
    scale = 1 / np.sqrt(np.maximum(np.asarray(values.multiply(values).sum(0)).ravel(), 1e-30))

    def weigh(block: np.ndarray) -> np.ndarray:
        counts = (ones[:, block].T @ ones).toarray()
        weights = (values[:, block].T @ values).toarray() * scale[block, None] * scale
        weights *= counts / np.maximum(counts + shrinkage, 1)
        return np.where((counts >= min_support) & (weights >= min_similarity), weights, 0)

    return _top_k(weigh, values.shape[1], k, rows, progress)


def top_k_product(
    user_items: Any,
    k: int,
    *,
    user_weights: Any = None,
    source_scale: Any = None,
    target_scale: Any = None,
    rows: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> sparse.csr_matrix:
    values = sparse.csr_matrix(user_items, dtype=np.float64)
    weighted = values if user_weights is None else sparse.diags(user_weights) @ values
    source = np.ones(values.shape[1]) if source_scale is None else source_scale
    target = np.ones(values.shape[1]) if target_scale is None else target_scale

    def weigh(block: np.ndarray) -> np.ndarray:
        return (values[:, block].T @ weighted).toarray() * source[block, None] * target

    return _top_k(weigh, values.shape[1], k, rows, progress)


def _top_k(weigh: Any, count: int, k: int, rows: Any, progress: Progress | None) -> sparse.csr_matrix:
    rows = np.arange(count) if rows is None else np.unique(rows)
    table = sparse.lil_matrix((count, count), dtype=np.float32)
    for start in range(0, len(rows), 512):
        block = rows[start : start + 512]
        for row, weights in zip(block, weigh(block).astype(np.float32), strict=True):
            weights[row] = 0
            found = np.flatnonzero(weights)
            best = found[np.argsort(-weights[found], kind="stable")[:k]]
            table[row, best] = weights[best]
        if progress:
            progress(start + len(block), len(rows))
    return table.tocsr()
