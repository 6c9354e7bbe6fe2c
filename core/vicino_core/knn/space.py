"""Comparing one subject's ratings with every subject of a snapshot, in double precision, on either axis."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from vicino_core.arrays import frozen
from vicino_core.knn.intrinsics import add_terms
from vicino_core.knn.rows import Rows
from vicino_core.knn.rule import Rule, similarity_from_sums
from vicino_core.knn.settings import KnnSettings
from vicino_core.knn.similarities import SIMILARITIES, Sums
from vicino_core.knn.statistics import Overall, Side
from vicino_core.knn.weighting import feature_offsets, iuf_roots, subject_offsets
from vicino_core.native import compiled, prefetch, step, zeroed_sums

# Each feature's ratings lie somewhere else in memory, so their start is fetched early.
_FEATURES_AHEAD = 2


class Space(NamedTuple):
    by_feature: Rows  # features × subjects, as rated
    subject_offsets: np.ndarray
    feature_offsets: np.ndarray
    roots: np.ndarray
    presence: bool
    sizes: np.ndarray
    rule: Rule

    @classmethod
    def of(
        cls,
        by_feature: Rows,
        subjects: Side,
        features: Side,
        overall: Overall,
        knn: KnnSettings,
        sizes: np.ndarray | None = None,
    ) -> "Space":
        """With the `sizes` of an earlier space, this reads no rating."""
        centring = SIMILARITIES[knn.similarity].centring
        of_subjects = frozen(subject_offsets(centring, subjects), np.float64)
        of_features = frozen(feature_offsets(centring, features, overall), np.float64)
        roots = iuf_roots(subjects.counts, features.counts) if knn.iuf else np.ones(len(features.counts))
        presence = centring == "presence"
        if sizes is None:
            sizes = by_feature.totals(0 if presence else 2, of_features, of_subjects, roots**2).by_column
        rule = Rule.of(knn)
        rule = rule._replace(width=max(rule.width, int(Sums.COUNT)))
        roots, sizes = frozen(roots, np.float64), frozen(sizes, np.float64)
        return cls(by_feature, of_subjects, of_features, roots, presence, sizes, rule)

    def new_sums(self) -> np.ndarray:
        return zeroed_sums(len(self.sizes) * self.rule.width, np.float64)


class Queries(NamedTuple):
    """Subjects to compare with a space: stored items, or live users."""

    ratings: Rows  # queries × features
    offsets: np.ndarray
    own_indices: np.ndarray  # the subject that each is, which is not its neighbour; or -1

    @classmethod
    def of(cls, ratings: Rows, side: Side, own_indices: np.ndarray, knn: KnnSettings) -> "Queries":
        offsets = subject_offsets(SIMILARITIES[knn.similarity].centring, side)
        return cls(ratings, frozen(offsets, np.float64), frozen(own_indices, np.int64))


@step
def add_query(space: Space, queries: Queries, query: int, sums: np.ndarray) -> tuple[float, int]:
    """Add up the query's co-ratings with every subject. Returns its size, and the number of co-ratings."""
    starts, subjects, ratings, _ = space.by_feature
    indptr, features, own_ratings, _ = queries.ratings
    offsets, presence, width = space.subject_offsets, space.presence, space.rule.width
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


@step
def clear_query(space: Space, queries: Queries, query: int, work: int, sums: np.ndarray) -> None:
    if work * 16 > len(sums):
        for at in range(len(sums)):
            sums[at] = 0
        return
    starts, subjects, _, _ = space.by_feature
    indptr, features, _, _ = queries.ratings
    width = space.rule.width
    for own in range(indptr[query], indptr[query + 1]):
        for at in range(starts[features[own]], starts[features[own] + 1]):
            for lane in range(width):
                sums[subjects[at] * width + lane] = 0


@compiled
def fill_similarities(
    space: Space, queries: Queries, chosen: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """Row r of `out` gets the similarity of query `chosen[r]` to every subject, 0 for "no neighbour"."""
    sizes, rule = space.sizes, space.rule
    for row in range(len(chosen)):
        size, work = add_query(space, queries, chosen[row], sums)
        for subject in range(len(sizes)):
            out[row, subject] = similarity_from_sums(sums, subject, size, sizes[subject], rule)
        if row + 1 < len(chosen):
            clear_query(space, queries, chosen[row], work, sums)
