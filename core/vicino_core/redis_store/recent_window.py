"""Reading the window of recent events out of the partitions' sorted sets."""

from typing import Any

import numpy as np
import redis.asyncio

from vicino_core.events.recent import RecentEvents, newest_positions
from vicino_core.events.records import RECORD, view_records
from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import read_only
from vicino_core.redis_store.keys import FIELD_SEPARATOR, Keys

# merge.lua writes a member as the record backwards, the owner's digest, and the profile's field.
_OWNER, _FIELD = RECORD.itemsize, RECORD.itemsize + 32
# Redis answers nobody else while it writes one reply, so replies stay short.
_MEMBERS_PER_READ = 1_024


def _fixed_parts(members: list[bytes]) -> np.ndarray:
    return np.array(members, f"S{_FIELD}").view(np.uint8).reshape(-1, _FIELD)


async def read_recent(client: redis.asyncio.Redis, keys: Keys) -> RecentEvents:
    """The window of recent events.

    It reads on in whichever partition has the newest unread ones, until it is full.
    """
    members: list[bytes] = []
    parts, timestamps = [_fixed_parts([])], np.zeros(0, np.int64)
    depth = dict.fromkeys(keys.partitions, 0)
    oldest_read = dict.fromkeys(keys.partitions, 2**62)
    while oldest_read:
        partition = max(oldest_read, key=oldest_read.__getitem__)
        if np.count_nonzero(timestamps > oldest_read.pop(partition)) >= RECENT_EVENTS:
            break
        first = depth[partition]
        depth[partition] += _MEMBERS_PER_READ
        some: Any = await client.zrevrange(keys.recent(partition), first, depth[partition] - 1)
        members += some
        parts.append(_fixed_parts(some))
        timestamps = np.concatenate([timestamps, parts[-1][:, :8].view(">i8")[:, 0]])
        if len(some) == _MEMBERS_PER_READ:
            oldest_read[partition] = timestamps[-1]

    fixed = np.concatenate(parts)
    records = view_records([fixed[:, _OWNER - 1 :: -1].tobytes()])
    inside = newest_positions(records)
    owners = fixed[:, _FIELD - 8 :].view(np.uint64)[inside, 0]
    return RecentEvents(
        read_only(records.take(inside)),
        read_only(owners),
        lambda position: members[inside[position]][_FIELD:].decode().partition(FIELD_SEPARATOR)[2],
    )
