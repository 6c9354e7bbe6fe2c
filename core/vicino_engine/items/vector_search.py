"""Finds the items whose vectors are closest to one item's: by their sketches first, and then exactly."""

import numpy as np

from vicino_core.catalogue.items import Item
from vicino_core.numeric.intrinsics import count_bits
from vicino_core.numeric.jit import jit
from vicino_engine.items.projection import DIRECTIONS, Projector, sketches_of, unit_rows

_WORDS = DIRECTIONS // 64
_SKETCHED_AT_ONCE = 100_000


class VectorSearch:
    """Keeps a sketch per item. A changed vector is sketched at the next search."""

    def __init__(self, items: list[Item], projector: Projector) -> None:
        self._items, self._projector = items, projector
        self.unread: set[int] = set()
        self._sketches = np.zeros((0, _WORDS), np.uint64)
        self._sizes = np.zeros(0, np.int32)  # of each item's packed vector

    def nearest(self, item: int, allowed: np.ndarray, count: int) -> np.ndarray:
        """Up to `count` allowed items that are likely to hold the closest, in no order."""
        self.catch_up()
        return _nearest(self._sketches, self._sizes, allowed, item, count)

    def likeness(self, item: int, others: np.ndarray) -> np.ndarray:
        """The cosines of other items' vectors with this one's, from 0 for a usual one to 1, or else 0."""
        likeness, own = np.zeros(len(others), np.float32), self._items[item].vector or b""
        places = np.flatnonzero(others < len(self._sizes))
        places = places[self._sizes[others[places]] == len(own)]
        rows = unit_rows([own, *(self._items[other].vector or b"" for other in others[places].tolist())])
        usual = self._projector.usual_cosine(rows[0])
        likeness[places] = (rows[1:] @ rows[0] - usual) / (1 - usual)
        return likeness.clip(0, 1)

    def catch_up(self) -> None:
        """Sketch the vectors that have changed."""
        if not self.unread:
            return
        unread, self.unread = np.fromiter(self.unread, np.int64), set()
        if (missing := len(self._items) - len(self._sizes)) > 0:
            missing += len(self._items) // 16  # so that the next new item copies nothing
            self._sketches = np.pad(self._sketches, ((0, missing), (0, 0)))
            self._sizes = np.pad(self._sizes, (0, missing))
        self._sizes[unread] = 0
        for some in np.array_split(unread, 1 + len(unread) // _SKETCHED_AT_ONCE):
            vectors = [self._items[index].vector for index in some.tolist()]
            for rows, projected in self._projector.project(vectors):
                self._sketches[some[rows]] = sketches_of(projected)
                self._sizes[some[rows]] = len(vectors[rows[0]] or b"")


@jit
def _nearest(
    sketches: np.ndarray, sizes: np.ndarray, allowed: np.ndarray, item: int, count: int
) -> np.ndarray:
    """Distances are small whole numbers, so a histogram finds the bar for the nearest."""
    if item >= len(sizes) or not sizes[item]:
        return np.zeros(0, np.int32)
    known, own = min(len(sizes), len(allowed)), sketches[item].copy()
    distances, counts = np.empty(known, np.uint16), np.zeros(DIRECTIONS + 2, np.int64)
    for other in range(known):
        distance = 0
        for word in range(_WORDS):
            distance += count_bits(sketches[other, word] ^ own[word])
        distances[other] = distance if allowed[other] and sizes[other] == sizes[item] else DIRECTIONS + 1
        counts[distances[other]] += 1
    bar, room = 0, count
    while bar < DIRECTIONS and counts[bar] < room:
        bar, room = bar + 1, room - counts[bar]
    found, taken = np.empty(count, np.int32), 0
    for other in range(known):
        if distances[other] < bar or (distances[other] == bar and room > 0):
            found[taken], taken, room = other, taken + 1, room - (distances[other] == bar)
    return found[:taken]
