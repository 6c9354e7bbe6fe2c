"""The top-k product over blocks of users, for a matrix that is larger than memory.

A few rows at a time keep their sums to every item while the blocks go by. Raters are added in the order
of the users, as they are in one piece, so the table has the same bits.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from vicino_batch.kernel.layout import Census, Layout, arrange
from vicino_batch.kernel.product import Progress, TableWriter, fill_rows
from vicino_batch.kernel.selection import NO_KEY
from vicino_batch.kernel.weights import Scratch, Weighing, add_profiles
from vicino_core.arrays import frozen
from vicino_core.knn.rows import Rows
from vicino_core.knn.rule import Rule
from vicino_core.native import compiled, zeroed_sums
from vicino_core.threads import core_count, in_threads

_FLOATS_PER_CACHE_LINE = 16


def stream_table(
    matrix: Rows,
    roots: np.ndarray,
    weighing: Weighing,
    k: int,
    rows: np.ndarray,
    *,
    rows_per_pass: int,
    ratings_per_block: int,
    progress: Progress | None = None,
) -> sparse.csr_matrix:
    """What `build_table` gives for the same arguments."""
    item_count, rule, threads = matrix.column_count, weighing.rule, core_count()
    census = Census(matrix, threads)
    k = max(1, min(k, item_count - 1))
    rows = rows[census.work[rows] > 0]
    table = TableWriter(census, rows, np.minimum(census.work[rows], k))
    weighing = Weighing(rule, weighing.source[census.item_of_rank], weighing.target[census.item_of_rank])
    length = row_length(item_count, rule)
    # Choosing a row's best leaves its sums at zero, ready for the next pass.
    sums = zeroed_sums(min(rows_per_pass, len(rows)) * length, np.float32).reshape(-1, length)

    for first in range(0, len(rows), rows_per_pass):
        items = rows[first : first + rows_per_pass]
        ranks = census.rank_of_item[items].astype(np.int64)
        for start, stop in spans_of(matrix.indptr, ratings_per_block):
            layout = _arrange_block(matrix, start, stop, census, roots, threads)
            add = partial(_add_block, layout, ranks, rule.width, sums, threads)
            list(in_threads(add, range(threads), threads))
            no_raters = _without_ratings(layout)
            del layout, add
        table.write(items, _best_keys(no_raters, weighing, ranks, sums, k))
        if progress is not None:
            progress(first + len(items), len(rows))
    return table.finish()


def row_length(item_count: int, rule: Rule) -> int:
    """How many sums a row keeps. Each row starts on a cache line."""
    return (item_count * rule.width // _FLOATS_PER_CACHE_LINE + 1) * _FLOATS_PER_CACHE_LINE


def spans_of(indptr: np.ndarray, size: int) -> Iterator[tuple[int, int]]:
    """Runs of rows with at most `size` entries, or one row if that alone has more."""
    start = 0
    while start < len(indptr) - 1:
        stop = max(start + 1, int(np.searchsorted(indptr, indptr[start] + size, side="right")) - 1)
        yield start, stop
        start = stop


def _arrange_block(
    matrix: Rows, start: int, stop: int, whole: Census, roots: np.ndarray, threads: int
) -> Layout:
    indptr = matrix.indptr[start : stop + 1]
    entries = slice(indptr[0], indptr[-1])
    block = Rows(
        frozen(indptr - indptr[0], np.int64),
        matrix.indices[entries],
        matrix.values[entries],
        matrix.column_count,
    )
    census = Census(block, threads)
    census.item_of_rank, census.rank_of_item = whole.item_of_rank, whole.rank_of_item
    return arrange(block, census, roots[start:stop].astype(np.float32), all_ones=False, in_rank_order=False)


def _without_ratings(layout: Layout) -> Layout:
    ranks, values, raters = (array[:0].copy() for array in (layout.ranks, layout.values, layout.raters))
    return layout._replace(ranks=ranks, values=values, raters=raters, rater_starts=0 * layout.rater_starts)


@compiled
def _add_block(
    layout: Layout, ranks: np.ndarray, width: int, sums: np.ndarray, step: int, first: int
) -> None:
    for row in range(first, len(ranks), step):
        add_profiles(layout, ranks[row], np.bool_(False), width, sums[row])


def _best_keys(
    no_raters: Layout, weighing: Weighing, ranks: np.ndarray, sums: np.ndarray, k: int
) -> np.ndarray:
    """`fill_rows` has nothing left to add, and is told that each row is heavy, so it scans all the sums."""
    item_count = len(weighing.target)
    keys, heavy = np.full((len(ranks), k), NO_KEY), np.array([item_count])
    scratch, every_rank = Scratch.of(item_count, weighing.rule.width), np.arange(item_count, dtype=np.uint32)
    for row in range(len(ranks)):
        one = slice(row, row + 1)
        fill_rows(
            no_raters, weighing, ranks[one], heavy, every_rank, scratch._replace(sums=sums[row]), keys[one]
        )
    return keys
