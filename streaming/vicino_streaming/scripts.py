"""The Lua scripts that lie beside this file."""

import hashlib
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

import redis


def load_script(client: redis.Redis, name: str) -> Callable[[Sequence[str], Sequence[Any]], Any]:
    """A function of keys and arguments.

    redis-py's own script objects load a missing script on every node of a cluster, and so fail for as long
    as any node is down. EVAL loads it on just the node that needs it.
    """
    source = (files("vicino_streaming") / f"{name}.lua").read_text("utf-8")
    digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()

    def run(keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        try:
            return client.evalsha(digest, len(keys), *keys, *arguments)
        except redis.exceptions.NoScriptError:
            return client.eval(source, len(keys), *keys, *arguments)

    return run
