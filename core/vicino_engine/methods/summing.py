"""Ranking by summed evidence: an item scores the weighted sum of the table rows that hold it."""

from typing import NamedTuple

import numpy as np

from vicino_core.limits import SCORED_PROFILE_LENGTH
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.hash_table import Lookup
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit, jit_noalloc, typed_once
from vicino_engine.context import RankingContext
from vicino_engine.event_weights import EventWeights
from vicino_engine.lists import Filters, Lists, Ranking, Scratch
from vicino_engine.pipeline.top_n import choose_best, fill, mark_excluded, mark_unwanted
from vicino_engine.preferences import Profiles, condense_profile


class WeightedRows(NamedTuple):
    """Which rows of the table to add up, and the sum above which an item counts."""

    from_profile: bool  # the rows of the profile's own items, weighted by their strength
    rows: np.ndarray
    weights: np.ndarray
    floor: float


def weighted_rows(rows: np.ndarray, weights: np.ndarray, floor: float = 0.0) -> WeightedRows:
    return WeightedRows(False, rows.astype(np.int32), weights.astype(np.float32), floor)


NO_ROWS_TO_SUM = weighted_rows(np.zeros(0), np.zeros(0))
PROFILE_ROWS = NO_ROWS_TO_SUM._replace(from_profile=True)


class SumRanking:
    """Makes the ranking that adds up some rows of a table, for the context as it is now."""

    def __init__(self, context: RankingContext) -> None:
        self._context, self.rank_by_sums = context, typed_once(rank_by_sums)

    def __call__(self, table: Csr, summed: WeightedRows) -> Ranking:
        known = self._context.event_weights, self._context.item_index.lookup, table, summed
        return lambda filters, profiles, _, *into: self.rank_by_sums(profiles, *known, filters, *into)


@jit
def rank_by_sums(
    profiles: Profiles,
    event_weights: EventWeights,
    lookup: Lookup,
    table: Csr,
    summed: WeightedRows,
    filters: Filters,
    scratch: Scratch,
    lists: Lists,
) -> None:
    """Write each profile's list: the items with the greatest sums, and then the fallbacks."""
    for row in range(len(profiles.starts)):
        preferences = condense_profile(
            profiles.records[profiles.starts[row] : profiles.ends[row]], event_weights, lookup
        )
        rows, weights = (
            _newest_rows(preferences, table) if summed.from_profile else (summed.rows, summed.weights)
        )
        touched = scratch.touched[: _add_rows(rows, weights, table, scratch)]

        mark_unwanted(preferences, filters, scratch.marked, True)
        mark_excluded(profiles, row, scratch.marked, True)
        best = lists.item_indices[row]
        count = choose_best(touched, scratch, filters, summed.floor, best)
        for place in range(count):
            lists.scores[row, place] = scratch.scores[best[place]]
        fill(lists, row, count, filters, scratch.marked)

        mark_unwanted(preferences, filters, scratch.marked, False)
        mark_excluded(profiles, row, scratch.marked, False)
        for item in touched:
            scratch.scores[np.uint32(item)] = 0


@jit
def _newest_rows(preferences: np.ndarray, table: Csr) -> tuple[np.ndarray, np.ndarray]:
    rows, weights = np.empty(SCORED_PROFILE_LENGTH, np.int32), np.empty(SCORED_PROFILE_LENGTH, np.float32)
    count = 0
    for preference in preferences:
        if (
            count < SCORED_PROFILE_LENGTH
            and 0 <= preference.item < len(table.indptr) - 1
            and preference.strength
        ):
            rows[count], weights[count] = preference.item, preference.strength
            count += 1
    return rows[:count], weights[:count]


@jit_noalloc
def _add_rows(rows: np.ndarray, weights: np.ndarray, table: Csr, scratch: Scratch) -> int:
    """Add the rows into `scratch.scores`, list their items in `scratch.touched`, and return how many."""
    scores, marked, touched = scratch
    items, values = table.indices, table.values
    work = 0
    for row in rows:
        work += table.indptr[row + 1] - table.indptr[row]
    # Where the rows hold about as many entries as there are items, reading every score afterwards is
    # cheaper than noting which were touched. Unsigned indices spare the check for negative ones.
    reads_all = 2 * work > len(scores)
    count = np.uint32(0)
    for number, row in enumerate(rows):
        prefetch(items, np.uint64(table.indptr[rows[min(number + 2, len(rows) - 1)]]))
        prefetch(values, np.uint64(table.indptr[rows[min(number + 2, len(rows) - 1)]]))
        start, end, weight = np.uint64(table.indptr[row]), np.uint64(table.indptr[row + 1]), weights[number]
        for place in range(start, end):
            scores[np.uint32(items[place])] += weight * values[place]
        if not reads_all:
            for place in range(start, end):
                item = np.uint32(items[place])
                touched[count] = item
                count = np.uint32(count + (not marked[item]))
                marked[item] = True
    if reads_all:
        for index in range(np.uint32(len(scores))):
            touched[count] = index
            count = np.uint32(count + (scores[index] != 0))
    else:
        for place in range(count):
            marked[np.uint32(touched[place])] = False
    return int(count)
