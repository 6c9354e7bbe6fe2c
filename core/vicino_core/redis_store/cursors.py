"""How far Redis has noted each stream as archived."""

import redis

from vicino_core.redis_store.keys import Keys

START = b"0-0"  # before every entry


def read_cursors(client: redis.Redis, keys: Keys) -> tuple[str, list[bytes]]:
    """Redis's epoch, and the last archived entry of each stream."""
    pipeline = client.pipeline(transaction=False)
    pipeline.hget(keys.meta, "epoch")
    for state in keys.archived_streams.values():
        pipeline.hget(state, "archived")
    epoch, *cursors = pipeline.execute()
    return (epoch or b"").decode(), [cursor or START for cursor in cursors]


def is_all_archived(client: redis.Redis, keys: Keys) -> bool:
    cursors = zip(keys.archived_streams, read_cursors(client, keys)[1], strict=True)
    return not any(client.xrange(stream, b"(" + cursor, count=1) for stream, cursor in cursors)
