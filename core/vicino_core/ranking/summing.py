"""Ranking by summed evidence: an item scores the weighted sum of the table rows that hold it."""

from typing import NamedTuple

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.limits import SCORED_PROFILE_LENGTH
from vicino_core.model.model import Table
from vicino_core.native import compiled, prefetch, routine
from vicino_core.ranking.lookup import Lookup
from vicino_core.ranking.profile import Profiles, condense
from vicino_core.ranking.steps import Choice, Lists, Scratch, choose_best, fill, mark_unwanted
from vicino_core.taste import Taste


class Seeds(NamedTuple):
    """Which rows of the table to add up, and the sum above which an item counts."""

    from_profile: bool  # the rows of the profile's own items, weighted by their strength
    rows: np.ndarray
    weights: np.ndarray
    floor: float


def seeds_of(rows: np.ndarray, weights: np.ndarray, floor: float = 0.0) -> Seeds:
    return Seeds(False, rows.astype(np.int32), weights.astype(np.float32), floor)


NO_SEEDS = seeds_of(np.zeros(0), np.zeros(0))
PROFILE_SEEDS = NO_SEEDS._replace(from_profile=True)
EMPTY_TABLE = Table(
    frozen(np.zeros(1, np.int64)), frozen(np.zeros(0, np.int32)), frozen(np.zeros(0, np.float32))
)


@routine
def rank_by_sums(
    profiles: Profiles,
    taste: Taste,
    lookup: Lookup,
    table: Table,
    seeds: Seeds,
    choice: Choice,
    scratch: Scratch,
    lists: Lists,
) -> None:
    for row in range(len(profiles.starts)):
        opinions = condense(profiles.records[profiles.starts[row] : profiles.ends[row]], taste, lookup)
        rows, weights = _newest_rows(opinions, table) if seeds.from_profile else (seeds.rows, seeds.weights)
        touched = scratch.touched[: _add_rows(rows, weights, table, scratch)]

        mark_unwanted(opinions, choice, scratch.marked, True)
        best = lists.item_indices[row]
        count = choose_best(touched, scratch, choice, seeds.floor, best)
        for place in range(count):
            lists.scores[row, place] = scratch.scores[best[place]]
        fill(lists, row, count, choice, scratch.marked)

        mark_unwanted(opinions, choice, scratch.marked, False)
        for item in touched:
            scratch.scores[np.uint32(item)] = 0


@routine
def _newest_rows(opinions: np.ndarray, table: Table) -> tuple[np.ndarray, np.ndarray]:
    rows, weights = np.empty(SCORED_PROFILE_LENGTH, np.int32), np.empty(SCORED_PROFILE_LENGTH, np.float32)
    count = 0
    for opinion in opinions:
        if count < SCORED_PROFILE_LENGTH and 0 <= opinion.item < len(table.indptr) - 1 and opinion.strength:
            rows[count], weights[count] = opinion.item, opinion.strength
            count += 1
    return rows[:count], weights[:count]


@compiled
def _add_rows(rows: np.ndarray, weights: np.ndarray, table: Table, scratch: Scratch) -> int:
    """Add the rows into `scratch.scores`, list their items in `scratch.touched`, and return how many."""
    scores, marked, touched = scratch
    items, values = table.item_indices, table.values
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
