"""Means, spreads and baseline biases of a snapshot and of live profiles, and the offsets that they give.

Before ratings are compared, each becomes (rating − subject offset − feature offset) × its feature's root.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import uint64

from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc
from vicino_core.settings.similarities import Centring
from vicino_engine.knn.totals import totals_of

# Koren's (2010) penalties, which Surprise also uses.
ITEM_PENALTY = 10.0
USER_PENALTY = 15.0
ROUNDS = 10


class Side(NamedTuple):
    """The count, mean, spread and bias of each user, or of each item."""

    counts: np.ndarray
    means: np.ndarray  # the overall mean where there is no rating
    spreads: np.ndarray  # population σ; the overall σ where that is 0
    biases: np.ndarray

    def has_ratings(self, indices: np.ndarray) -> np.ndarray:
        return pick(self.counts, indices, 0.0) > 0


def pick(values: np.ndarray, indices: np.ndarray, otherwise: float) -> np.ndarray:
    """`values[indices]`, with `otherwise` for an index that is not there, such as -1."""
    indices = np.asarray(indices, np.int64)
    there = (indices >= 0) & (indices < len(values))
    picked = np.full(len(indices), otherwise)
    picked[there] = values[indices[there]]
    return picked


class Overall(NamedTuple):
    """The mean, spread and median of all ratings."""

    mean: float
    spread: float  # 1 if all ratings are equal
    median: float  # of a sample; always an actual rating

    @classmethod
    def of(cls, ratings: Csr) -> Overall:
        values = ratings.values
        if len(values) == 0:
            return cls(0.0, 1.0, 0.0)
        mean = float(values.mean(dtype=np.float64))
        spread = float(np.sqrt(totals_of(ratings, 2, mean).by_row.sum() / len(values)))
        sample = np.sort(values[:: 1 + len(values) // 10_000])
        return cls(mean, spread or 1.0, float(sample[len(sample) // 2]))

    def means(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.where(counts > 0, totals / np.maximum(counts, 1), self.mean)

    def spreads(self, squares: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.where(squares > 0, np.sqrt(squares / np.maximum(counts, 1)), self.spread)


class Statistics(NamedTuple):
    """The overall and the items' statistics.

    The users' follow from them, for stored and live profiles alike.
    """

    overall: Overall
    items: Side

    @classmethod
    def of(cls, by_user: Csr) -> Statistics:
        overall = Overall.of(by_user)
        counts, totals = totals_of(by_user, 0).by_column, totals_of(by_user, 1)
        means = overall.means(totals.by_column, counts)
        spreads = overall.spreads(totals_of(by_user, 2, column_offsets=means).by_column, counts)
        # Alternating least squares, the items first.
        user_surpluses = totals.by_row - overall.mean * np.diff(by_user.indptr)
        item_surpluses = totals.by_column - overall.mean * counts
        biases = item_surpluses / (ITEM_PENALTY + counts)
        for _ in range(ROUNDS - 1):
            unexplained = item_surpluses.copy()
            _take_out_user_biases(by_user, user_surpluses, biases, unexplained)
            biases = unexplained / (ITEM_PENALTY + counts)
        return cls(overall, Side(counts, means, spreads, biases))

    def users(self, profiles: Csr) -> Side:
        """The statistics of each profile."""
        counts = np.diff(profiles.indptr).astype(np.float64)
        means = self.overall.means(totals_of(profiles, 1).by_row, counts)
        spreads = self.overall.spreads(totals_of(profiles, 2, means).by_row, counts)
        biases = totals_of(profiles, 1, self.overall.mean, self.items.biases).by_row / (USER_PENALTY + counts)
        return Side(counts, means, spreads, biases)

    def live(self, profiles: Csr) -> tuple[Csr, Side]:
        """Live profiles without the items that the snapshot has no rating of, and their statistics."""
        counts = self.items.counts
        known = profiles._replace(column_count=len(counts)).only_columns(counts > 0)
        return known, self.users(known)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"overall": np.array(self.overall), "item_statistics": np.stack(self.items)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Statistics:
        return cls(Overall(*arrays["overall"].tolist()), Side(*np.asarray(arrays["item_statistics"])))


@jit_noalloc
def _take_out_user_biases(
    by_user: Csr, user_surpluses: np.ndarray, item_biases: np.ndarray, unexplained: np.ndarray
) -> None:
    """Fit each user's bias to the items' biases, and subtract it from each of that user's items."""
    indptr, items, _, _ = by_user
    for user in range(len(user_surpluses)):
        start, stop, surplus = uint64(indptr[user]), uint64(indptr[user + 1]), user_surpluses[user]
        for at in range(start, stop):
            surplus -= item_biases[items[at]]
        bias = surplus / (USER_PENALTY + (stop - start))
        for at in range(start, stop):
            unexplained[items[at]] -= bias


def subject_offsets(centring: Centring, subjects: Side) -> np.ndarray:
    """What this centring takes from each subject's ratings."""
    if centring == "subject_mean":
        return subjects.means
    return subjects.biases if centring == "baseline" else np.zeros(len(subjects.counts))


def feature_offsets(centring: Centring, features: Side, overall: Overall) -> np.ndarray:
    """What this centring takes from each feature's ratings."""
    if centring == "feature_mean":
        return features.means
    if centring == "baseline":
        return overall.mean + features.biases
    return np.full(len(features.counts), overall.median if centring == "median" else 0.0)


def iuf_roots(subject_counts: np.ndarray, feature_counts: np.ndarray) -> np.ndarray:
    """Per feature, the root of log(subjects / subjects that have it). Both factors of a term take it."""
    subjects = max(np.count_nonzero(subject_counts), 1)
    return np.sqrt(np.log(subjects / np.maximum(feature_counts, 1)))
