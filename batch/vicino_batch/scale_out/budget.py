"""How much of each kind of work fits in the `memory_gb` setting."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import row_count
from vicino_core.settings import Settings

# With room to spare, since long ids and short profiles cost more than benchmarks/budget.py's data does.
_MERGING_BYTES_PER_EVENT = 300
_TRAINING_BYTES_PER_EVENT = 200
_STREAMING_BYTES_PER_RATING = 16
_MOST_EVENTS_PER_BLOCK = 10_000_000
_SHARE_OF_THE_MACHINE = 0.75
# In control groups of version 2 and 1.
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Budget:
    """A memory limit, as the sizes of the pieces of work that fit in it."""

    gigabytes: float | None

    @property
    def _bytes(self) -> float:
        return math.inf if self.gigabytes is None else self.gigabytes * 1e9

    @property
    def events_per_block(self) -> int:
        """How many events one task merges or condenses at a time."""
        return math.ceil(min(self._bytes / _MERGING_BYTES_PER_EVENT, _MOST_EVENTS_PER_BLOCK))

    def sample_step(self, events: int) -> int:
        """The n for which a training in one process sees one owner in n."""
        return max(1, math.ceil(events * _TRAINING_BYTES_PER_EVENT / self._bytes))

    # A streamed shard gives half to the ratings at hand, and half to its sums.

    @property
    def ratings_per_block(self) -> int:
        return math.ceil(self._bytes / 2 / _STREAMING_BYTES_PER_RATING)

    def rows_per_pass(self, row_bytes: int) -> int:
        return max(1, int(self._bytes / 2 / row_bytes))


def memory_bytes() -> int:
    """The machine's memory, or a container's limit if that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        # Without a limit the file is missing, or says "max".
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits)


def within_memory(settings: Settings, log: Log) -> Settings:
    """The settings with a `memory_gb`, if they have none and the log would not fit in this machine."""
    gigabytes = memory_bytes() / 1e9
    events = sum(row_count(path) for path in log.files("events"))
    if settings.memory_gb is None and Budget(gigabytes).sample_step(events) > 1:
        return settings.model_copy(update={"memory_gb": _SHARE_OF_THE_MACHINE * gigabytes})
    return settings
