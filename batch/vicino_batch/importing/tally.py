"""What the summary counts, in memory that does not grow with the rows."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from vicino_batch.importing.cells import spread
from vicino_core.events.columns import ID_COLUMNS
from vicino_core.numeric.arrays import HASH_MULTIPLIER

EXACT_UP_TO = 2**21
EXACT_IDS = 2**18  # lower, since sorting the ids of every chunk would slow a large import
_SAMPLE_IDS = 3
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


def hash_ids(ids: pa.Array) -> np.ndarray:
    """A 64-bit hash of each string, taken eight bytes at a time across the whole array.

    XXH3 string by string takes twelve times as long, and starting DuckDB slows a small import by a third.
    """
    if not len(ids):
        return np.zeros(0, np.uint64)
    offsets = np.frombuffer(ids.buffers()[1], np.int32)[ids.offset : ids.offset + len(ids) + 1]
    data = bytes(ids.buffers()[2] or b"") + bytes(8)
    words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    starts, left = offsets[:-1], np.diff(offsets)
    hashes = mix(left.astype(np.uint64) * HASH_MULTIPLIER ^ words[starts] & _FIRST_BYTES[np.minimum(left, 8)])
    rows, read = np.flatnonzero(left > 8), 8
    while len(rows):
        hashes[rows] = mix(
            hashes[rows] ^ words[starts[rows] + read] & _FIRST_BYTES[np.minimum(left[rows] - read, 8)]
        )
        read += 8
        rows = rows[left[rows] > read]
    return hashes


def mix(values: np.ndarray) -> np.ndarray:
    """Spread the bits of each value, in place."""
    for _ in range(2):
        values ^= values >> np.uint64(32)
        values *= HASH_MULTIPLIER
    return values


class Distinct:
    """Counts distinct hashes and repeats. Past a limit it keeps only the smallest, a fair sample.

    DuckDB's exact counts make a large import over a third slower. Its estimates are off by about 2%, which
    would show duplicates in a file that has none.
    """

    def __init__(self, limit: int = EXACT_UP_TO) -> None:
        self._limit = limit
        self._halvings = 0
        self._kept = np.zeros(0, np.uint64)
        self._repeats = 0
        self._waiting: list[np.ndarray] = []

    def add(self, hashes: np.ndarray) -> None:
        self._waiting.append(hashes[hashes <= self._ceiling] if self._halvings else hashes)
        if sum(map(len, self._waiting)) > 2 * self._limit or len(self._waiting) > 1_000:
            self._settle()

    @property
    def _ceiling(self) -> np.uint64:
        return np.uint64(2 ** (64 - self._halvings) - 1)

    def _settle(self) -> None:
        if not self._waiting:
            return
        hashes = np.concatenate([self._kept, *self._waiting])
        hashes.sort()
        is_new = np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]
        self._kept, self._waiting = hashes[is_new], []
        self._repeats += (len(hashes) - len(self._kept)) << self._halvings
        while len(self._kept) > self._limit:
            self._halvings += 1
            self._kept = self._kept[: np.searchsorted(self._kept, self._ceiling, "right")]

    @property
    def exact(self) -> bool:
        self._settle()
        return not self._halvings

    def count(self) -> int:
        self._settle()
        return len(self._kept) << self._halvings

    def repeats(self) -> int:
        self._settle()
        return self._repeats

    def shared_with(self, other: Distinct) -> int:
        """About how many distinct hashes the two have in common. It is exact if both are."""
        self._settle()
        other._settle()
        shared = np.intersect1d(self._kept, other._kept, assume_unique=True)
        return min(len(shared) << max(self._halvings, other._halvings), self.count())


@dataclass
class Tally:
    """The running counts of an import's events."""

    events: int = 0
    anonymous: int = 0
    undated: int = 0
    zeros: int = 0
    ratings: int = 0
    scale: tuple[float, float] | None = None
    period: tuple[int, int] | None = None
    types: Counter[str] = field(default_factory=Counter)
    samples: dict[str, list[str]] = field(default_factory=lambda: {"user_id": [], "item_id": []})
    users: Distinct = field(default_factory=lambda: Distinct(EXACT_IDS))
    items: Distinct = field(default_factory=lambda: Distinct(EXACT_IDS))
    keys: Distinct = field(default_factory=Distinct)  # (owner, item, type), of which the latest stands

    def add(self, events: pa.RecordBatch) -> None:
        if not len(events):
            return
        users, sessions, items, types = (events[name] for name in (*ID_COLUMNS, "type"))
        self.events += len(events)
        self.anonymous += users.null_count
        for name, sample in self.samples.items():
            sample[:] = list(dict.fromkeys(sample + events[name].dictionary[:_SAMPLE_IDS].to_pylist()))[
                :_SAMPLE_IDS
            ]

        user_hashes, item_hashes = hash_ids(users.dictionary), hash_ids(items.dictionary)
        self.users.add(user_hashes)
        self.items.add(item_hashes)
        keys = spread(users, mix(user_hashes + HASH_MULTIPLIER), 0)
        if users.null_count:
            keys = np.where(keys == 0, spread(sessions, mix(~hash_ids(sessions.dictionary)), 0), keys)
        keys += spread(items, item_hashes, 0)
        type_hashes, type_names = hash_ids(types.dictionary), types.dictionary.to_pylist()
        if len(type_names) == 1:
            keys ^= type_hashes[0]
            self.types[type_names[0]] += len(events)
        else:
            keys ^= spread(types, type_hashes, 0)
            self.types.update(
                dict(zip(type_names, np.bincount(types.indices.to_numpy()).tolist(), strict=True))
            )
        keys *= HASH_MULTIPLIER
        self.keys.add(keys)

        ratings = events["rating"].drop_null().to_numpy()
        if len(ratings):
            self.ratings += len(ratings)
            self.zeros += int(np.count_nonzero(ratings == 0))
            extremes = [*(self.scale or ()), float(ratings.min()), float(ratings.max())]
            self.scale = min(extremes), max(extremes)
        times = events["timestamp"].view(pa.int64()).to_numpy()
        dated = times if times.all() else times[times != 0]
        self.undated += len(times) - len(dated)
        if len(dated):
            ends = [*(self.period or ()), int(dated.min()), int(dated.max())]
            self.period = min(ends), max(ends)
