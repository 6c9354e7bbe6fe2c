"""A whole table from half of the work.

Each item is compared only with the more popular ones. It keeps its best, and *offers* each weight to the
other item of the pair. Few offers are made, because every item shows the least key that it would still take.
"""

import threading

import numpy as np
from numba import uint64

from vicino_batch.tables.kernel.ranked_matrix import RankedMatrix
from vicino_batch.tables.kernel.selection import ABSENT, NO_KEY, best_keys, key_of
from vicino_batch.tables.kernel.weights import RowScratch, Weighing, add_profiles, write_weights
from vicino_core.numeric.jit import jit_noalloc
from vicino_core.numeric.top_k import keep_greatest

_OFFERS_PER_MERGE = 32_768


class Triangle:
    """Each rank's k best neighbours so far, which threads add to."""

    def __init__(self, layout: RankedMatrix, weighing: Weighing, k: int, every_rank: np.ndarray) -> None:
        self._layout, self._weighing, self._k, self._every_rank = layout, weighing, k, every_rank
        self._symmetric = np.array_equal(weighing.source, weighing.target)
        # Per rank, its k best among others. The spare room lets a cut back to k be rare.
        self.keys = np.full((len(every_rank), k + k // 2 + 1), NO_KEY)
        self._lengths = np.zeros(len(every_rank), np.int64)
        # Read without the lock: a stale floor is a lower one, and only lets a needless offer through.
        self._floors = np.full(len(every_rank), (ABSENT + 1) << 32)
        self._lock = threading.Lock()

    def add_rows(self, span: tuple[int, int]) -> None:
        """Compare a span of ranks with all lower ones, and merge the offers."""
        rank, stop = span
        scratch = RowScratch.of(stop, self._weighing.parameters.width)
        offers = np.empty((_OFFERS_PER_MERGE + 2 * stop, 2), np.int64)
        while rank < stop:
            rank, count = _make_offers(
                self._layout, self._weighing, self._symmetric, rank, stop, self._k,
                self._every_rank, self._floors, scratch, offers,
            )  # fmt: skip
            with self._lock:
                _take_offers(offers[:count], self._k, self.keys, self._lengths, self._floors)


@jit_noalloc
def _make_offers(
    layout: RankedMatrix,
    weighing: Weighing,
    symmetric: bool,
    rank: int,
    stop: int,
    k: int,
    every_rank: np.ndarray,
    floors: np.ndarray,
    scratch: RowScratch,
    offers: np.ndarray,
) -> tuple[int, int]:
    """List (taker, key) pairs from `rank` on, until there are enough. Returns the next rank and the count."""
    parameters, source, target = weighing
    sums, weights, keys = scratch.sums, scratch.weights, scratch.keys
    count = 0
    while rank < stop and count + 2 * stop < len(offers):
        add_profiles(layout, rank, np.bool_(True), parameters.width, sums)
        write_weights(sums, rank, source[rank], target, parameters, scratch)
        kept = best_keys(weights, every_rank, rank, k, scratch.peaks, keys)
        least = 2**63 - 1
        for at in range(kept):
            offers[count, 0], offers[count, 1] = rank, keys[at]
            least = min(least, keys[at])
            count += 1
        if kept == k:
            floors[rank] = max(floors[rank], least)
        if not symmetric:
            write_weights(sums, rank, target[rank], source, parameters, scratch)
        for other in range(uint64(rank)):
            key = key_of(weights[other], rank)
            if key >= floors[other]:
                offers[count, 0], offers[count, 1] = other, key
                count += 1
        for at in range(rank * parameters.width):
            sums[at] = 0
        rank += 1
    return rank, count


@jit_noalloc
def _take_offers(
    offers: np.ndarray, k: int, keys: np.ndarray, lengths: np.ndarray, floors: np.ndarray
) -> None:
    for at in range(len(offers)):
        taker, key = offers[at, 0], offers[at, 1]
        if key < floors[taker]:
            continue
        keys[taker, lengths[taker]] = key
        lengths[taker] += 1
        if lengths[taker] == keys.shape[1]:
            row = keys[taker]
            keep_greatest(row, len(row), k)
            lengths[taker], floors[taker] = k, max(floors[taker], row[k - 1])
