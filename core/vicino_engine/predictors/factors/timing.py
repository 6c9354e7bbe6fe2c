"""Time-dependent biases: a user's mood around a moment, and an item's drift as it ages."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vicino_core.events.event import MICROSECONDS
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.jit import jit_noalloc
from vicino_engine.predictors.factors.least_squares import dots
from vicino_engine.predictors.holdout import rating_folds, sample
from vicino_engine.ratings import Ratings

if TYPE_CHECKING:
    from vicino_engine.predictors.svd import Svd

_DAY = 86_400.0 * MICROSECONDS
# A page of ratings, a sitting, a day and a season.
_REACHES = (10.0 * MICROSECONDS, 300.0 * MICROSECONDS, _DAY / 2, 30 * _DAY)
_MOOD_PENALTY, _SLOPE_PENALTY, _COEFFICIENT_PENALTY = 6.0, 100.0, 10.0
_MOST_RATINGS, _MOST_PAIRS, _MOST_COMPARISONS = 1_000_000, 100_000, 100_000_000
_PAIRS_AT_ONCE = 2**16
_NEVER = np.iinfo(np.int64).max


class Timing(NamedTuple):
    """The learned time effects: each item's drift with age, and a coefficient per term."""

    item_first_time: np.ndarray  # of its first dated rating
    item_usual_age: np.ndarray
    item_age_slope: np.ndarray
    time_coefficients: np.ndarray

    def ages(self, items: np.ndarray, times: np.ndarray) -> np.ndarray:
        """log(1 + days since the item's first rating), less its mean over the item's ratings."""
        days = np.maximum(times.astype(np.float64) - self.item_first_time[items], 0) / _DAY
        return np.where(times != 0, np.log1p(days) - self.item_usual_age[items], 0)

    def terms(self, live: Ratings, residuals: np.ndarray, *pairs: np.ndarray) -> np.ndarray:
        """The time terms of each pair, all zero if it is undated.

        `pairs` is their rows, items, times and scores.
        """
        rows, items, times, scores = pairs
        crowds, totals = np.zeros((2, len(rows), len(_REACHES)))
        whole = (read_only(array, np.int64) for array in (live.matrix.indptr, live.timestamps, rows, times))
        _add_nearby(*whole, residuals, crowds, totals)
        # Ratings given in bulk are of things seen long ago, and differ in level and in range.
        bulk = np.column_stack([np.log1p(crowds), crowds[:, -1] > 0]) / 4
        ages = self.ages(items, times)
        drifts = ages / 4, ages * self.item_age_slope[items]
        return np.column_stack([totals / (_MOOD_PENALTY + crowds), bulk, bulk * scores[:, None], *drifts])

    def shifts(self, live: Ratings, residuals: np.ndarray, *pairs: np.ndarray) -> np.ndarray:
        """What time adds to each pair's score. The arguments are those of `terms`."""
        shifts = np.empty(len(pairs[0]))
        for first in range(0, len(shifts), _PAIRS_AT_ONCE):
            some = slice(first, first + _PAIRS_AT_ONCE)
            terms = self.terms(live, residuals, *(column[some] for column in pairs))
            shifts[some] = (terms * self.time_coefficients).sum(axis=1)
        return shifts


def fit_timing(ratings: Ratings, fit_timeless: Callable[[Ratings], Svd]) -> Timing:
    """Fit the time effects on ratings that a model has not seen. On others its scores look too modest."""
    size = ratings.matrix.column_count + 1
    first_times = np.full(size, _NEVER)
    np.minimum.at(
        first_times, ratings.matrix.indices, np.where(ratings.timestamps, ratings.timestamps, _NEVER)
    )
    timing = Timing(first_times, *np.zeros((3, size)))
    fold = next(rating_folds(sample(ratings, _MOST_RATINGS), 5))
    model = fit_timeless(fold.rest)
    live = model.standardised(fold.rest)
    users = model.fold_in(live.matrix)
    residuals, items = model.residuals(live.matrix, users), live.matrix.indices

    dated_counts = np.maximum(np.bincount(items, live.timestamps != 0, size), 1)
    timing.item_usual_age[:] = np.bincount(items, timing.ages(items, live.timestamps), size) / dated_counts
    ages = timing.ages(items, live.timestamps)
    spreads = _SLOPE_PENALTY + np.bincount(items, ages**2, size)
    timing.item_age_slope[:] = np.bincount(items, ages * residuals, size) / spreads

    comparisons = np.diff(live.matrix.indptr)[fold.pairs.rows].sum()
    every = slice(None, None, 1 + max(len(fold.pairs.rows) // _MOST_PAIRS, comparisons // _MOST_COMPARISONS))
    rows, items, times, values = (
        column[every] for column in (*fold.pairs, fold.values) if column is not None
    )
    scores = dots(users, rows, model.vectors, items)
    terms = timing.terms(live, residuals, rows, items, times, scores)
    gram = np.einsum("pi,pj->ij", terms, terms) + _COEFFICIENT_PENALTY * np.eye(terms.shape[1])
    misses = model.units.standard(values) - scores
    return timing._replace(time_coefficients=np.linalg.solve(gram, np.einsum("pi,p->i", terms, misses)))


@jit_noalloc
def _add_nearby(
    indptr: np.ndarray,
    timestamps: np.ndarray,
    rows: np.ndarray,
    times: np.ndarray,
    residuals: np.ndarray,
    crowds: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Per pair and reach, the user's ratings and their residuals, summed by nearness in time."""
    for pair in range(len(rows)):
        for at in range(np.uint64(indptr[rows[pair]]), np.uint64(indptr[rows[pair] + 1])):
            if timestamps[at] != 0 and times[pair] != 0:
                gap = float(timestamps[at]) - float(times[pair])
                for scale in range(len(_REACHES)):
                    square = _REACHES[scale] * _REACHES[scale]
                    nearness = square / (square + gap * gap)
                    crowds[pair, scale] += nearness
                    totals[pair, scale] += nearness * residuals[at]
