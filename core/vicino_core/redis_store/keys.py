"""The name of every Redis key. docs/formats.md describes what each holds."""

import math
from dataclasses import dataclass
from typing import Self

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.redis_store.link import prefix_of
from vicino_core.settings import Settings

PARTITIONS_FORMAT = 1
# Ends the type in a profile's field, and starts the item id. No type contains it.
FIELD_SEPARATOR = "|"


@dataclass(frozen=True)
class Keys:
    """The names of a home's Redis keys.

    A partition's share a hash tag, so one script may change them in a cluster.
    """

    prefix: str
    partition_count: int
    guest_seconds: int = 30 * 86_400  # how long a guest's keys outlast its last event

    @classmethod
    def of(cls, home: Home, settings: Settings) -> Self:
        """The home's keys.

        The partition count is fixed at first use: another would look for users in the wrong place.
        """
        path = home.path / "partitions.json"
        if not path.exists():
            with home.lock(Lock.HOME):
                if not path.exists():
                    write_json(path, {"partitions": settings.partitions}, PARTITIONS_FORMAT)
        count = read_json(path, PARTITIONS_FORMAT)["partitions"]
        if "partitions" in settings.model_fields_set and settings.partitions != count:
            raise VicinoError(
                f"partitions is set to {settings.partitions}, but this home was made with {count}."
            )
        return cls(prefix_of(home, settings), count, math.ceil(settings.guest_days * 86_400))

    @property
    def partitions(self) -> range:
        return range(self.partition_count)

    def partition_of(self, owner: str) -> int:
        return int(owner[:8], 16) % self.partition_count

    def profile(self, owner: str) -> str:
        return self.profile_prefix(self.partition_of(owner)) + owner

    def profile_prefix(self, partition: int) -> str:
        return f"{self.prefix}:{{{partition}}}:profile:"

    def links(self, owner: str) -> str:
        return f"{self.prefix}:{{{self.partition_of(owner)}}}:links:{owner}"

    def shown(self, owner: str) -> str:
        return f"{self.prefix}:{{{self.partition_of(owner)}}}:shown:{owner}"

    def outbox(self, partition: int) -> str:
        return f"{self.prefix}:{{{partition}}}:outbox"

    def events(self, partition: int) -> str:
        return f"{self.prefix}:{{{partition}}}:events"

    def recent(self, partition: int) -> str:
        return f"{self.prefix}:{{{partition}}}:recent"

    def state(self, partition: int) -> str:
        return f"{self.prefix}:{{{partition}}}:state"

    def tombstoned(self, partition: int) -> str:
        return f"{self.prefix}:{{{partition}}}:tombstoned"

    @property
    def catalogue(self) -> str:
        return f"{self.prefix}:{{home}}:catalogue"

    @property
    def meta(self) -> str:
        return f"{self.prefix}:{{home}}:meta"

    @property
    def running(self) -> str:
        return f"{self.prefix}:{{home}}:running"

    @property
    def archived_streams(self) -> dict[str, str]:
        """The streams of events and of the catalogue, each with the hash that holds its cursors."""
        return {self.events(p): self.state(p) for p in self.partitions} | {self.catalogue: self.meta}

    @property
    def merged(self) -> str:
        return f"{self.prefix}:{{home}}:merged"

    @property
    def exposures(self) -> str:
        return f"{self.prefix}:{{exposures}}:stream"

    @property
    def exposures_state(self) -> str:
        return f"{self.prefix}:{{exposures}}:state"

    @property
    def dead_letters(self) -> str:
        return f"{self.prefix}:{{home}}:dead"
