"""What the predictors with learned item vectors share: their units, their rows and their fallback."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc
from vicino_core.settings.knn import KnnSettings
from vicino_engine.predictors.contract import Pairs, Predictor
from vicino_engine.ratings import Ratings


class Units(NamedTuple):
    """The mean and spread by which ratings are standardised, so one set of constants suits every scale."""

    mean: float
    spread: float
    low: float  # a rating outside the fence counts as one on it, so that a typo cannot swamp the rest
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        if not len(values):
            return cls(0.0, 1.0, -1.0, 1.0)
        sample = values[:: 1 + len(values) // 1_000_000].astype(np.float64)
        low, high = np.quantile(sample, [0.001, 0.999], method="nearest").tolist()
        reach = (high - low) or abs(high) or 1.0
        fenced = sample.clip(low - reach, high + reach)
        return cls(float(fenced.mean()), max(float(fenced.std()), reach / 100), low - reach, high + reach)

    def standard(self, ratings: np.ndarray) -> np.ndarray:
        return (ratings.astype(np.float64).clip(self.low, self.high) - self.mean) / self.spread


class LatentModel(Predictor):
    """A predictor with learned item vectors.

    Arrays named `item_*` have a row per item, and a last row for every item without ratings.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = dict(arrays)
        self.units = Units(*arrays["units"].tolist())
        self._counts = read_only(arrays["item_count"], np.int64)

    @classmethod
    @abstractmethod
    def learn(cls, ratings: Ratings, effort: float) -> dict[str, np.ndarray]:
        """The model's arrays, from standardised ratings.

        Every row has a rating, and every column but the last.
        """

    @abstractmethod
    def score(self, live: Ratings, pairs: Pairs) -> np.ndarray:
        """Each pair's rating, in standard units."""

    @classmethod
    def fit(cls, ratings: Ratings, knn: KnnSettings, effort: float = 1.0) -> Self:
        """Standardise the ratings and learn from them. `effort` scales the number of passes."""
        units = Units.of(ratings.matrix.values)
        counts = np.bincount(ratings.matrix.indices, minlength=ratings.matrix.column_count + 1)
        rated = int(np.count_nonzero(counts))
        slots = np.where(counts > 0, np.cumsum(counts > 0) - 1, rated).astype(np.int32)
        rows, timestamps = _standardised(ratings, units, read_only(counts, np.int64))
        packed = Csr.of(np.unique(rows.indptr), slots[rows.indices], rows.values, rated + 1)
        del rows
        # The matrices are small, and BLAS threads would spin beside ours and sum in an order of their own.
        with threadpool_limits(1, "blas"):
            learned = cls.learn(Ratings(packed, timestamps), effort)
        by_item = {name: array[slots] for name, array in learned.items() if name.startswith("item_")}
        return cls(learned | by_item | {"units": np.array(units), "item_count": counts})

    @classmethod
    def fit_roughly(cls, ratings: Ratings, knn: KnnSettings) -> Self:
        return cls.fit(ratings, knn, effort=0.25)

    @classmethod
    def readable(cls, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return dict(arrays)

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(self._arrays)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], ratings: Ratings, knn: KnnSettings) -> Self:
        return cls(arrays)

    def standardised(self, ratings: Ratings) -> Ratings:
        return _standardised(ratings, self.units, self._counts)

    def predict(
        self, profiles: Ratings, user_indices: np.ndarray, pairs: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        # No user is stored, so a training row can count only through the live profile.
        live = self.standardised(profiles)
        rows, asked = read_only(pairs.rows, np.int64), read_only(pairs.item_indices, np.int64)
        items, fell_back = np.empty(len(rows), np.int64), np.empty(len(rows), bool)
        _place_pairs(live.matrix.indptr, self._counts, rows, asked, items, fell_back)
        scores = self.score(live, Pairs(rows, items, pairs.timestamps))
        return self.units.mean + self.units.spread * scores, fell_back


def _standardised(ratings: Ratings, units: Units, counts: np.ndarray) -> Ratings:
    size = len(ratings.matrix.values)
    indptr, timestamps = np.zeros(len(ratings.matrix.indptr), np.int64), np.empty(size, np.int64)
    items, values = np.empty(size, np.int32), np.empty(size, np.float32)
    kept = _fill_standard(
        *ratings.matrix[:3],
        read_only(ratings.timestamps, np.int64),
        counts,
        *units,
        indptr,
        items,
        values,
        timestamps,
    )
    return Ratings(Csr.of(indptr, items[:kept], values[:kept], len(counts)), timestamps[:kept])


@jit_noalloc
def _fill_standard(
    indptr: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    timestamps: np.ndarray,
    counts: np.ndarray,
    mean: float,
    spread: float,
    low: float,
    high: float,
    new_indptr: np.ndarray,
    new_items: np.ndarray,
    new_values: np.ndarray,
    new_timestamps: np.ndarray,
) -> int:
    kept = 0
    for row in range(len(indptr) - 1):
        for at in range(indptr[row], indptr[row + 1]):
            if items[at] < len(counts) and counts[items[at]] > 0:
                new_items[kept], new_timestamps[kept] = items[at], timestamps[at]
                new_values[kept] = (min(max(values[at], low), high) - mean) / spread
                kept += 1
        new_indptr[row + 1] = kept
    return kept


@jit_noalloc
def _place_pairs(
    indptr: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    asked: np.ndarray,
    items: np.ndarray,
    fell_back: np.ndarray,
) -> None:
    for pair in range(len(rows)):
        items[pair] = asked[pair] if 0 <= asked[pair] < len(counts) else len(counts) - 1
        fell_back[pair] = counts[items[pair]] == 0 or indptr[rows[pair]] == indptr[rows[pair] + 1]
