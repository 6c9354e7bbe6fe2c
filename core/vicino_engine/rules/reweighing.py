"""Boosts, and the fatigue of impressions: both divide an item's place by a gain, and sort by the result.

Scores have another scale under each method, and fallbacks have none. Places mean the same everywhere.
"""

import math
from collections.abc import Sequence

import numpy as np

from vicino_core.events.event import DAY
from vicino_core.events.records import IMPRESSION_CODE
from vicino_core.limits import IMPRESSION_DAYS
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.bitsets import flags_of, has_bit
from vicino_core.numeric.hash_table import EMPTY, find_slot, new_slots
from vicino_core.numeric.jit import jit, jit_noalloc, typed_once
from vicino_engine.context import RankingContext
from vicino_engine.lists import BOOSTED, Filters, Lists, Ranking, Scratch, new_lists
from vicino_engine.preferences import Profiles

# Items change places within a window: the top of the ranking, and after it the best of the other boosted
# items. So a large boost reaches the whole catalogue, at a bounded cost. Further windows follow on.
WINDOW, BOOSTED_PAST_WINDOW = 1_016, 254
_ROUND = 127  # of the default ranker's candidates: so many places cost little more than ten
_LEAST_GAIN = 1e-9
# The gain of each impression without a response, after the first, and the most that count.
FATIGUE, MOST_FATIGUE = 0.4, 6
_NO_MATCHES = read_only(np.zeros((0, 0), np.uint64))


def reweighed(
    ranking: Ranking, context: RankingContext, matches: np.ndarray = _NO_MATCHES, gains: Sequence[float] = ()
) -> Reweighed:
    """The ranking with a gain for the items in each row of bits, and with the profiles' impressions."""
    since = context.clock() - IMPRESSION_DAYS * DAY
    return Reweighed(
        ranking, matches, [max(gain, _LEAST_GAIN) for gain in gains], context.item_index.lookup.keys, since
    )


class Reweighed:
    """A ranking in order of place ÷ gain. Items change places and scores do not, so scores still fall."""

    def __init__(
        self, ranking: Ranking, matches: np.ndarray, gains: list[float], keys: np.ndarray, since: int
    ) -> None:
        self._ranking, self._matches, self._gains = ranking, matches, np.array(gains, float)
        self._greatest = float(math.prod(gain for gain in gains if gain > 1))
        self._known = matches, self._gains, keys, since

    def __call__(
        self,
        filters: Filters,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        scratch: Scratch,
        lists: Lists,
    ) -> None:
        length = lists.scores.shape[1]
        depth = min(math.ceil(length * max(self._greatest, 2)), max(_ROUND, 2 * length), WINDOW)
        pools, settled = new_lists(len(user_ids), depth), np.empty(len(user_ids), np.int64)
        self._ranking(filters, profiles, user_ids, scratch, pools)
        if not _sorted(pools, profiles, *self._known, self._greatest, lists, settled):
            for row in np.flatnonzero(settled < length).tolist():
                one = profiles.rows(row), user_ids[row : row + 1], scratch
                self._deepen(filters, one, depth, lists.rows(row))

    def _deepen(
        self, filters: Filters, one: tuple[Profiles, Sequence[str | None], Scratch], depth: int, lists: Lists
    ) -> None:
        """Rank one profile further, until no item below could still come up."""
        length, settled = lists.scores.shape[1], np.zeros(1, np.int64)
        while depth < WINDOW:
            pool = new_lists(1, depth := min(4 * depth, WINDOW))
            self._ranking(filters, *one, pool)
            if _sorted(pool, one[0], *self._known, self._greatest, lists, settled):
                return
        count = 0
        while count < length:
            window = self._window(filters, one)
            rest = Lists(*(column[:, count:] for column in lists))  # of one row, so still contiguous
            _sorted(window, one[0], *self._known, 0.0, rest, settled)
            if window.scores.shape[1] < WINDOW:
                break
            filters, count = filters.without(window.item_indices[0]), count + window.scores.shape[1]
        np.fmin.accumulate(lists.scores, 1, out=lists.scores)

    def _window(self, filters: Filters, one: tuple[Profiles, Sequence[str | None], Scratch]) -> Lists:
        top, others = new_lists(1, WINDOW), new_lists(1, BOOSTED_PAST_WINDOW * (self._greatest > 1))
        self._ranking(filters, *one, top)
        if self._greatest > 1:
            boosted = flags_of(np.bitwise_or.reduce(self._matches[self._gains > 1]), len(filters.allowed))
            self._ranking(filters.only(boosted).without(top.item_indices[0]), *one, others)
        joined = [np.concatenate(columns, axis=1) for columns in zip(top, others, strict=True)]
        return Lists(*(np.ascontiguousarray(column[:, joined[0][0] >= 0]) for column in joined))


