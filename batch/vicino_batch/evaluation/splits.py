"""Ways to divide events into those that train and those that test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import join_tables
from vicino_core.events.snapshot import Snapshot

_LEAST_REPEATS = 0.05


@dataclass(frozen=True)
class Split:
    """The positions in `events` that train, and those that test.

    A replay observes each once it has asked about it.
    """

    events: Snapshot
    train: np.ndarray
    test: np.ndarray
    is_replay: bool = False
    with_repeats: bool = False  # seen items may be asked for, and recommended, again
    by_basket: bool = False  # a user's events of one moment make one query


def pair_numbers(events: Snapshot) -> np.ndarray:
    """One number for all the events of one owner and one item."""
    return events.owner_indices().astype(np.int64) * len(events.item_ids) + events.item_indices


def _user_rows(events: Snapshot) -> int:
    """How many events have a user. They come first, and those of sessions without a user only ever train."""
    return int(events.indptr[len(events.user_ids)])


def can_replay(events: Snapshot, test_share: float) -> bool:
    timestamps = events.records["timestamp"][: _user_rows(events)]
    return bool(len(timestamps)) and _cut(timestamps, test_share) > timestamps.min()


def _cut(timestamps: np.ndarray, test_share: float) -> int:
    position = min(int(len(timestamps) * (1 - test_share)), len(timestamps) - 1)
    return int(np.partition(timestamps, position)[position])


def replay(events: Snapshot, test_share: float, *, with_repeats: bool = False) -> Split:
    """The split in which the newest events test.

    Without repeats, only a user's first event of an item counts.
    """
    if not can_replay(events, test_share):
        raise VicinoError("A replay needs events with different timestamps. Choose the split `holdout`.")
    rows = np.arange(len(events.records)) if with_repeats else _first_rows(events)
    timestamps, arrivals = events.records["timestamp"][rows], events.records["arrival"][rows]
    later = timestamps >= _cut(timestamps[rows < _user_rows(events)], test_share)
    test = rows[later][np.lexsort((arrivals[later], timestamps[later]))]
    return Split(events, rows[~later], test, is_replay=True, with_repeats=with_repeats)


def _first_rows(events: Snapshot) -> np.ndarray:
    return np.sort(np.unique(pair_numbers(events), return_index=True)[1])


def has_repeats(events: Snapshot) -> bool:
    """Whether users often do the same thing with the same item again, as in a shop."""
    again = ~events.current[: _user_rows(events)] & np.isnan(events.records["rating"][: _user_rows(events)])
    return bool(again.sum() > _LEAST_REPEATS * len(again))


def has_baskets(split: Split) -> bool:
    """Whether most of the test events share their user and their moment with another."""
    owners, timestamps = (
        split.events.owner_indices()[split.test],
        split.events.records["timestamp"][split.test],
    )
    sizes = np.unique(np.stack([owners, timestamps]), axis=1, return_counts=True)[1]
    return bool(2 * sizes[sizes > 1].sum() > len(owners))


def holdout(events: Snapshot, test_share: float, seed: int, among: np.ndarray | None = None) -> Split:
    """The split in which a random share of each user's items tests, among the flagged events or all."""
    pairs = pair_numbers(events)
    eligible = np.arange(_user_rows(events)) if among is None else np.flatnonzero(among[: _user_rows(events)])
    distinct = np.random.default_rng(seed).permutation(np.unique(pairs[eligible]))
    distinct = distinct[np.argsort(distinct // len(events.item_ids), kind="stable")]
    owners = distinct // max(len(events.item_ids), 1)
    sizes, place = np.bincount(owners)[owners], np.arange(len(owners)) - np.searchsorted(owners, owners)
    held = place < np.minimum(np.round(sizes * test_share).clip(1), sizes - 1)
    return _by_pairs(events, np.isin(pairs, distinct[held]))


def folds(events: Snapshot, count: int, seed: int) -> Iterator[Split]:
    """The splits of a k-fold run. Each (user, item) pair tests in exactly one."""
    distinct, pair_of = np.unique(pair_numbers(events)[: _user_rows(events)], return_inverse=True)
    fold_of = np.full(len(events.records), -1)
    fold_of[: len(pair_of)] = (np.random.default_rng(seed).permutation(len(distinct)) % count)[pair_of]
    return (_by_pairs(events, fold_of == fold) for fold in range(count))


def given(train: pa.Table, test: pa.Table) -> Split:
    """The split of two files.

    `test` was read last, so its arrivals are later. A pair in both is kept out of training.
    """
    events = Snapshot.of(join_tables([train, test], "events"))
    tests = events.records["arrival"] > train["arrival"].to_numpy().max(initial=0)
    tests[_user_rows(events) :] = False
    pairs = pair_numbers(events)
    held = np.isin(pairs, pairs[tests])
    return Split(events, np.flatnonzero(~held), np.flatnonzero(tests))


def _by_pairs(events: Snapshot, held: np.ndarray) -> Split:
    return Split(events, np.flatnonzero(~held), np.flatnonzero(held & events.current))
