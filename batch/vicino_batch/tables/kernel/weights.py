"""One item's weights to all others: add up its raters' profiles, then turn the sums into weights."""

from typing import NamedTuple

import numpy as np
from numba import float32, int64, uint64

from vicino_batch.tables.kernel.ranked_matrix import RankedMatrix
from vicino_batch.tables.kernel.selection import ordered
from vicino_core.numeric.arrays import zeroed_sums
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_inner
from vicino_engine.knn.similarity import SimilarityParameters, apply_formula, damp
from vicino_engine.knn.vector_sums import add_terms

# Profiles lie scattered in memory. The start of one is fetched a few raters early, and the rest while it
# is being added, one cache line of values (a run) at a time.
_RATERS_AHEAD = 4
_ENTRIES_AHEAD = 96
_RUN = 16


class Weighing(NamedTuple):
    """How sums become weights: per rank, the formula's sizes or, without one, the factors of xy."""

    parameters: SimilarityParameters
    source: np.ndarray
    target: np.ndarray


class RowScratch(NamedTuple):
    """One thread's working memory."""

    sums: np.ndarray  # per rank; all zero between rows
    found_ranks: np.ndarray
    found_sums: np.ndarray
    found_targets: np.ndarray
    formula_values: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    peaks: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, item_count: int, width: int) -> RowScratch:
        room = item_count + 1
        return cls(
            sums=zeroed_sums(room * width, np.float32),
            found_ranks=np.empty(room, np.uint32),
            found_sums=np.empty(room * width, np.float32),
            found_targets=np.empty(room),
            formula_values=np.empty(room),
            counts=np.empty(room, np.float32),
            weights=np.empty(room, np.int32),
            peaks=np.empty(room, np.int32),
            keys=np.empty(room, np.int64),
        )


@jit_inner
def add_profiles(layout: RankedMatrix, rank: int, lower_only: bool, width: int, sums: np.ndarray) -> None:
    """Add each rater's profile, or only its lower ranks, to the sums.

    Raters come in the order of the users, so a pair's sums have the same bits from either side.
    """
    profile_starts, ranks, values, rater_starts, raters, roots = layout
    for slot in range(uint64(rater_starts[rank]), uint64(rater_starts[rank + 1])):
        if slot + uint64(2 * _RATERS_AHEAD) < len(raters):
            prefetch(profile_starts, raters[slot + uint64(2 * _RATERS_AHEAD), 0])
            coming, place = raters[slot + uint64(_RATERS_AHEAD), 0], raters[slot + uint64(_RATERS_AHEAD), 1]
            first = uint64(profile_starts[coming])
            last = first + place if lower_only else uint64(profile_starts[coming + uint64(1)])
            for line in range(first, min(last, first + uint64(_ENTRIES_AHEAD)), uint64(_RUN)):
                _fetch(ranks, values, line)
            _fetch(ranks, values, last)
        user = raters[slot, 0]
        start = uint64(profile_starts[user])
        own = start + raters[slot, 1]
        stop = own if lower_only else uint64(profile_starts[user + uint64(1)])
        x = values[own] if len(values) else float32(1)
        root = roots[user] if width == 8 else x
        while start + uint64(_RUN) <= stop:
            _fetch(ranks, values, min(start + uint64(_ENTRIES_AHEAD), stop))
            _add_run(ranks, values, start, uint64(_RUN), x, root, width, sums)
            start += uint64(_RUN)
        _add_run(ranks, values, start, stop - start, x, root, width, sums)


@jit_inner
def _fetch(ranks: np.ndarray, values: np.ndarray, at: int) -> None:
    prefetch(ranks, at)
    if len(values):
        prefetch(values, at)


@jit_inner
def _add_run(
    ranks: np.ndarray,
    values: np.ndarray,
    start: int,
    length: int,
    x: float,
    root: float,
    width: int,
    sums: np.ndarray,
) -> None:
    if len(values) == 0:
        for at in range(length):
            sums[ranks[start + at]] += x
    elif width == 1:
        for at in range(length):
            sums[ranks[start + at]] += x * values[start + at]
    elif width == 2:
        for at in range(length):
            add_terms(sums, 2, ranks[start + at], x, values[start + at], root)
    elif width == 4:
        for at in range(length):
            add_terms(sums, 4, ranks[start + at], x, values[start + at], root)
    else:
        for at in range(length):
            add_terms(sums, 8, ranks[start + at], x, values[start + at], root)


@jit_inner
def collect(layout: RankedMatrix, rank: int, weighing: Weighing, scratch: RowScratch) -> int:
    """Move the sums that a row touched to the `found` arrays, by walking its profiles again.

    A rank that comes twice is zero the second time. Writing always and counting only what is not zero
    needs no branch, which would be mispredicted half of the time.
    """
    profile_starts, ranks, _, rater_starts, raters, _ = layout
    sums, found_ranks, found_sums = scratch.sums, scratch.found_ranks, scratch.found_sums
    width = uint64(weighing.parameters.width)
    found = uint64(0)
    for slot in range(uint64(rater_starts[rank]), uint64(rater_starts[rank + 1])):
        user = raters[slot, 0]
        start, stop = uint64(profile_starts[user]), uint64(profile_starts[user + uint64(1)])
        if width == 1:
            for at in range(start, stop):
                other = ranks[at]
                total = sums[other]
                found_ranks[found], found_sums[found], sums[other] = other, total, 0
                found += uint64(total != 0)
        else:
            for at in range(start, stop):
                other = ranks[at]
                found_ranks[found] = other
                count = sums[other * width + uint64(1)]
                for lane in range(uint64(0), width, uint64(2)):
                    source, target = other * width + lane, found * width + lane
                    found_sums[target], found_sums[target + uint64(1)] = (
                        sums[source],
                        sums[source + uint64(1)],
                    )
                    sums[source] = sums[source + uint64(1)] = 0
                found += uint64(count != 0)
    targets, found_targets = weighing.target, scratch.found_targets
    for at in range(found):
        found_targets[at] = targets[found_ranks[at]]
    return int64(found)


@jit_inner
def write_weights(
    sums: np.ndarray,
    count: int,
    source: float,
    targets: np.ndarray,
    parameters: SimilarityParameters,
    scratch: RowScratch,
) -> None:
    """Write the first `count` weights, as ordered integers. Every loop but the formula's is vectorised."""
    weights, values, counts = scratch.weights, scratch.formula_values, scratch.counts
    if parameters.formula:
        for at in range(count):
            values[at], counts[at] = apply_formula(sums, at, source, targets[at], parameters)
        for at in range(count):
            weights[at] = ordered(damp(values[at], counts[at], parameters))
    elif parameters.width == 1:
        for at in range(count):
            weights[at] = ordered(damp(sums[at] * (source * targets[at]), sums[at], parameters))
    else:
        for at in range(count):
            weights[at] = ordered(damp(sums[2 * at] * (source * targets[at]), sums[2 * at + 1], parameters))
