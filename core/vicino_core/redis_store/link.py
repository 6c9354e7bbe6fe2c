"""What a home remembers of its Redis: which one it is, and whether it may hold writes that the log lacks."""

import re
from pathlib import Path
from typing import NamedTuple

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.settings import Settings

LINK_FORMAT = 1
PRIVATE = "private"


class RedisLink(NamedTuple):
    """Which Redis a home uses."""

    address: str  # `PRIVATE`, or a URL without its login and options
    prefix: str
    instance: str  # a random name that Redis holds too, since one server may have several addresses

    def is_same_redis(self, other: RedisLink) -> bool:
        return self.instance == other.instance or self[:2] == other[:2]

    def __str__(self) -> str:
        place = "its private Redis" if self.address == PRIVATE else f"the Redis at {self.address}"
        return f"{place} (prefix {self.prefix})"


def read_link(home: Home) -> RedisLink | None:
    """The home's link. None if it has used no Redis yet, or was put back from a backup."""
    path = home.redis / "link.json"
    return RedisLink(**read_json(path, LINK_FORMAT)) if path.exists() else None


def write_link(home: Home, link: RedisLink) -> None:
    write_json(home.redis / "link.json", link._asdict(), LINK_FORMAT)


def unarchived_flag(home: Home) -> Path:
    """A file that exists from before the first write to Redis until a stop at which the log had them all."""
    return home.redis / "unarchived"


def is_private(settings: Settings) -> bool:
    return settings.redis_url in (None, PRIVATE)


def private_data(home: Home) -> Path:
    return home.redis / "appendonlydir"


def has_private_data(home: Home) -> bool:
    return private_data(home).exists()


def has_redis(home: Home, settings: Settings) -> bool:
    """Whether there is a Redis that may hold any of the home's data."""
    return not is_private(settings) or has_private_data(home) or read_link(home) is not None


def address_of(settings: Settings) -> str:
    """Which Redis the settings name: `PRIVATE`, or its URL without the login and options."""
    if is_private(settings):
        return PRIVATE
    url = str(settings.redis_url)
    database = re.search(r"[?&](db=\d+)", url)
    return re.sub(r"(?<=://).*@", "", url.partition("?")[0]) + (f"?{database[1]}" if database else "")


def prefix_of(home: Home, settings: Settings) -> str:
    link = None if "redis_prefix" in settings.model_fields_set else read_link(home)
    return link.prefix if link else settings.redis_prefix


def check_is_named(home: Home, settings: Settings) -> None:
    """Refuse settings that lack the URL of the home's Redis.

    A forgotten variable must not give the home a second one, and the password is not stored.
    """
    if settings.redis_url is None and (link := read_link(home)) and link.address != PRIVATE:
        raise VicinoError(
            f"This home uses {link}, but redis_url is not set. Set VICINO_REDIS_URL to that Redis, "
            f"or once to `{PRIVATE}` to give the home a private one."
        )