@jit
def _sort_by_gain(
    pools: Lists,
    profiles: Profiles,
    matches: np.ndarray,
    gains: np.ndarray,
    keys: np.ndarray,
    since: int,
    greatest: float,
    lists: Lists,
    settled: np.ndarray,
) -> bool:
    """Write each pool's best into its list, and into `settled` how many places no deeper item could take.

    With `greatest` 0 there is no deeper item. Returns whether all places are settled.
    """
    depth, length, is_done = pools.scores.shape[1], lists.scores.shape[1], True
    worths, is_boosted, best = np.empty(depth), np.empty(depth, np.bool_), np.empty(length, np.int64)
    for row in range(len(settled)):
        items, size = pools.item_indices[row], 0
        while size < depth and items[size] >= 0:
            gain = 1.0
            for rule in range(len(gains)):
                gain *= gains[rule] if has_bit(matches[rule], items[size]) else 1.0
            worths[size], is_boosted[size] = (size + 1) / gain, gain > 1
            size += 1
        _tire(profiles.records[profiles.starts[row] : profiles.ends[row]], items[:size], keys, since, worths)
        # An insertion sort, as most items are near their place already.
        count = 0
        for place in range(size):
            at = min(count, length - 1)
            if count < length or worths[place] < worths[best[at]]:
                while at and worths[place] < worths[best[at - 1]]:
                    best[at], at = best[at - 1], at - 1
                best[at], count = place, min(count + 1, length)
        settled[row] = length if size < depth or not greatest else 0
        for at in range(length):
            lists.item_indices[row, at] = items[best[at]] if at < count else -1
            if at < count:
                lists.scores[row, at] = pools.scores[row, at]
                lists.sources[row, at] = pools.sources[row, best[at]] | BOOSTED * is_boosted[best[at]]
                settled[row] += settled[row] < length and worths[best[at]] * greatest <= depth + 1
        is_done &= settled[row] == length
    return is_done


@jit
def _tire(records: np.ndarray, items: np.ndarray, keys: np.ndarray, since: int, worths: np.ndarray) -> None:
    """Push back the items that were shown at several times since `since`, and since their last event."""
    if not _has_impression(records):
        return
    slots, own = new_slots(len(items)), np.empty(len(items), np.uint64)
    for place, item in enumerate(items):
        own[place] = keys[item]
        slots[find_slot(slots, own, own[place])] = place
    starts, counts = np.full(len(items), since), np.zeros(len(items), np.int64)
    for record in records:
        place = slots[find_slot(slots, own, record.key)]
        if place != EMPTY and record.type != IMPRESSION_CODE:
            starts[place] = max(starts[place], record.timestamp)
    for record in records:
        place = slots[find_slot(slots, own, record.key)]
        if place != EMPTY and record.type == IMPRESSION_CODE and record.timestamp > starts[place]:
            counts[place] += 1
            if 1 < counts[place] <= MOST_FATIGUE:
                worths[place] /= FATIGUE


@jit_noalloc
def _has_impression(records: np.ndarray) -> bool:
    found = False
    for record in records:
        found |= record.type == IMPRESSION_CODE
    return found


@jit_noalloc
def _any_has_impression(profiles: Profiles) -> bool:
    found = False
    for row in range(len(profiles.starts)):
        found |= _has_impression(profiles.records[profiles.starts[row] : profiles.ends[row]])
    return found


_sorted, have_impressions = typed_once(_sort_by_gain), typed_once(_any_has_impression)
