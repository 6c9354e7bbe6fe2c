"""Scales each score by the chance that the user will like the item.

The network learns what people choose, and they choose much that they then rate low. The chance comes from a
small `asymmetric` predictor, which is the ranker's own, so the `predictor` setting changes no list.
"""

from typing import NamedTuple

import numpy as np

from vicino_core.models.model import Arrays
from vicino_core.numeric.arrays import SIMD_WIDTH, read_only
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_fastmath, jit_inner_fastmath
from vicino_engine.event_weights import EventWeights, verdict_of
from vicino_engine.methods.learned.recent_activity import JUDGED, VERDICTS, RecentActivity
from vicino_engine.predictors.asymmetric import add_implicit
from vicino_engine.predictors.factors.least_squares import NO_ROWS, NOTHING, SPARE_LINES, dot, solve_span
from vicino_engine.predictors.latent import Units
from vicino_engine.predictors.svd import add_doubt, user_precision

PREFIX = "liking_"  # of the predictor's arrays in the model's part `auto`
_MOST_VERDICTS, _PRIOR_VERDICTS = 64, 5
# The chance's log odds for an average verdict, and how they rise per standard deviation.
_USUAL_ODDS, _SLOPE = 0.6, 2.2
# The power of the chance. A greater one gives fewer hits on low ratings, and soon fewer on likes too.
_POWER = 2.4
_LEAST_SPREAD = 0.18  # of the scale. Where nearly all verdicts agree, a few others must not count for more


class Liking(NamedTuple):
    """The predictor in the form that compiled code reads. Without one, there are no `vectors`."""

    vectors: np.ndarray = NO_ROWS
    implicit: np.ndarray = NO_ROWS
    by_length: np.ndarray = NO_ROWS
    precision: np.ndarray = NO_ROWS
    weights: np.ndarray = NOTHING
    doubts: np.ndarray = NOTHING
    doubt_shares: np.ndarray = NOTHING
    counts: np.ndarray = NOTHING  # per item, the verdicts that it was fitted on
    lengths: tuple[int, int] = (1, 1)
    units: Units = Units(0.0, 1.0, 0.0, 1.0)


def liking_of(part: Arrays) -> Liking:
    """The predictor of a model's part `auto`."""
    if PREFIX + "units" not in part:
        return Liking()

    def floats(name: str) -> np.ndarray:
        return read_only(part[PREFIX + name], np.float32)

    return Liking(
        vectors=floats("item_vector"),
        implicit=floats("item_implicit"),
        by_length=floats("offset_and_length_slope"),
        precision=user_precision(SIMD_WIDTH),
        weights=floats("item_weight"),
        doubts=floats("item_doubt"),
        doubt_shares=floats("doubt_shares"),
        counts=floats("item_count"),
        lengths=tuple(part[PREFIX + "length_range"].tolist()),
        units=Units(*part[PREFIX + "units"].tolist()),
    )


@jit_fastmath
def user_vector(preferences: np.ndarray, event_weights: EventWeights, liking: Liking) -> np.ndarray:
    """A row with the user's vector, from their newest verdicts, as `Asymmetric.fold_in` gives it."""
    user = np.zeros((1, SIMD_WIDTH), np.float32)
    if not len(liking.vectors):
        return user
    indptr = np.zeros(2, np.int64)
    items, values = np.empty(_MOST_VERDICTS, np.int32), np.empty(_MOST_VERDICTS, np.float32)
    for preference in preferences:
        verdict = verdict_of(preference.rating, preference.strength, event_weights)
        if not np.isnan(verdict) and 0 <= preference.item < len(liking.counts):
            items[indptr[1]] = preference.item
            values[indptr[1]] = (verdict - liking.units.mean) / liking.units.spread
            indptr[1] += liking.counts[preference.item] > 0
            if indptr[1] == _MOST_VERDICTS:
                break
    items, (pulls, ridges) = items[: indptr[1]], (np.zeros_like(user), np.zeros_like(user))
    add_implicit(indptr, items, liking.implicit, liking.by_length, *liking.lengths, pulls)
    add_doubt(indptr, items, liking.weights, liking.doubts, liking.doubt_shares, pulls, ridges)
    system = np.empty((SIMD_WIDTH + SPARE_LINES, SIMD_WIDTH), np.float32)
    weights = np.ones(1, np.float32), liking.weights, liking.weights[:0]
    prior = liking.precision, pulls, liking.precision[:0], ridges
    solve_span(
        (0,), 0, 1, indptr, items, values, liking.vectors, *weights, *prior, system, user, user, np.empty(1)
    )
    return user


@jit_inner_fastmath
def fetch_liking(liking: Liking, items: np.ndarray) -> None:
    """Prefetch what `favour_liked` reads."""
    for item in items[: len(items) if len(liking.vectors) else 0]:
        prefetch(liking.vectors, np.uint64(item * SIMD_WIDTH))
        prefetch(liking.counts, np.uint64(item))


@jit_fastmath
def favour_liked(
    user: np.ndarray, liking: Liking, activity: RecentActivity, items: np.ndarray, logits: np.ndarray
) -> None:
    """Add the log of each item's chance, to its power, to its logit."""
    mean, spread, _, _ = liking.units
    slope = np.float32(_SLOPE * min(1.0, spread / _LEAST_SPREAD))
    for place in range(len(items) if len(liking.vectors) else 0):
        known, last = min(items[place], len(liking.vectors) - 1), activity.latest[items[place]]
        verdict = dot(user, 0, liking.vectors, known)
        if last >= 0:
            # Recent verdicts move the item's bias, which lets a new hit rise before any build.
            count, bias = activity.levels[last, JUDGED], liking.vectors[known, SIMD_WIDTH - 1]
            surplus = (activity.levels[last, VERDICTS] - count * mean) / spread - count * bias
            verdict += np.float32(surplus / (count + liking.counts[known] + _PRIOR_VERDICTS))
        odds = max(np.float32(_USUAL_ODDS) + slope * verdict, np.float32(-20))
        logits[place] -= np.float32(_POWER) * np.log(np.float32(1) + np.exp(-odds))
