"""Reading the window of recent events out of the partitions' sorted sets."""

from typing import Any

import numpy as np
import redis.asyncio

from vicino_core.events.recent import RecentEvents, newest_positions, places_by_owner
from vicino_core.events.records import RECORD, view_records
from vicino_core.limits import RECENT_EVENTS, RECENT_EVENTS_PER_OWNER
from vicino_core.numeric.arrays import HASH_MULTIPLIER, read_only
from vicino_core.redis_store.keys import FIELD_SEPARATOR, Keys

# merge.lua writes a member as the record backwards, the owner's digest, and the profile's field.
_OWNER, _FIELD = RECORD.itemsize, RECORD.itemsize + 32
# Redis answers nobody else while it writes one reply, so replies stay short.
_MEMBERS_PER_READ = 1_024
# The key only routes the script to its partition. The arguments are the prefix of profile keys, and digests.
_PROFILE_LENGTHS = """
local lengths = {}
for at = 1, #ARGV[2], 32 do
  lengths[#lengths + 1] = redis.call('HLEN', ARGV[1] .. string.sub(ARGV[2], at, at + 31))
end
return lengths
"""


def _fixed_parts(members: list[bytes]) -> np.ndarray:
    return np.array(members, f"S{_FIELD}").view(np.uint8).reshape(-1, _FIELD)


def _owners(fixed: np.ndarray) -> np.ndarray:
    """A number per member that stands for its owner: the digest's last 16 digits, mixed."""
    halves = np.ascontiguousarray(fixed[:, _FIELD - 16 :]).view(np.uint64)
    return halves[:, 0] * HASH_MULTIPLIER ^ halves[:, 1]


async def _profile_lengths(
    client: redis.asyncio.Redis, keys: Keys, partition: int, fixed: np.ndarray
) -> np.ndarray:
    """Per member, the length of its owner's profile."""
    _, firsts, positions = np.unique(_owners(fixed), return_index=True, return_inverse=True)
    asked = keys.recent(partition), keys.profile_prefix(partition), fixed[firsts, _OWNER:].tobytes()
    reply: Any = client.eval(_PROFILE_LENGTHS, 1, *asked)
    return np.array(await reply, np.int32)[positions]


async def read_recent(client: redis.asyncio.Redis, keys: Keys) -> RecentEvents:
    """The window of recent events.

    It reads on in whichever partition has the newest unread ones, until it is full.
    """
    members: list[bytes] = []
    parts, lengths = [_fixed_parts([])], [np.zeros(0, np.int32)]
    timestamps, owners = np.zeros(0, np.int64), np.zeros(0, np.uint64)
    depth = dict.fromkeys(keys.partitions, 0)
    oldest_read = dict.fromkeys(keys.partitions, 2**62)
    while oldest_read:
        partition = max(oldest_read, key=oldest_read.__getitem__)
        is_newer = timestamps > oldest_read.pop(partition)
        if np.count_nonzero(places_by_owner(owners[is_newer]) < RECENT_EVENTS_PER_OWNER) >= RECENT_EVENTS:
            break
        first = depth[partition]
        depth[partition] += _MEMBERS_PER_READ
        some: Any = await client.zrevrange(keys.recent(partition), first, depth[partition] - 1)
        if not some:
            continue
        members += some
        parts.append(_fixed_parts(some))
        lengths.append(await _profile_lengths(client, keys, partition, parts[-1]))
        timestamps = np.concatenate([timestamps, parts[-1][:, :8].view(">i8")[:, 0]])
        owners = np.concatenate([owners, _owners(parts[-1])])
        if len(some) == _MEMBERS_PER_READ:
            oldest_read[partition] = timestamps[-1]

    records = view_records([np.concatenate(parts)[:, _OWNER - 1 :: -1].tobytes()])
    inside = newest_positions(records, owners)
    return RecentEvents(
        read_only(records.take(inside)),
        read_only(owners[inside]),
        read_only(np.concatenate(lengths)[inside]),
        lambda position: members[inside[position]][_FIELD:].decode().partition(FIELD_SEPARATOR)[2],
    )
