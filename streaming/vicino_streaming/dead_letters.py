"""What came in but cannot be used, kept for a person to look at."""

import logging
from collections.abc import Sequence

import redis

from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.lua import write_even_if_full

_KEPT = 10_000

logger = logging.getLogger("vicino.worker")


def keep_dead_letter(
    client: redis.Redis, keys: Keys, source: str, place: str, content: Sequence[str | bytes]
) -> None:
    """Keep an unusable entry or record, whose `content` is names and values in turn."""
    letter = ["stream", source, "entry", place, *content]
    write_even_if_full(client, "XADD", keys.dead_letters, "MAXLEN", _KEPT, "*", *letter)
    logger.error("Entry %s of %s cannot be used, and is now a dead letter.", place, source)
