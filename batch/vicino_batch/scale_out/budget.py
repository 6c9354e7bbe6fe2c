"""How much of each kind of work fits in the `memory_gb` setting."""

import math
from dataclasses import dataclass

# With room to spare, since long ids and short profiles cost more than benchmarks/budget.py's data does.
_MERGING_BYTES_PER_EVENT = 300
_TRAINING_BYTES_PER_EVENT = 200
_STREAMING_BYTES_PER_RATING = 16
_MOST_EVENTS_PER_BLOCK = 10_000_000


@dataclass(frozen=True)
class Budget:
    gigabytes: float | None

    @property
    def _bytes(self) -> float:
        return math.inf if self.gigabytes is None else self.gigabytes * 1e9

    @property
    def events_per_block(self) -> int:
        """How many one task merges or condenses at a time."""
        return math.ceil(min(self._bytes / _MERGING_BYTES_PER_EVENT, _MOST_EVENTS_PER_BLOCK))

    def sample_step(self, events: int) -> int:
        """What is trained in one process sees one owner in this many."""
        return max(1, math.ceil(events * _TRAINING_BYTES_PER_EVENT / self._bytes))

    # A streamed shard gives half to the ratings at hand, and half to its sums.

    @property
    def ratings_per_block(self) -> int:
        return math.ceil(self._bytes / 2 / _STREAMING_BYTES_PER_RATING)

    def rows_per_pass(self, row_bytes: int) -> int:
        return max(1, int(self._bytes / 2 / row_bytes))
