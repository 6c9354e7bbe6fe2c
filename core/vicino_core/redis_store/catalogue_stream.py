"""Adding to the catalogue stream."""

import time
from typing import Any

import redis.asyncio

from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.stream_entries import FORMAT_FIELD, CatalogueUpdate, encode_update

# An entry's id is its arrival, which competes with those of imports, so it follows the caller's clock and
# not Redis's. `waiting` counts the entries that the log lacks: archived ones stay a while, for the servers.
# KEYS: the stream and the meta hash. ARGV: milliseconds, the most that may wait, the field and its content.
_ADD = """
local held = redis.call('HMGET', KEYS[2], 'waiting', 'notice_ms')
if tonumber(held[1] or 0) >= tonumber(ARGV[2]) then return false end
local milliseconds = string.format('%.0f', math.max(ARGV[1], held[2] or 0))
local id = redis.pcall('XADD', KEYS[1], milliseconds .. '-*', ARGV[3], ARGV[4])
if id.err then id = redis.call('XADD', KEYS[1], '*', ARGV[3], ARGV[4]) end
redis.call('HSET', KEYS[2], 'waiting', (held[1] or 0) + 1, 'notice_ms', string.match(id, '%d+'))
return id
"""


async def add_catalogue_update(
    client: redis.asyncio.Redis, keys: Keys, update: CatalogueUpdate, after_arrival: int, most_waiting: int
) -> bool:
    """Store an update as later than now and than `after_arrival`. False if too many are waiting."""
    milliseconds = max(time.time_ns(), after_arrival) // 10**6 + 1
    arguments: Any = milliseconds, most_waiting, FORMAT_FIELD, encode_update(update)[FORMAT_FIELD]
    reply: Any = client.eval(_ADD, 2, keys.catalogue, keys.meta, *arguments)
    return await reply is not None
