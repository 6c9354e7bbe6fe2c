"""A set of 64-bit hashes in NumPy alone, since loading Numba would take longer than a small import."""

import numpy as np

_LEAST_BUCKET_BITS = 20


class HashSet:
    """Sorted hashes, and where those of each leading bits start."""

    def __init__(self, hashes: np.ndarray) -> None:
        """It sorts `hashes` in place."""
        hashes.sort()
        is_first = np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]
        self.values = hashes if is_first.all() else hashes[is_first]
        bits = max(_LEAST_BUCKET_BITS, len(self.values).bit_length() - 1)
        self._shift = np.uint64(64 - bits)
        counts = np.zeros(2**bits + 1, np.uint32)
        for start in range(0, len(self.values), 2**18):
            buckets = self._buckets(self.values[start : start + 2**18])
            counts[buckets[0] + 1 : buckets[-1] + 2] += np.bincount(buckets - buckets[0]).astype(np.uint32)
        self._starts = np.cumsum(counts, out=counts)

    def find(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each hash's position among `values`, and whether it is there. The set must not be empty."""
        last = len(self.values) - 1
        places = np.minimum(self._starts.take(self._buckets(hashes)), last).astype(np.int64)
        found = self.values.take(places)
        rows = np.flatnonzero(found < hashes)
        while len(rows := rows[places[rows] < last]):
            places[rows] = ahead = places[rows] + 1
            found[rows] = values = self.values.take(ahead)
            rows = rows[values < hashes[rows]]
        return places, found == hashes

    def _buckets(self, hashes: np.ndarray) -> np.ndarray:
        return (hashes >> self._shift).view(np.int64)
