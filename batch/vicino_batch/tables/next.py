"""What comes next: the items that follow an item closely in people's histories, or share its session."""

import numpy as np
from scipy import sparse

from vicino_batch.training.interactions import Interactions
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.jit import jit_fastmath
from vicino_core.numeric.threads import core_count, in_threads
from vicino_engine.habits import SITTING
from vicino_engine.lists import NO_SCORED_ITEMS, Filters, Scratch, new_scratch
from vicino_engine.pipeline.top_n import choose_best

_REACH = 16
_NEARNESS = (np.arange(1, _REACH + 1) ** -0.7).astype(np.float32)
_BACKWARDS, _ANOTHER_SITTING = 0.35, 0.4
_SOURCE_POWER, _TARGET_POWER = -0.5, -0.4
_EVENT = np.dtype([("timestamp", "<i8"), ("item", "<i4"), ("session", "<i4"), ("owner", "<i4")])


def next_table(interactions: Interactions, size: int, rows: np.ndarray | None) -> sparse.csr_matrix:
    """For each item in `rows`, its `size` closest followers, by nearness and damped by popularity."""
    count, events = interactions.item_count, _events(interactions)
    ones = np.ones(len(events), bool)
    by_item = sparse.csr_matrix(
        (ones, events["item"], np.arange(len(events) + 1)), (len(events), count)
    ).tocsc()
    indptr, positions = by_item.indptr.astype(np.int64), by_item.indices.astype(np.int64)
    counts = np.diff(indptr)
    scale = ((counts + 5.0) ** _TARGET_POWER).astype(np.float32)
    rows = np.arange(count) if rows is None else np.asarray(rows, np.int64)
    size, threads = min(size, count), core_count()
    best, weights = np.zeros((len(rows), size), np.int32), np.zeros((len(rows), size), np.float32)
    nothing = NO_SCORED_ITEMS
    filters = Filters(
        read_only(np.ones(count, bool)),
        nothing.item_indices,
        True,
        read_only(np.arange(count)),
        nothing,
        nothing,
    )

    def work(first: int) -> None:
        _fill(
            rows, first, threads, events, indptr, positions, scale, filters, new_scratch(count), best, weights
        )

    list(in_threads(work, range(threads), threads))
    weights *= (counts[rows, None] + 2.0) ** _SOURCE_POWER
    found = weights > 0
    sources = np.repeat(rows, found.sum(1))
    return sparse.csr_matrix((weights[found], (sources, best[found])), (count, count))


def _events(interactions: Interactions) -> np.ndarray:
    """The events that have a time or a session. The order of the others is only that of a file."""
    positions = interactions.positions
    events = np.empty(len(positions), _EVENT)
    events["timestamp"] = interactions.records["timestamp"][positions]
    events["item"], events["session"] = (
        interactions.item_indices[positions],
        interactions.session_indices[positions],
    )
    events["owner"] = np.repeat(
        np.arange(len(interactions.starts), dtype=np.int32), interactions.ends - interactions.starts
    )
    return events.compress((events["timestamp"] > 0) | (events["session"] >= 0))


@jit_fastmath
def _fill(
    rows: np.ndarray,
    first: int,
    step: int,
    events: np.ndarray,
    indptr: np.ndarray,
    positions: np.ndarray,
    scale: np.ndarray,
    filters: Filters,
    scratch: Scratch,
    best: np.ndarray,
    weights: np.ndarray,
) -> None:
    scores, _, touched = scratch
    for row in range(first, len(rows), step):
        reached = 0
        for position in positions[indptr[rows[row]] : indptr[rows[row] + 1]]:
            event = events[position]
            for near in range(max(0, position - _REACH), min(len(events), position + _REACH + 1)):
                other = events[near]
                if other.owner != event.owner or other.item == event.item:
                    continue
                weight, gap = (
                    _NEARNESS[abs(near - position) - 1] * scale[other.item],
                    other.timestamp - event.timestamp,
                )
                if event.session < 0 or other.session != event.session:
                    if not (event.timestamp and other.timestamp):
                        continue
                    weight *= np.float32(_ANOTHER_SITTING if abs(gap) > SITTING else 1)
                touched[reached] = other.item
                reached += scores[other.item] == 0
                scores[other.item] += weight * np.float32(_BACKWARDS if gap < 0 else 1)
        for place in range(choose_best(touched[:reached], scratch, filters, 0.0, best[row])):
            weights[row, place] = scores[best[row, place]]
        for item in touched[:reached]:
            scores[item] = 0
