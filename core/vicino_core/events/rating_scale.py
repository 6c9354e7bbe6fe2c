"""The range of ratings, and the one from which an item counts as liked.

A few ratings that lie far from all the others, such as typing mistakes or a file on another scale, are
*strays*. The scale leaves them out.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from vicino_core.settings import Settings

_RATINGS_PER_BLOCK, _MOST_DISTINCT = 2**21, 2**16
_COARSE_BITS = np.uint32(0xFFFFF000)  # a float32's sign, its exponent and three decimal digits
_MOST_STRAY_SHARE = 0.1  # at each end
_TAIL_RATINGS = 20
# Fewer distinct values are more likely strengths, such as 1 for a view and 5 for a purchase, than a scale.
_LEAST_STEPS = 4
_FAR = 10
# More distinct values may be counts or prices, whose greatest often lies ten times past the next.
_MOST_STEPS, _VERY_FAR = 21, 100
# A scale has steps if values that each hold this share of the ratings hold nearly all of them.
_STEP_SHARE, _SHARE_ON_STEPS = 0.005, 0.9
_BARELY = 0.2  # of the way to the next step


class Scale(NamedTuple):
    """The lowest and the highest rating, and the rating from which an item counts as liked."""

    low: float
    high: float
    liked: float

    @classmethod
    def observed(
        cls, ratings: np.ndarray, counted: np.ndarray | None = None, bounds: tuple[float, float] | None = None
    ) -> Self | None:
        """The scale that the `counted` ratings suggest. NaN stands for an event without a rating.

        With declared `bounds`, the strays are the ratings outside them. Memory does not follow the input.
        """
        values, counts = _tally(ratings, counted)
        if not len(values):
            return None
        floor, ceiling = np.array(bounds or _fences(values, counts), np.float32)
        low, high, total, count = np.float32(np.inf), np.float32(-np.inf), 0.0, 0
        for block in _blocks(ratings, counted):
            inside = block[(block >= floor) & (block <= ceiling)]
            low, high = inside.min(initial=low), inside.max(initial=high)
            total, count = total + float(inside.sum(dtype=np.float64)), count + len(inside)
        if not count:
            return cls(*map(_plain, (floor, ceiling, (floor + ceiling) / 2)))
        on_scale = (values > low) & (values <= high)
        liked = _liked_step(values[on_scale], counts[on_scale], total / count) if on_scale.any() else high
        return cls(*map(_plain, (low, high, liked)))

    @classmethod
    def resolve(cls, observed: Self | None, settings: Settings) -> Self:
        """What the settings declare, and for the rest what the data suggests."""
        low, high = settings.bounds or (observed[:2] if observed else (1.0, 5.0))
        if settings.liked is not None:
            return cls(low, high, settings.rating_value(settings.liked))
        fits = observed is not None and low <= observed.liked <= high
        return cls(low, high, observed.liked if observed and fits else (low + high) / 2)


def _plain(rating: np.floating) -> float:
    """A float32 as people wrote it: 0.1, where a plain widening gives 0.10000000149."""
    return float(str(rating))


def _blocks(ratings: np.ndarray, counted: np.ndarray | None) -> Iterator[np.ndarray]:
    for first in range(0, len(ratings), _RATINGS_PER_BLOCK):
        span = slice(first, first + _RATINGS_PER_BLOCK)
        block = np.ascontiguousarray(ratings[span], np.float32)
        yield block[~np.isnan(block) & (True if counted is None else counted[span])]


def _tally(ratings: np.ndarray, counted: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ratings, rising, and how many there are of each. Very many are cut to fewer digits."""
    values: np.ndarray = np.zeros(0, np.float32)
    counts: np.ndarray = np.zeros(0)
    for block in _blocks(ratings, counted):
        more_values, more_counts = np.unique(block, return_counts=True)
        joined = np.concatenate([values, more_values])
        if len(joined) > _MOST_DISTINCT:
            joined = (joined.view(np.uint32) & _COARSE_BITS).view(np.float32)
        values, places = np.unique(joined, return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, more_counts]), len(values))
    return values, counts


def _fences(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The bounds beyond which a rating is a stray."""
    precise = values.astype(np.float64)
    return -_upper_fence(-precise[::-1], counts[::-1]), _upper_fence(precise, counts)


def _upper_fence(values: np.ndarray, counts: np.ndarray) -> float:
    """Halfway between the scale's highest rating and the lowest stray above it, or infinity.

    Each array below has an entry for each value but the last, as if the scale ended there. The strays begin
    at a gap, or failing that at a cliff in the counts. A long tail has neither, however far it reaches.
    """
    running = np.cumsum(counts)
    spare = max(_MOST_STRAY_SHARE * running[-1], 1)
    tops, following, gaps = values[:-1], values[1:], np.diff(values)
    # A scale may reach down to 0, however rare its low steps are. So 0 is inside, and counts for the width.
    may_end = (running[-1] - running[:-1] <= spare) & (running[:-1] > spare) & (following > 0)
    bottom = values[min(np.searchsorted(running, spare, "right"), len(values) - 1)]
    widths = np.maximum(tops, 0) - min(bottom, 0)
    widths[widths == 0] = 1
    has_steps = np.arange(len(tops)) >= _LEAST_STEPS - 1

    # A gap is wide against the whole scale, its last step, and the room that its highest ratings take.
    tails = tops - values[np.searchsorted(running, running[:-1] - _TAIL_RATINGS, "right")]
    tails *= np.where(np.arange(len(tops)) < _MOST_STEPS, _FAR, _VERY_FAR)
    least_gaps = np.maximum.reduce([widths / 4, 2 * np.diff(tops, prepend=0), tails])
    at_gap = may_end & (gaps >= np.where(has_steps, least_gaps, _FAR * widths))
    end = int(np.argmax(np.append(at_gap, True)))

    # At a cliff, a value is far more common than any above it, and those reach well beyond the scale.
    rivals = np.maximum.accumulate(counts[1 : end + 1][::-1])[::-1]
    is_cliff = counts[:end] >= np.maximum(_FAR * rivals, _TAIL_RATINGS)
    reaches_far = values[end] >= (np.maximum(tops, 0) + widths / 2)[:end]
    end = int(np.argmax(np.append((may_end & has_steps)[:end] & is_cliff & reaches_far, True)))
    return float(tops[end] + gaps[end] / 2) if end < len(tops) else np.inf


def _liked_step(values: np.ndarray, counts: np.ndarray, mean: float) -> np.floating:
    """The first step from the mean up, or the one that the mean has barely passed.

    `values` lie above the scale's lowest, which is never a like. An odd 3.51 among stars is no step.
    """
    is_step = counts >= _STEP_SHARE * counts.sum()
    steps = values[is_step] if counts[is_step].sum() >= _SHARE_ON_STEPS * counts.sum() else values
    reaches = steps[:-1] + _BARELY * np.diff(steps)
    liked: np.floating = steps[np.searchsorted(reaches, mean)]
    return liked
