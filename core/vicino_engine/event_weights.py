"""How much an event says that its user likes the item."""

from typing import NamedTuple

import numpy as np

from vicino_core.events.rating_scale import Scale
from vicino_core.events.records import STRENGTH_BITS, STRENGTH_STEPS, type_code
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.jit import jit
from vicino_core.settings import Settings

LEAST_LIKED, MOST_DISLIKED = 0.5, -0.25
_LOW_PART = 0.4  # of the scale: up to 2 of 5 stars, or 4 of 10
_TYPE = np.dtype([("code", "<u4"), ("weight", "<f4"), ("stated", "?")], align=True)


class EventWeights(NamedTuple):
    """The type weights and the scale, in the form that compiled code reads."""

    types: np.ndarray
    low: float
    high: float
    liked: float


def event_weights_of(observed: Scale | None, settings: Settings) -> EventWeights:
    """The weights under these settings, on the scale that they declare or else the observed one."""
    weights = settings.weights.items()
    types = [(type_code(name), weight, name == "like" or weight < 0) for name, weight in weights]
    # Records hold float32, and a rating equal to `liked` must compare equal.
    scale = np.array(Scale.resolve(observed, settings), np.float32).tolist()
    return EventWeights(read_only(np.array(types, _TYPE)), *scale)


@jit
def event_strength(rating: float, code: int, event_weights: EventWeights) -> tuple[float, bool]:
    """An event's strength, and whether it states an opinion rather than hints at one.

    Ratings from `liked` up give 0.5 to 1, and lower ones 0 down to -0.25. Any other event gives its type's
    weight, times its own `strength`. An unknown type gives 0, since it may as well be a `hide` as a `wish`.
    """
    if rating >= event_weights.liked:
        reach = (
            (rating - event_weights.liked) / (event_weights.high - event_weights.liked)
            if rating < event_weights.high
            else 1.0
        )
        return LEAST_LIKED + (1 - LEAST_LIKED) * reach, True
    if rating < event_weights.liked:
        reach = (
            (event_weights.liked - rating) / (event_weights.liked - event_weights.low)
            if rating > event_weights.low
            else 1.0
        )
        return MOST_DISLIKED * reach, True
    steps = np.float32(rating).view(np.uint32) & STRENGTH_BITS
    share = (steps - 1) / STRENGTH_STEPS if steps else 1.0
    for number in range(len(event_weights.types)):
        if event_weights.types[number].code == code:
            return share * event_weights.types[number].weight, event_weights.types[number].stated
    return 0.0, False


@jit
def is_rejection(rating: float, strength: float, event_weights: EventWeights) -> bool:
    """Whether an event turns its item down: a low rating, or a type of negative weight."""
    lowest = event_weights.low + _LOW_PART * (event_weights.high - event_weights.low)
    return strength < 0 and not rating > np.float32(lowest)


@jit
def verdict_of(rating: float, strength: float, event_weights: EventWeights) -> float:
    """An event or a preference as a share of the rating scale, or NaN for a mere hint such as a view.

    A dislike counts as two stars of five, and a like or a purchase as four.
    """
    _, low, high, liked = event_weights
    if high > low and (rating < liked if strength < 0 else rating >= liked):
        return min(max((rating - low) / (high - low), 0.0), 1.0)
    return 0.25 if strength < 0 else 0.75 if strength >= LEAST_LIKED else np.nan


@jit
def verdicts_of(ratings: np.ndarray, strengths: np.ndarray, event_weights: EventWeights) -> np.ndarray:
    """The verdict of each of these ratings and strengths."""
    verdicts = np.empty(len(ratings), np.float32)
    for place in range(len(ratings)):
        verdicts[place] = verdict_of(ratings[place], strengths[place], event_weights)
    return verdicts


def strengths(records: np.ndarray, event_weights: EventWeights) -> np.ndarray:
    """The strength of each event."""
    return _weigh_all(read_only(records), event_weights)


@jit
def _weigh_all(records: np.ndarray, event_weights: EventWeights) -> np.ndarray:
    weights = np.empty(len(records), np.float32)
    for position, record in enumerate(records):
        weights[position] = event_strength(record.rating, record.type, event_weights)[0]
    return weights
