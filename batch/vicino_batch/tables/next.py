"""What comes next: the items that follow an item closely in people's histories, or share its session."""

import numpy as np
from scipy import sparse

from vicino_batch.history import History
from vicino_core.arrays import frozen
from vicino_core.native import kernel
from vicino_core.ranking.auto.seeds import SITTING
from vicino_core.ranking.ranked import NOTHING_RANKED
from vicino_core.ranking.steps import Choice, Scratch, choose_best, new_scratch
from vicino_core.threads import core_count, in_threads

_REACH = 16
_NEARNESS = (np.arange(1, _REACH + 1) ** -0.7).astype(np.float32)
_BACKWARDS, _ANOTHER_SITTING = 0.35, 0.4
_SOURCE_POWER, _TARGET_POWER = -0.5, -0.4
_EVENT = np.dtype([("timestamp", "<i8"), ("item", "<i4"), ("session", "<i4"), ("owner", "<i4")])


def next_table(history: History, size: int, rows: np.ndarray | None) -> sparse.csr_matrix:
    count, events = history.item_count, _events(history)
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
    nothing = NOTHING_RANKED
    choice = Choice(
        frozen(np.ones(count, bool)), nothing.item_indices, True, frozen(np.arange(count)), nothing, nothing
    )

    def work(first: int) -> None:
        _fill(
            rows, first, threads, events, indptr, positions, scale, choice, new_scratch(count), best, weights
        )

    list(in_threads(work, range(threads), threads))
    weights *= (counts[rows, None] + 2.0) ** _SOURCE_POWER
    found = weights > 0
    sources = np.repeat(rows, found.sum(1))
    return sparse.csr_matrix((weights[found], (sources, best[found])), (count, count))


def _events(history: History) -> np.ndarray:
    """Those with a time or a session. The order of the others is only that of a file."""
    positions = history.positions
    events = np.empty(len(positions), _EVENT)
    events["timestamp"] = history.records["timestamp"][positions]
    events["item"], events["session"] = history.item_indices[positions], history.session_indices[positions]
    events["owner"] = np.repeat(np.arange(len(history.starts), dtype=np.int32), history.ends - history.starts)
    return events.compress((events["timestamp"] > 0) | (events["session"] >= 0))


@kernel
def _fill(
    rows: np.ndarray,
    first: int,
    step: int,
    events: np.ndarray,
    indptr: np.ndarray,
    positions: np.ndarray,
    scale: np.ndarray,
    choice: Choice,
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
        for place in range(choose_best(touched[:reached], scratch, choice, 0.0, best[row])):
            weights[row, place] = scores[best[row, place]]
        for item in touched[:reached]:
            scores[item] = 0
