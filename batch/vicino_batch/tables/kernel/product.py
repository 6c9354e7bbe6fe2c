"""The top-k product behind every table: plans the work, runs it on all cores and assembles the result."""

from collections.abc import Callable
from contextlib import closing

import numpy as np
from numba import uint64
from scipy import sparse

from vicino_batch.tables.kernel.ranked_matrix import ItemCounts, RankedMatrix, arrange
from vicino_batch.tables.kernel.selection import NO_KEY, best_keys, unpack
from vicino_batch.tables.kernel.triangle import Triangle
from vicino_batch.tables.kernel.weights import RowScratch, Weighing, add_profiles, collect, write_weights
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc
from vicino_core.numeric.threads import even_spans, in_threads

RowProgress = Callable[[int, int], None]

# Costs are in multiply-adds.
_COST_PER_NEIGHBOR = 20
_LEAST_TASK_COST = 1_000_000
_TASKS_PER_THREAD = 64
# Computing each pair once pays for passing the weights across only if rows are at least this heavy.
TRIANGLE_WORK_PER_NEIGHBOR = 300


def build_table(
    matrix: Csr,
    roots: np.ndarray,
    weighing: Weighing,
    k: int,
    rows: np.ndarray,
    threads: int,
    progress: RowProgress | None,
) -> sparse.csr_matrix:
    """The k greatest weights of each of `rows`. `weighing` is by item, and `matrix` already weighted."""
    item_count = matrix.column_count
    item_counts = ItemCounts(matrix, threads)
    k = max(1, min(k, item_count - 1))
    ranks = np.sort(item_counts.rank_of_item[rows]).astype(np.int64)
    items = item_counts.item_of_rank[ranks]
    work = item_counts.work[items]
    table = TableWriter(item_counts, items, np.minimum(work, k))

    parameters = weighing.parameters
    all_ones = parameters.width <= 2 and bool((matrix.values[:64] == 1).all() and (matrix.values == 1).all())
    weighing = Weighing(
        parameters._replace(width=1) if all_ones else parameters,
        weighing.source[item_counts.item_of_rank],
        weighing.target[item_counts.item_of_rank],
    )
    heavy = work.sum() >= item_count * TRIANGLE_WORK_PER_NEIGHBOR * max(k, item_count // 1000)
    by_triangle = bool(heavy) and len(ranks) == item_count
    layout = arrange(matrix, item_counts, roots, all_ones, in_rank_order=by_triangle)

    costs = work + _COST_PER_NEIGHBOR * np.minimum(work, k) + item_count * by_triangle
    spans = even_spans(costs, min(threads * _TASKS_PER_THREAD, 1 + costs.sum() // _LEAST_TASK_COST))

    every_rank = np.arange(item_count, dtype=np.uint32)

    def run(task: Callable[[tuple[int, int]], None], progress: RowProgress | None) -> None:
        with closing(in_threads(task, spans, threads)) as finished:
            for (_, stop), _ in zip(spans, finished, strict=True):
                if progress is not None:
                    progress(stop, len(ranks))

    def whole_rows(span: tuple[int, int]) -> None:
        part = slice(*span)
        keys = np.full((len(ranks[part]), min(k, work[part].max())), NO_KEY)
        scratch = RowScratch.of(item_count, weighing.parameters.width)
        fill_rows(layout, weighing, ranks[part], work[part], every_rank, scratch, keys)
        table.write(items[part], keys)

    if by_triangle:
        triangle = Triangle(layout, weighing, k, every_rank)
        run(triangle.add_rows, progress)
        run(lambda span: table.write(items[slice(*span)], triangle.keys[slice(*span)]), None)
    else:
        run(whole_rows, progress)
    return table.finish()


class TableWriter:
    """The result's arrays, with as much room for each row as it can need. Threads write distinct rows."""

    def __init__(self, item_counts: ItemCounts, items: np.ndarray, room: np.ndarray) -> None:
        self._item_of_rank = item_counts.item_of_rank
        self._lengths = np.zeros(len(item_counts.item_of_rank), np.int64)
        self._starts = np.zeros(len(self._lengths) + 1, np.int64)
        self._starts[items + 1] = room
        np.cumsum(self._starts, out=self._starts)
        self._neighbors = np.empty(self._starts[-1], np.int32)
        self._weight_bits = np.empty(self._starts[-1], np.int32)

    def write(self, items: np.ndarray, keys: np.ndarray) -> None:
        """Store these items' rows, from the keys of their best neighbours."""
        keys.sort(axis=1)
        unpack(
            keys, items, self._item_of_rank, self._starts, self._lengths, self._neighbors, self._weight_bits
        )

    def finish(self) -> sparse.csr_matrix:
        indptr = np.concatenate([[0], np.cumsum(self._lengths)])
        for array in (self._neighbors, self._weight_bits):
            _close_gaps(array, self._starts, indptr)
        arrays = (self._weight_bits[: indptr[-1]].view(np.float32), self._neighbors[: indptr[-1]], indptr)
        return sparse.csr_matrix(arrays, shape=(len(self._lengths), len(self._lengths)))


@jit_noalloc
def _close_gaps(array: np.ndarray, starts: np.ndarray, indptr: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        gap = uint64(starts[row] - indptr[row])
        if gap:
            for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
                array[at] = array[at + gap]


@jit_noalloc
def fill_rows(
    layout: RankedMatrix,
    weighing: Weighing,
    ranks: np.ndarray,
    work: np.ndarray,
    every_rank: np.ndarray,
    scratch: RowScratch,
    keys: np.ndarray,
) -> None:
    """Put the keys of each rank's best neighbours into its row of `keys`."""
    parameters, sums = weighing.parameters, scratch.sums
    for row in range(len(ranks)):
        rank = ranks[row]
        add_profiles(layout, rank, np.bool_(False), parameters.width, sums)
        for lane in range(parameters.width):
            sums[rank * parameters.width + lane] = 0
        # Scanning every item is vectorised, so it beats collecting once a good share of them is touched.
        scan = work[row] * 2 > len(every_rank)
        if scan:
            count, others, their_sums, targets = len(every_rank), every_rank, sums, weighing.target
        else:
            count = collect(layout, rank, weighing, scratch)
            others, their_sums, targets = scratch.found_ranks, scratch.found_sums, scratch.found_targets
        write_weights(their_sums, count, weighing.source[rank], targets, parameters, scratch)
        if scan:
            for at in range(len(sums)):
                sums[at] = 0
        for at in range(
            best_keys(scratch.weights, others, count, keys.shape[1], scratch.peaks, scratch.keys)
        ):
            keys[row, at] = scratch.keys[at]
