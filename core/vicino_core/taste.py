"""How much an event says that its user likes the item."""

from typing import NamedTuple

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.native import routine
from vicino_core.records import type_code
from vicino_core.scale import Scale
from vicino_core.settings import Settings

_LEAST_LIKED, MOST_DISLIKED = 0.5, -0.25
_TYPE = np.dtype([("code", "<u4"), ("weight", "<f4"), ("stated", "?")], align=True)


class Taste(NamedTuple):
    """The type weights and the scale, in the form that compiled code reads."""

    types: np.ndarray
    low: float
    high: float
    liked: float


def taste_of(observed: Scale | None, settings: Settings) -> Taste:
    weights = settings.weights.items()
    types = [(type_code(name), weight, name == "like" or weight < 0) for name, weight in weights]
    # Records hold float32, and a rating equal to `liked` must compare equal.
    scale = np.array(Scale.resolve(observed, settings), np.float32).tolist()
    return Taste(frozen(np.array(types, _TYPE)), *scale)


@routine
def weigh(rating: float, code: int, taste: Taste) -> tuple[float, bool]:
    """An event's strength, and whether it states an opinion rather than hints at one.

    Ratings from `liked` up give 0.5 to 1, and lower ones 0 down to -0.25. A type of no known weight gives
    0, since it may as well be a `hide` as a `wish`.
    """
    if rating >= taste.liked:
        reach = (rating - taste.liked) / (taste.high - taste.liked) if rating < taste.high else 1.0
        return _LEAST_LIKED + (1 - _LEAST_LIKED) * reach, True
    if rating < taste.liked:
        reach = (taste.liked - rating) / (taste.liked - taste.low) if rating > taste.low else 1.0
        return MOST_DISLIKED * reach, True
    for number in range(len(taste.types)):
        if taste.types[number].code == code:
            return float(taste.types[number].weight), taste.types[number].stated
    return 0.0, False


def strengths(records: np.ndarray, taste: Taste) -> np.ndarray:
    return _weigh_all(frozen(records), taste)


@routine
def _weigh_all(records: np.ndarray, taste: Taste) -> np.ndarray:
    weights = np.empty(len(records), np.float32)
    for position, record in enumerate(records):
        weights[position] = weigh(record.rating, record.type, taste)[0]
    return weights
