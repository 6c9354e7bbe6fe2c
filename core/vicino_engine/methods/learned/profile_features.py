"""The features of the user: those that all candidates share, and the user's own past with each."""

import numpy as np

from vicino_core.events.event import MICROSECONDS
from vicino_core.numeric.jit import jit_inner_fastmath
from vicino_engine.habits import SITTING
from vicino_engine.methods.learned.feature_inputs import rough_log2
from vicino_engine.methods.learned.feature_registry import COMPARED_TRAITS, FEATURES, PROFILE_AT
from vicino_engine.methods.learned.profile import Profile

_STRENGTH_AT, _PLACE_AT, _TIME_AT, _COUNT_AT, _LATELY_AT, _ALWAYS_AT, _SEASON_AT = (
    FEATURES.index(f"again.{name}")
    for name in ("strength", "place", "time", "count", "lately", "always", "season")
)
_SINCE_AT, _SPAN_AT, _GAP_AT, _USUAL_GAP_AT = (
    FEATURES.index(f"again.{name}") for name in ("baskets", "span", "gap", "usual_gap")
)
_LENGTH_AT, _EMPTY_AT, _ABSENCE_AT, _SITTING_AT, _BASKET_AT, _PACE_AT, _BASKETS_AT, _REPEATS_AT, _BIAS_AT = (
    FEATURES.index(f"profile.{name}")
    for name in ("length", "empty", "absence", "sitting", "basket", "pace", "baskets", "repeats", "bias")
)
_COMPARED_COUNT = len(COMPARED_TRAITS)
_MINUTE = 60 * MICROSECONDS


@jit_inner_fastmath
def add_habits(profile: Profile, clock: int, row_of: np.ndarray, rows: np.ndarray) -> None:
    """Add the `again.` features of the user's own items, and to all rows how regular the user is."""
    baskets = repeated = 0
    for place, habit in enumerate(profile.habits):
        preference = profile.preferences[place]
        baskets, repeated = max(baskets, habit.oldest_basket + 1), repeated + (habit.count > 1)
        if preference.item >= 0 and row_of[preference.item]:
            own = rows[row_of[preference.item]]
            own[_STRENGTH_AT], own[_PLACE_AT] = preference.strength, rough_log2(place + 2)
            own[_TIME_AT] = rough_log2(2 + (clock - preference.timestamp) / _MINUTE)
            own[_COUNT_AT], own[_SEASON_AT] = rough_log2(habit.count), np.sqrt(habit.season)
            own[_LATELY_AT], own[_ALWAYS_AT] = np.sqrt(habit.lately), np.sqrt(habit.always)
            own[_SINCE_AT], own[_SPAN_AT] = (
                rough_log2(1 + habit.newest_basket),
                rough_log2(1 + habit.oldest_basket),
            )
            own[_GAP_AT] = rough_log2(1 + habit.gap / _MINUTE)
            own[_USUAL_GAP_AT] = rough_log2(
                1 + (habit.newest - habit.oldest) / max(habit.count - 1, 1) / _MINUTE
            )
    for row in range(len(rows) if len(profile.habits) else 0):
        rows[row, _BASKETS_AT] = rough_log2(1 + baskets)
        rows[row, _REPEATS_AT] = repeated / len(profile.habits)


@jit_inner_fastmath
def add_profile_features(
    preferences: np.ndarray, traits: np.ndarray, clock: int, profile: np.ndarray
) -> None:
    """Add the `profile.` features. They ignore how much an item was liked."""
    newest = preferences[0].timestamp if len(preferences) else clock
    sitting = basket = 0
    pace, whole, fading = 0.0, 1e-9, 1.0
    for place, preference in enumerate(preferences):
        age = newest - preference.timestamp
        if age > SITTING and fading < 0.01:
            break
        sitting, basket = sitting + (age <= SITTING), basket + (age == 0)
        fading *= 0.85 if place and preference.timestamp < preferences[place - 1].timestamp else 1.0
        if fading >= 0.01 and preference.item >= 0:
            pace, whole = pace + fading * rough_log2(1 + age / MICROSECONDS), whole + fading
            for trait in range(_COMPARED_COUNT):
                profile[PROFILE_AT + trait] += fading * traits[min(preference.item, len(traits) - 1), trait]
    for trait in range(_COMPARED_COUNT):
        profile[PROFILE_AT + trait] /= whole
    profile[_LENGTH_AT] = rough_log2(1 + len(preferences))
    profile[_EMPTY_AT] = len(preferences) == 0
    profile[_ABSENCE_AT] = rough_log2(1 + min((clock - newest) / _MINUTE, 1e6))
    profile[_SITTING_AT] = rough_log2(1 + sitting)
    profile[_BASKET_AT] = rough_log2(1 + basket)
    profile[_PACE_AT] = pace / whole
    profile[_BIAS_AT] = 1
