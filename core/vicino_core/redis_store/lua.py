"""Running Lua in Redis."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import redis

# Lets a script write at `maxmemory`. It is for those that free memory in the end, or take a few bytes.
EVEN_IF_FULL = "#!lua flags=allow-oom\n"


def load_script(client: redis.Redis, source: str) -> Callable[[Sequence[str], Sequence[Any]], Any]:
    """A function that runs a Lua script with keys and arguments.

    redis-py's own script objects load a missing script on every node of a cluster, and so fail for as long as
    any node is down. EVAL loads it on just the node that needs it.
    """
    digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()

    def run(keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        try:
            return client.evalsha(digest, len(keys), *keys, *arguments)
        except redis.exceptions.NoScriptError:
            return client.eval(source, len(keys), *keys, *arguments)

    return run


def write_even_if_full(client: redis.Redis, command: str, key: str, *arguments: Any) -> Any:
    """Run one command of Vicino's own bookkeeping, even at `maxmemory`.

    A full Redis could not be drained otherwise.
    """
    source = EVEN_IF_FULL + "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"
    return client.eval(source, 1, key, command, *arguments)
