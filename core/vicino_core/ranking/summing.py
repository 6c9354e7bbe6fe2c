"""Ranking by summed evidence: an item scores the weighted sum of the table rows that hold it."""

from typing import NamedTuple

import numpy as np
from numba import njit

from vicino_core.limits import SCORED_PROFILE_LENGTH
from vicino_core.model.model import Table
from vicino_core.ranking.lookup import Lookup
from vicino_core.ranking.profile import Profiles, condense
from vicino_core.ranking.steps import Choice, Lists, Scratch, choose_best, fill, mark_unwanted
from vicino_core.records import frozen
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
EMPTY_TABLE = Table(*map(frozen, (np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))))


@njit(nogil=True, cache=True)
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
        touched = _add_rows(rows, weights, table, scratch, seeds.floor < 0)

        mark_unwanted(opinions, choice, scratch.marked, True)
        best = lists.item_indices[row]
        count = choose_best(touched, scratch, choice, seeds.floor, best)
        for place in range(count):
            lists.scores[row, place] = scratch.scores[best[place]]
        fill(lists, row, count, choice, scratch.marked)

        mark_unwanted(opinions, choice, scratch.marked, False)
        for item in touched:
            scratch.scores[np.uint32(item)] = 0


@njit(nogil=True, cache=True)
def _newest_rows(opinions: np.ndarray, table: Table) -> tuple[np.ndarray, np.ndarray]:
    rows, weights = np.empty(SCORED_PROFILE_LENGTH, np.int32), np.empty(SCORED_PROFILE_LENGTH, np.float32)
    count = 0
    for opinion in opinions:
        if count < SCORED_PROFILE_LENGTH and 0 <= opinion.item < len(table.indptr) - 1:
            rows[count], weights[count] = opinion.item, opinion.strength
            count += 1
    return rows[:count], weights[:count]


@njit(nogil=True, cache=True)
def _add_rows(
    rows: np.ndarray, weights: np.ndarray, table: Table, scratch: Scratch, exact: bool
) -> np.ndarray:
    """Add the rows into `scratch.scores`. Returns the items touched, and unless `exact` perhaps others."""
    scores, marked, touched = scratch
    work = 0
    for row in rows:
        work += table.indptr[row + 1] - table.indptr[row]
    # Where the rows outnumber the items, reading every score is cheaper than noting which were touched.
    reads_all = work > len(scores) and not exact
    count = 0
    for number, row in enumerate(rows):
        items = table.item_indices[table.indptr[row] : table.indptr[row + 1]]
        values = table.values[table.indptr[row] : table.indptr[row + 1]]
        weight = weights[number]
        for place in range(len(items)):
            scores[np.uint32(items[place])] += weight * values[place]
        if not reads_all:
            for item in items:
                touched[np.uint32(count)] = item
                count += not marked[np.uint32(item)]
                marked[np.uint32(item)] = True
    if reads_all:
        count = len(scores)
        for item in range(count):
            touched[item] = item
    else:
        for item in touched[:count]:
            marked[np.uint32(item)] = False
    return touched[:count]
