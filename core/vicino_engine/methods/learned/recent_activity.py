"""The newest events of all users, linked so that counts and fresh neighbours are cheap to read.

A server indexes the recent window, all of which has happened. Training replays a longer one.
"""

from typing import NamedTuple

import numpy as np

from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import SIMD_WIDTH, read_only, zeroed_sums
from vicino_core.numeric.hash_table import earlier_positions
from vicino_core.numeric.jit import jit_fastmath, jit_inner_fastmath
from vicino_core.numeric.simd import load, repeat, store, times, times_plus, total
from vicino_engine.event_weights import MOST_DISLIKED
from vicino_engine.items.trust import WeighedEvents
from vicino_engine.methods.learned.feature_registry import TRENDING_SCALES

EVENT = np.dtype(
    [
        ("item", "<i4"),
        ("step", "<i4"),  # its place in `trails`
        ("last_trusted", "<i4"),  # the step of the item's latest trusted event, up to and with this one
        *((name, "<i4") for name in ("item_row", "owner_row")),  # in `crowds` and in `tastes`
        ("weight", "<f4"),
        ("appeal", "<f4"),  # what a link to this event counts for
        ("dislike", "<f4"),  # from 0 for a like to 1
        ("verdict", "<f4"),
        ("clock", "<f4"),  # the weight of all the events up to this one
    ]
)
# An event in its owner's trail. `same_item` is the step of the item's trusted event before it.
STEP = np.dtype([("position", "<i4"), ("item", "<i4"), ("appeal", "<f4"), ("same_item", "<i4")])
# The columns of `levels` after the scales: the count of dislikes at the last scale, the event's clock,
# that of the item's last weighty event, the count and the sum of verdicts, and the length of its crowd.
DISLIKES, CLOCK, LAST_WEIGHTY, JUDGED, VERDICTS, CROWD_SIZE = (len(TRENDING_SCALES) + at for at in range(6))
_TASTE_FADING, _CROWD_FADING = np.float32(0.65), 0.02  # per event of the owner, and of the item
_WEIGHTY = 0.1
# What is left of an event at each scale, by how far the clock has moved since.
DECAY = np.exp(-np.minimum(np.arange(RECENT_EVENTS + 1)[:, None] / TRENDING_SCALES, 30)).astype(np.float32)


class RecentActivity(NamedTuple):
    """Everyone's events, oldest first, and each item's decayed counts over those that have happened."""

    events: np.ndarray
    # Each owner's events side by side, so that a walk stays in the cache. A step of position -1 lies before
    # and after each owner's, and step 0 stands for none.
    trails: np.ndarray
    levels: np.ndarray  # per event, the item's counts just after it
    latest: np.ndarray  # per item, the position of its latest event, or -1
    moment: np.ndarray  # how many of the events have happened, and the newest one's timestamp
    # In the item factors: each owner's faded taste, and per item the sum of the tastes that led to it.
    tastes: np.ndarray
    crowds: np.ndarray


def index_activity(weighed: WeighedEvents, item_count: int, factor_count: int) -> RecentActivity:
    """Index events for replay. They count only once `advance` has passed them."""
    events = np.empty(len(weighed.weights), EVENT)
    trails, *counts = _link(events, weighed)
    tastes, crowds = (
        zeroed_sums(rows * factor_count, np.float32).reshape(-1, factor_count) for rows in counts
    )
    levels, latest = np.empty((len(events), CROWD_SIZE + 1), np.float32), np.full(item_count, -1, np.int32)
    return RecentActivity(events, trails, levels, latest, np.zeros(2, np.int64), tastes, crowds)


def advance(activity: RecentActivity, factors: np.ndarray, count: int, timestamp: int) -> None:
    """Count the events up to position `count`. The last of them happened at `timestamp`."""
    _count(activity, factors, read_only(DECAY), int(count))
    activity.moment[:] = count, timestamp


