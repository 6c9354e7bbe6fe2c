"""Comparing one subject's ratings with every subject of a snapshot, in double precision, on either axis."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from vicino_core.numeric.arrays import read_only, zeroed_sums
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_inner, jit_noalloc
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.similarities import SIMILARITIES, Sums
from vicino_engine.knn.similarity import SimilarityParameters, similarity_from_sums
from vicino_engine.knn.statistics import Overall, Side, feature_offsets, iuf_roots, subject_offsets
from vicino_engine.knn.totals import totals_of
from vicino_engine.knn.vector_sums import add_terms

# Each feature's ratings lie somewhere else in memory, so their start is fetched early.
_FEATURES_AHEAD = 2


class Space(NamedTuple):
    """The subjects that queries are compared with: their ratings by feature, and how those are centred."""

    by_feature: Csr  # features × subjects, as rated
    subject_offsets: np.ndarray
    feature_offsets: np.ndarray
    roots: np.ndarray
    presence: bool
    sizes: np.ndarray
    parameters: SimilarityParameters

    @classmethod
    def of(
        cls,
        by_feature: Csr,
        subjects: Side,
        features: Side,
        overall: Overall,
        knn: KnnSettings,
        sizes: np.ndarray | None = None,
    ) -> Space:
        """The space under these settings. With the `sizes` of an earlier one, this reads no rating."""
        centring = SIMILARITIES[knn.similarity].centring
        of_subjects = read_only(subject_offsets(centring, subjects), np.float64)
        of_features = read_only(feature_offsets(centring, features, overall), np.float64)
        roots = iuf_roots(subjects.counts, features.counts) if knn.iuf else np.ones(len(features.counts))
        presence = centring == "presence"
        if sizes is None:
            sizes = totals_of(by_feature, 0 if presence else 2, of_features, of_subjects, roots**2).by_column
        parameters = SimilarityParameters.of(knn)
        parameters = parameters._replace(width=max(parameters.width, int(Sums.COUNT)))
        roots, sizes = read_only(roots, np.float64), read_only(sizes, np.float64)
        return cls(by_feature, of_subjects, of_features, roots, presence, sizes, parameters)

    def new_sums(self) -> np.ndarray:
        return zeroed_sums(len(self.sizes) * self.parameters.width, np.float64)


class Queries(NamedTuple):
    """Subjects to compare with a space: stored items, or live users."""

    ratings: Csr  # queries × features
    offsets: np.ndarray
    own_indices: np.ndarray  # the subject that each is, which is not its neighbour; or -1

    @classmethod
    def of(cls, ratings: Csr, side: Side, own_indices: np.ndarray, knn: KnnSettings) -> Queries:
        offsets = subject_offsets(SIMILARITIES[knn.similarity].centring, side)
        return cls(ratings, read_only(offsets, np.float64), read_only(own_indices, np.int64))


@jit_inner
def add_query(space: Space, queries: Queries, query: int, sums: np.ndarray) -> tuple[float, int]:
    """Add up the query's co-ratings with every subject. Returns its size, and the number of co-ratings."""
    starts, subjects, ratings, _ = space.by_feature
    indptr, features, own_ratings, _ = queries.ratings
    offsets, presence, width = space.subject_offsets, space.presence, space.parameters.width
    size, work = 0.0, 0
    for own in range(indptr[query], indptr[query + 1]):
        if own + _FEATURES_AHEAD < len(features):
            coming = starts[features[own + _FEATURES_AHEAD]]
            for line in range(0, 64, 16):
                prefetch(subjects, coming + line)
                prefetch(ratings, coming + line)
        feature = features[own]
        offset, root = space.feature_offsets[feature], space.roots[feature]
        x = root if presence else (own_ratings[own] - queries.offsets[query] - offset) * root
        size += x * x
        work += starts[feature + 1] - starts[feature]
        for at in range(uint64(starts[feature]), uint64(starts[feature + 1])):
            subject = subjects[at]
            y = root if presence else (ratings[at] - offsets[subject] - offset) * root
            if width == 2:
                add_terms(sums, 2, subject, x, y, root)
            elif width == 4:
                add_terms(sums, 4, subject, x, y, root)
            else:
                add_terms(sums, 8, subject, x, y, root)
    if 0 <= queries.own_indices[query] < len(offsets):
        sums[queries.own_indices[query] * width + 1] = 0
    return size, work


@jit_inner
def clear_query(space: Space, queries: Queries, query: int, work: int, sums: np.ndarray) -> None:
    """Set the sums that `add_query` touched back to zero."""
    if work * 16 > len(sums):
        for at in range(len(sums)):
            sums[at] = 0
        return
    starts, subjects, _, _ = space.by_feature
    indptr, features, _, _ = queries.ratings
    width = space.parameters.width
    for own in range(indptr[query], indptr[query + 1]):
        for at in range(starts[features[own]], starts[features[own] + 1]):
            for lane in range(width):
                sums[subjects[at] * width + lane] = 0


@jit_noalloc
def fill_similarities(
    space: Space, queries: Queries, chosen: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """Row r of `out` gets the similarity of query `chosen[r]` to every subject, 0 for "no neighbour"."""
    sizes, parameters = space.sizes, space.parameters
    for row in range(len(chosen)):
        size, work = add_query(space, queries, chosen[row], sums)
        for subject in range(len(sizes)):
            out[row, subject] = similarity_from_sums(sums, subject, size, sizes[subject], parameters)
        if row + 1 < len(chosen):
            clear_query(space, queries, chosen[row], work, sums)
