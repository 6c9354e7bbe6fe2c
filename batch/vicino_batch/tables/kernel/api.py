"""The two public tables. Each weights the matrix, and says how the sums of the one product become weights."""

from typing import Any

import numpy as np
from numba import uint64
from scipy import sparse

from vicino_batch.tables.kernel.checks import (
    checked_count,
    checked_factors,
    checked_matrix,
    checked_rows,
    checked_settings,
)
from vicino_batch.tables.kernel.product import RowProgress, build_table
from vicino_batch.tables.kernel.weights import Weighing
from vicino_core.errors import FieldError
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc
from vicino_core.numeric.threads import core_count
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.similarities import SIMILARITIES, Centring
from vicino_engine.knn.similarity import SimilarityParameters
from vicino_engine.knn.statistics import Statistics, feature_offsets, iuf_roots, subject_offsets
from vicino_engine.knn.totals import totals_of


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
    progress: RowProgress | None = None,
) -> sparse.csr_matrix:
    """The exact k most similar items of every item, as an items × items float32 matrix.

    A row is stored best first, without the item itself and without similarities of 0. Of two equal
    weights the item with more raters comes first, then the lower index. Neither `threads` nor `rows`
    changes a bit of a row.

    Args:
        matrix: Any SciPy sparse matrix of users × items; transpose it to compare users. A stored 0 is a
            rating. It is never modified.
        k: The most neighbours per item.
        similarity: cosine, cosine_corated, pearson, pearson_corated, adjusted_cosine, pearson_baseline,
            msd or jaccard.
        threads: By default, all cores.
        min_support: The fewest co-ratings that make a neighbour.
        shrinkage: Multiplies a similarity from n co-ratings by n / (n + shrinkage).
        min_similarity: The lowest weight that is kept; -1 keeps the negative ones too.
        iuf: Weights each user's terms by log(items / items that the user rated).
        rows: The item indices whose rows are filled; by default, all.
        progress: Called now and then, on the caller's thread, with the rows done and their total.
    """
    knn = checked_settings(
        similarity=similarity,
        min_support=min_support,
        shrinkage=shrinkage,
        min_similarity=min_similarity,
        iuf=iuf,
    )
    k, threads = checked_count("k", k), _thread_count(threads)
    ratings = checked_matrix("matrix", matrix)
    rows = checked_rows(rows, ratings.column_count)
    weighted, roots = weighted_for(knn, ratings)
    weighing = weighing_for(knn, weighted)
    return build_table(weighted, roots.astype(np.float32), weighing, k, rows, threads, progress)


def weighted_for(knn: KnnSettings, ratings: Csr, out: np.ndarray | None = None) -> tuple[Csr, np.ndarray]:
    """The ratings as the product takes them, and each user's root. `out` may be the ratings' own memory."""
    roots = np.ones(ratings.row_count)
    if knn.iuf:
        user_counts, item_counts = totals_of(ratings, 0)
        roots = iuf_roots(item_counts, user_counts)
    return _weighted(ratings, SIMILARITIES[knn.similarity].centring, roots, out), roots


def weighing_for(knn: KnnSettings, weighted: Csr) -> Weighing:
    """How the sums of the weighted ratings become this similarity."""
    sizes = totals_of(weighted, 2).by_column
    weighing = Weighing(SimilarityParameters.of(knn), sizes, sizes)
    if SIMILARITIES[knn.similarity].formula == "cosine":
        # As a product with a factor per item, it is vectorised.
        factors = 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf))
        weighing = Weighing(weighing.parameters._replace(formula=0), factors, factors)
    return weighing


def top_k_product(
    user_items: Any,
    k: int,
    *,
    user_weights: Any = None,
    source_scale: Any = None,
    target_scale: Any = None,
    rows: Any = None,
    threads: int | None = None,
    progress: RowProgress | None = None,
) -> sparse.csr_matrix:
    """Per item i, the top k of source_scale[i] · target_scale[j] · Σ_u user_weights[u] · x[u,i] · x[u,j].

    Negative weights are kept if they are among the k. The rest is as in `neighbors`.
    """
    k, threads = checked_count("k", k), _thread_count(threads)
    ratings = checked_matrix("user_items", user_items)
    rows = checked_rows(rows, ratings.column_count)
    weights = checked_factors("user_weights", user_weights, ratings.row_count)
    if (weights < 0).any():
        raise FieldError("user_weights", "holds a negative weight")
    weighing = Weighing(
        SimilarityParameters(),
        checked_factors("source_scale", source_scale, ratings.column_count),
        checked_factors("target_scale", target_scale, ratings.column_count),
    )
    roots = np.sqrt(weights)
    weighted = _weighted(ratings, "none", roots)
    return build_table(weighted, roots.astype(np.float32), weighing, k, rows, threads, progress)


def _thread_count(threads: int | None) -> int:
    return core_count() if threads is None else checked_count("threads", threads)


def _weighted(ratings: Csr, centring: Centring, roots: np.ndarray, out: np.ndarray | None = None) -> Csr:
    if centring == "none" and (roots == 1).all():
        return ratings
    offsets = np.zeros(ratings.row_count), np.zeros(ratings.column_count)
    if centring not in ("none", "presence"):
        overall, items = statistics = Statistics.of(ratings)
        offsets = (
            feature_offsets(centring, statistics.users(ratings), overall),
            subject_offsets(centring, items),
        )
    values = np.empty(len(ratings.values), np.float32) if out is None else out
    _weigh_ratings(ratings, centring == "presence", *offsets, roots, values)
    return ratings._replace(values=read_only(values, np.float32))


@jit_noalloc
def _weigh_ratings(
    ratings: Csr,
    presence: bool,
    user_offsets: np.ndarray,
    item_offsets: np.ndarray,
    roots: np.ndarray,
    out: np.ndarray,
) -> None:
    indptr, items, values, _ = ratings
    for user in range(len(roots)):
        for at in range(uint64(indptr[user]), uint64(indptr[user + 1])):
            centred = 1.0 if presence else values[at] - item_offsets[items[at]] - user_offsets[user]
            out[at] = centred * roots[user]
