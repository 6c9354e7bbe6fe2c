"""The weighted average of the k nearest neighbours' deviations, on either axis.

A pair is a query and a feature: a user and an item for user kNN, an item and a user for item kNN. Its
candidates are the subjects that have a rating for that feature.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_inner, jit_noalloc
from vicino_core.numeric.threads import core_count, even_spans, in_threads
from vicino_core.numeric.top_k import keep_greatest
from vicino_engine.knn.similarity import similarity_from_sums
from vicino_engine.knn.space import Queries, Space, add_query, clear_query

# A request's few pairs stay on the caller's thread.
_LEAST_PAIRS_PER_TASK = 256
_TASKS_PER_THREAD = 8


class NeighborRatings(NamedTuple):
    """The ratings that neighbours lend.

    A deviation is (rating − feature offset − subject offset) / subject scale.
    """

    ratings: Csr  # features × subjects
    feature_offsets: np.ndarray
    subject_offsets: np.ndarray
    subject_scales: np.ndarray


class StoredRows(NamedTuple):
    """Similarities that were computed beforehand: per query, its row in `similarities`, or -1."""

    slots: np.ndarray
    similarities: np.ndarray

    @classmethod
    def none(cls, query_count: int) -> StoredRows:
        return cls(read_only(np.full(query_count, -1), np.int64), read_only(np.empty((0, 0)), np.float64))


class _Scratch(NamedTuple):
    sums: np.ndarray
    similarities: np.ndarray
    keys: np.ndarray
    ratings: np.ndarray


def mean_deviations(
    space: Space,
    queries: Queries,
    stored: StoredRows,
    candidates: NeighborRatings,
    pair_queries: np.ndarray,
    pair_features: np.ndarray,
    k: int,
) -> np.ndarray:
    """Per pair, Σ similarity × deviation / Σ |similarity| over its k nearest; NaN if it has no neighbour."""
    order = np.argsort(pair_queries, kind="stable")
    pair_queries, pair_features = (
        read_only(pair_queries[order], np.int64),
        read_only(pair_features[order], np.int64),
    )
    # The pairs of one query stay together, and share its similarities.
    edges = np.flatnonzero(np.diff(pair_queries, prepend=-1, append=-1))
    threads = core_count()
    tasks = min(threads * _TASKS_PER_THREAD, 1 + len(order) // _LEAST_PAIRS_PER_TASK)
    deviations, count = np.empty(len(order)), len(space.sizes)

    def average(span: tuple[int, int]) -> None:
        scratch = _Scratch(space.new_sums(), np.empty(count), np.empty(count, np.int64), np.empty(count))
        groups = edges[span[0] : span[1] + 1]
        _average(
            space, queries, stored, candidates, groups, pair_queries, pair_features, k, scratch, deviations
        )

    list(in_threads(average, even_spans(np.diff(edges) + 16, tasks), threads))
    in_given_order = np.empty(len(order))
    in_given_order[order] = deviations
    return in_given_order


@jit_noalloc
def _average(
    space: Space,
    queries: Queries,
    stored: StoredRows,
    candidates: NeighborRatings,
    edges: np.ndarray,
    pair_queries: np.ndarray,
    pair_features: np.ndarray,
    k: int,
    scratch: _Scratch,
    deviations: np.ndarray,
) -> None:
    for group in range(len(edges) - 1):
        first, last = edges[group], edges[group + 1]
        query = pair_queries[first]
        if stored.slots[query] >= 0:
            similarities = stored.similarities[stored.slots[query]]
        else:
            _compare(space, queries, query, candidates.ratings, pair_features[first:last], scratch)
            similarities = scratch.similarities
        for pair in range(first, last):
            deviations[pair] = _average_nearest(similarities, candidates, pair_features[pair], k, scratch)


@jit_inner
def _compare(
    space: Space, queries: Queries, query: int, candidates: Csr, features: np.ndarray, scratch: _Scratch
) -> None:
    """Find the query's similarity to the candidates of `features`, or to all subjects if that is less."""
    starts, subjects, _, _ = candidates
    sums, similarities, sizes, parameters = scratch.sums, scratch.similarities, space.sizes, space.parameters
    size, work = add_query(space, queries, query, sums)
    wanted = 0
    for feature in features:
        wanted += starts[feature + 1] - starts[feature]
    if wanted >= len(sizes):
        for subject in range(len(sizes)):
            similarities[subject] = similarity_from_sums(sums, subject, size, sizes[subject], parameters)
    else:
        for feature in features:
            for at in range(starts[feature], starts[feature + 1]):
                subject = int64(subjects[at])
                similarities[subject] = similarity_from_sums(sums, subject, size, sizes[subject], parameters)
    clear_query(space, queries, query, work, sums)


@jit_inner
def _average_nearest(
    similarities: np.ndarray, candidates: NeighborRatings, feature: int, k: int, scratch: _Scratch
) -> float:
    starts, subjects, ratings, subject_count = candidates.ratings
    keys, rating_of = scratch.keys, scratch.ratings
    # A key orders as the similarity does, but its last bits hold the subject, inverted. So the lower index
    # wins a tie, and similarities that differ only by rounding are tied.
    mask = 1023
    while mask < subject_count:
        mask = 2 * mask + 1
    count = uint64(0)
    for at in range(uint64(starts[feature]), uint64(starts[feature + 1])):
        subject = subjects[at]
        bits = np.float64(similarities[subject]).view(np.int64)
        ordered = bits ^ ((bits >> 63) & (2**63 - 1))
        keys[count] = ((ordered + mask // 2) | mask) - int64(subject)
        rating_of[subject] = ratings[at]
        count += uint64(bits != 0)
    if count > k:
        keep_greatest(keys, int64(count), k)
    total = weight = 0.0
    for place in range(min(int64(count), k)):
        neighbor = uint64(mask - (keys[place] & mask))
        residual = (
            rating_of[neighbor] - candidates.subject_offsets[neighbor] - candidates.feature_offsets[feature]
        )
        total += similarities[neighbor] * residual / candidates.subject_scales[neighbor]
        weight += abs(similarities[neighbor])
    return total / weight
