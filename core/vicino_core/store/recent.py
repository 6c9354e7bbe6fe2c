"""Reading the window of recent events out of the partitions' sorted sets."""

from typing import Any

import numpy as np
import redis.asyncio

from vicino_core.limits import RECENT_EVENTS
from vicino_core.recent import Recent, newest_positions
from vicino_core.records import RECORD, frozen
from vicino_core.store.keys import Keys

# A member starts with this, and ends with the item id. merge.lua writes it.
MEMBER = np.dtype([("order", ">u8"), ("record", RECORD), ("owner", "<u8")])
# Redis answers nobody else while it writes one reply, so replies stay short.
_MEMBERS_PER_READ = 1_024


def view_members(members: list[bytes]) -> np.ndarray:
    return np.array(members, f"S{MEMBER.itemsize}").view(MEMBER)


async def read_recent(client: redis.asyncio.Redis, keys: Keys) -> Recent:
    """Read on in whichever partition has the newest unread events, until the window is full."""
    members: list[bytes] = []
    parts = [view_members([])]
    timestamps = np.zeros(0, np.int64)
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
        parts.append(view_members(some))
        timestamps = np.concatenate([timestamps, parts[-1]["record"]["timestamp"]])
        if len(some) == _MEMBERS_PER_READ:
            oldest_read[partition] = timestamps[-1]

    read = np.frombuffer(b"".join(part.tobytes() for part in parts), MEMBER)
    inside = newest_positions(read["record"])
    return Recent(
        frozen(read["record"].take(inside)),
        frozen(read["owner"][inside]),
        lambda position: members[inside[position]][MEMBER.itemsize :].decode(),
    )
