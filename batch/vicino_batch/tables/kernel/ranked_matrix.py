"""The matrix, rearranged for the product.

Items are renumbered by popularity, so that the sums that are written most often share cache lines. An
item's new number is its *rank*.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint64

from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc
from vicino_core.numeric.threads import even_spans, in_threads

# Rearranging is bound by memory, and each thread needs a counter per item.
_MOST_THREADS = 8
_RATINGS_PER_THREAD = 200_000


class RankedMatrix(NamedTuple):
    """The matrix by user and by item at once, with items numbered by rank."""

    profile_starts: np.ndarray  # per user, into ranks and values
    ranks: np.ndarray
    values: np.ndarray  # empty if every value is 1
    rater_starts: np.ndarray  # per rank, into raters
    raters: np.ndarray  # pairs: a user, and the item's place in that user's profile
    roots: np.ndarray  # per user, the root of its weight


class ItemCounts:
    """Each item's rank, and its *work*: the summed length of its raters' profiles."""

    def __init__(self, matrix: Csr, threads: int) -> None:
        parts = min(threads, _MOST_THREADS, 1 + len(matrix.indices) // _RATINGS_PER_THREAD)
        self.user_spans = even_spans(np.diff(matrix.indptr), parts)
        tallies = np.zeros((len(self.user_spans), matrix.column_count, 2), np.int64)
        self.for_each_span(lambda part, start, stop: _count(matrix, start, stop, tallies[part]))
        self.raters_by_span = tallies[:, :, 0]
        self.work = tallies[:, :, 1].sum(axis=0)
        self.item_of_rank = np.argsort(-self.raters_by_span.sum(axis=0), kind="stable").astype(np.int32)
        self.rank_of_item = np.empty(matrix.column_count, np.uint32)
        self.rank_of_item[self.item_of_rank] = np.arange(matrix.column_count)

    def for_each_span(self, work: Callable[[int, int, int], None]) -> None:
        parts = range(len(self.user_spans))
        list(in_threads(lambda part: work(part, *self.user_spans[part]), parts, len(parts)))


def arrange(
    matrix: Csr, item_counts: ItemCounts, roots: np.ndarray, all_ones: bool, in_rank_order: bool
) -> RankedMatrix:
    """The matrix by rank.

    With `in_rank_order` each profile is sorted, so a place is also a count of lower ranks.
    """
    counts = item_counts.raters_by_span[:, item_counts.item_of_rank]
    rater_starts = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    firsts = np.ascontiguousarray(rater_starts[:-1] + np.cumsum(counts, axis=0) - counts)
    size = len(matrix.indices)
    ranks = np.empty(size, np.uint16 if matrix.column_count <= 2**16 else np.uint32)
    values = np.empty(0 if all_ones else size, np.float32)
    layout = RankedMatrix(matrix.indptr, ranks, values, rater_starts, np.empty((size, 2), np.uint32), roots)

    def fill(part: int, start: int, stop: int) -> None:
        lasts = firsts[part].copy()
        _list_raters(matrix, item_counts.rank_of_item, start, stop, lasts, layout, in_rank_order)
        if in_rank_order:
            _list_profiles(layout, firsts[part], lasts, matrix.indptr.copy())

    item_counts.for_each_span(fill)
    return layout


@jit_noalloc
def _count(matrix: Csr, start: int, stop: int, tally: np.ndarray) -> None:
    indptr, indices = matrix.indptr, matrix.indices
    for user in range(start, stop):
        length = indptr[user + 1] - indptr[user]
        for at in range(uint64(indptr[user]), uint64(indptr[user + 1])):
            tally[indices[at], 0] += 1
            tally[indices[at], 1] += length


@jit_noalloc
def _list_raters(
    matrix: Csr,
    rank_of_item: np.ndarray,
    start: int,
    stop: int,
    cursors: np.ndarray,
    layout: RankedMatrix,
    in_rank_order: bool,
) -> None:
    indptr, indices, given, _ = matrix
    _, ranks, values, _, raters, _ = layout
    for user in range(start, stop):
        first = uint64(indptr[user])
        for at in range(first, uint64(indptr[user + 1])):
            rank = rank_of_item[indices[at]]
            slot = uint64(cursors[rank])
            cursors[rank] += 1
            raters[slot, 0] = user
            if in_rank_order:
                # The place is not known yet, so its cell carries the value to `_list_profiles`.
                raters[slot, 1] = np.float32(given[at]).view(np.uint32)
            else:
                raters[slot, 1] = at - first
                ranks[at] = rank
                if len(values):
                    values[at] = given[at]


@jit_noalloc
def _list_profiles(layout: RankedMatrix, firsts: np.ndarray, lasts: np.ndarray, cursors: np.ndarray) -> None:
    """Fill in the profiles by transposing back, one rank after another, which sorts them without a
    comparison.
    """
    profile_starts, ranks, values, _, raters, _ = layout
    for rank in range(len(firsts)):
        for slot in range(uint64(firsts[rank]), uint64(lasts[rank])):
            user = raters[slot, 0]
            at = uint64(cursors[user])
            cursors[user] += 1
            ranks[at] = rank
            if len(values):
                values[at] = np.uint32(raters[slot, 1]).view(np.float32)
            raters[slot, 1] = at - uint64(profile_starts[user])
