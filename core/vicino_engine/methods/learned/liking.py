"""Scales each score by the chance that the user will like the item.

The network learns what people choose, and they choose much that they then rate low. The chance comes from a
small `asymmetric` predictor, which is the ranker's own, so the `predictor` setting changes no list.
"""

from typing import NamedTuple

import numpy as np

from vicino_core.models.model import Arrays
from vicino_core.numeric.arrays import SIMD_WIDTH, read_only
from vicino_core.numeric.jit import jit, jit_fastmath
from vicino_engine.event_weights import LEAST_LIKED, EventWeights
from vicino_engine.predictors.asymmetric import add_implicit
from vicino_engine.predictors.factors.least_squares import NO_ROWS, NOTHING, SPARE_LINES, dot, solve_span
from vicino_engine.predictors.latent import Units
from vicino_engine.predictors.svd import add_doubt, user_precision

PREFIX = "liking_"  # of the predictor's arrays in the model's part `auto`
_MOST_VERDICTS = 64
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
    is_judged: np.ndarray = read_only(np.zeros(0, bool))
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
        is_judged=read_only(part[PREFIX + "item_count"] > 0),
        lengths=tuple(part[PREFIX + "length_range"].tolist()),
        units=Units(*part[PREFIX + "units"].tolist()),
    )


@jit
def verdict_of(rating: float, strength: float, event_weights: EventWeights) -> float:
    """A preference as a share of the rating scale, or NaN for a mere hint such as a view.

    A dislike counts as two stars of five, and a like or a purchase as four.
    """
    _, low, high, liked = event_weights
    if high > low and (rating < liked if strength < 0 else rating >= liked):
        return (rating - low) / (high - low)
    return 0.25 if strength < 0 else 0.75 if strength >= LEAST_LIKED else np.nan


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
        if not np.isnan(verdict) and 0 <= preference.item < len(liking.is_judged):
            items[indptr[1]] = preference.item
            values[indptr[1]] = (verdict - liking.units.mean) / liking.units.spread
            indptr[1] += liking.is_judged[preference.item]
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


@jit_fastmath
def favour_liked(user: np.ndarray, liking: Liking, items: np.ndarray, logits: np.ndarray) -> None:
    """Add the log of each item's chance, to its power, to its logit."""
    slope = np.float32(_SLOPE * min(1.0, liking.units.spread / _LEAST_SPREAD))
    for place in range(len(items) if len(liking.vectors) else 0):
        verdict = dot(user, 0, liking.vectors, min(items[place], len(liking.vectors) - 1))
        odds = max(np.float32(_USUAL_ODDS) + slope * verdict, np.float32(-20))
        logits[place] -= np.float32(_POWER) * np.log(np.float32(1) + np.exp(-odds))