@jit_fastmath
def _link(events: np.ndarray, weighed: WeighedEvents) -> tuple[np.ndarray, int, int]:
    """Fill in the events. Returns the trails, and how many owners and items there are."""
    next_steps = np.zeros(len(events) + 1, np.int32)  # per owner; at first, how many events they have
    clock, owners, items, same_items = 0.0, 0, 0, earlier_positions(weighed.item_indices)
    for position, earlier in enumerate(earlier_positions(weighed.owners)):
        event, strength, before = events[position], weighed.strengths[position], same_items[position]
        event.owner_row = events[earlier].owner_row if earlier >= 0 else owners
        event.item_row = events[before].item_row if before >= 0 else items
        owners, items = owners + (earlier < 0), items + (before < 0)
        next_steps[event.owner_row] += 1
        event.item, event.weight = weighed.item_indices[position], weighed.weights[position]
        event.dislike = min(1.0, max(0.0, strength / MOST_DISLIKED))
        event.appeal = 1 - event.dislike if strength < 0 else min(1.0, 2 * strength)
        clock += event.weight
        event.clock, event.verdict = clock, weighed.verdicts[position]

    trails, start = np.empty(len(events) + owners + 1, STEP), 1
    for owner in range(owners + 1):
        trails[start - 1].position = -1
        next_steps[owner], start = start, start + next_steps[owner] + 1
    for position, before in enumerate(same_items):
        event = events[position]
        event.step, step = next_steps[event.owner_row], trails[next_steps[event.owner_row]]
        next_steps[event.owner_row] += 1
        step.position, step.item, step.appeal = position, event.item, event.appeal
        step.same_item = events[before].last_trusted if before >= 0 else 0
        event.last_trusted = event.step if weighed.trusted[position] else step.same_item
    return trails, owners, items


@jit_fastmath
def _count(activity: RecentActivity, factors: np.ndarray, decay: np.ndarray, end: int) -> None:
    _count_from(activity.moment[0], end, activity, factors, decay)


@jit_inner_fastmath
def _count_from(
    start: int, end: int, activity: RecentActivity, factors: np.ndarray, decay: np.ndarray
) -> None:
    events, _, levels, latest, _, tastes, crowds = activity
    for position in range(start, end):
        event, own = events[position], levels[position]
        before, latest[event.item] = latest[event.item], position
        since = min(int(event.clock - levels[before, CLOCK]), RECENT_EVENTS) if before >= 0 else RECENT_EVENTS
        for scale in range(DISLIKES + 1):
            own[scale] = levels[before, scale] * decay[since, min(scale, DISLIKES - 1)] if before >= 0 else 0
            own[scale] += event.weight * (event.dislike if scale == DISLIKES else 1)
        weight, verdict = (0.0, 0.0) if np.isnan(event.verdict) else (event.weight, event.verdict)
        own[CLOCK], own[JUDGED], own[VERDICTS] = event.clock, weight, weight * verdict
        if before >= 0:
            own[JUDGED] += levels[before, JUDGED] * decay[since, DISLIKES - 1]
            own[VERDICTS] += levels[before, VERDICTS] * decay[since, DISLIKES - 1]
        is_weighty = event.weight >= _WEIGHTY and event.last_trusted == event.step
        own[LAST_WEIGHTY] = (
            event.clock if is_weighty else levels[before, LAST_WEIGHTY] if before >= 0 else -RECENT_EVENTS
        )
        own[CROWD_SIZE] = follow_taste(
            tastes[event.owner_row],
            crowds[event.item_row],
            factors[min(event.item, len(factors) - 1)],
            decay[since, DISLIKES - 1] * (1 - _CROWD_FADING * event.weight),
            event.appeal * event.weight,
        )


@jit_inner_fastmath
def follow_taste(
    taste: np.ndarray, crowd: np.ndarray, factors: np.ndarray, kept: float, weight: float
) -> float:
    """Add an owner's taste to the crowd of the item that they chose, and then that item to their taste.

    Returns the length of the crowd's sum, which is great where many of one taste have chosen the item.
    """
    squares = repeat(0)
    for axis in range(0, len(taste), SIMD_WIDTH):
        squares = times_plus(load(taste, axis), load(taste, axis), squares)
    step, squares = repeat(np.float32(weight) / np.sqrt(total(squares) + np.float32(1e-12))), repeat(0)
    for axis in range(0, len(taste), SIMD_WIDTH):
        own = load(taste, axis)
        summed = times_plus(step, own, times(repeat(kept), load(crowd, axis)))
        store(crowd, axis, summed)
        store(taste, axis, times_plus(repeat(_TASTE_FADING), own, load(factors, axis)))
        squares = times_plus(summed, summed, squares)
    return np.sqrt(total(squares))
