"""The top-k product over blocks of users, for a matrix that is larger than memory.

A few rows at a time keep their sums to every item while the blocks go by. Raters are added in the order
of the users, as they are in one piece, so the table has the same bits.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from vicino_batch.tables.kernel.product import RowProgress, TableWriter, fill_rows
from vicino_batch.tables.kernel.ranked_matrix import ItemCounts, RankedMatrix, arrange
from vicino_batch.tables.kernel.selection import NO_KEY
from vicino_batch.tables.kernel.weights import RowScratch, Weighing, add_profiles
from vicino_core.numeric.arrays import read_only, zeroed_sums
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc
from vicino_core.numeric.threads import core_count, in_threads
from vicino_engine.knn.similarity import SimilarityParameters

_FLOATS_PER_CACHE_LINE = 16


def stream_table(
    matrix: Csr,
    roots: np.ndarray,
    weighing: Weighing,
    k: int,
    rows: np.ndarray,
    *,
    rows_per_pass: int,
    ratings_per_block: int,
    progress: RowProgress | None = None,
) -> sparse.csr_matrix:
    """The table that `build_table` gives for these arguments, a few rows and a block of users at a time."""
    item_count, parameters, threads = matrix.column_count, weighing.parameters, core_count()
    item_counts = ItemCounts(matrix, threads)
    k = max(1, min(k, item_count - 1))
    rows = rows[item_counts.work[rows] > 0]
    table = TableWriter(item_counts, rows, np.minimum(item_counts.work[rows], k))
    weighing = Weighing(
        parameters, weighing.source[item_counts.item_of_rank], weighing.target[item_counts.item_of_rank]
    )
    length = row_length(item_count, parameters)
    # Choosing a row's best leaves its sums at zero, ready for the next pass.
    sums = zeroed_sums(min(rows_per_pass, len(rows)) * length, np.float32).reshape(-1, length)

    for first in range(0, len(rows), rows_per_pass):
        items = rows[first : first + rows_per_pass]
        ranks = item_counts.rank_of_item[items].astype(np.int64)
        for start, stop in spans_of(matrix.indptr, ratings_per_block):
            layout = _arrange_block(matrix, start, stop, item_counts, roots, threads)
            add = partial(_add_block, layout, ranks, parameters.width, sums, threads)
            list(in_threads(add, range(threads), threads))
            no_raters = _without_ratings(layout)
            del layout, add
        table.write(items, _best_keys(no_raters, weighing, ranks, sums, k))
        if progress is not None:
            progress(first + len(items), len(rows))
    return table.finish()


def row_length(item_count: int, parameters: SimilarityParameters) -> int:
    """How many sums a row keeps. Each row starts on a cache line."""
    return (item_count * parameters.width // _FLOATS_PER_CACHE_LINE + 1) * _FLOATS_PER_CACHE_LINE


def spans_of(indptr: np.ndarray, size: int) -> Iterator[tuple[int, int]]:
    """Runs of rows with at most `size` entries, or one row if that alone has more."""
    start = 0
    while start < len(indptr) - 1:
        stop = max(start + 1, int(np.searchsorted(indptr, indptr[start] + size, side="right")) - 1)
        yield start, stop
        start = stop


def _arrange_block(
    matrix: Csr, start: int, stop: int, whole: ItemCounts, roots: np.ndarray, threads: int
) -> RankedMatrix:
    indptr = matrix.indptr[start : stop + 1]
    entries = slice(indptr[0], indptr[-1])
    block = Csr(
        read_only(indptr - indptr[0], np.int64),
        matrix.indices[entries],
        matrix.values[entries],
        matrix.column_count,
    )
    item_counts = ItemCounts(block, threads)
    item_counts.item_of_rank, item_counts.rank_of_item = whole.item_of_rank, whole.rank_of_item
    return arrange(
        block, item_counts, roots[start:stop].astype(np.float32), all_ones=False, in_rank_order=False
    )


def _without_ratings(layout: RankedMatrix) -> RankedMatrix:
    ranks, values, raters = (array[:0].copy() for array in (layout.ranks, layout.values, layout.raters))
    return layout._replace(ranks=ranks, values=values, raters=raters, rater_starts=0 * layout.rater_starts)


@jit_noalloc
def _add_block(
    layout: RankedMatrix, ranks: np.ndarray, width: int, sums: np.ndarray, step: int, first: int
) -> None:
    for row in range(first, len(ranks), step):
        add_profiles(layout, ranks[row], np.bool_(False), width, sums[row])


def _best_keys(
    no_raters: RankedMatrix, weighing: Weighing, ranks: np.ndarray, sums: np.ndarray, k: int
) -> np.ndarray:
    """The keys of each row's k best sums.

    `fill_rows` has nothing left to add, and is made to scan them all.
    """
    item_count = len(weighing.target)
    keys, heavy = np.full((len(ranks), k), NO_KEY), np.array([item_count])
    scratch, every_rank = (
        RowScratch.of(item_count, weighing.parameters.width),
        np.arange(item_count, dtype=np.uint32),
    )
    for row in range(len(ranks)):
        one = slice(row, row + 1)
        fill_rows(
            no_raters, weighing, ranks[one], heavy, every_rank, scratch._replace(sums=sums[row]), keys[one]
        )
    return keys
