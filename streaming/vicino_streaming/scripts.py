"""The Lua scripts that lie beside this file."""

from importlib.resources import files

import redis
from redis.commands.core import Script


def load_script(client: redis.Redis, name: str) -> Script:
    return client.register_script((files("vicino_streaming") / f"{name}.lua").read_text())
