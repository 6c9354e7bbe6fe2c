"""Who may call what."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from vicino_core.errors import VicinoError
from vicino_core.settings import Settings
from vicino_serving.errors import HttpError
from vicino_serving.http.tokens import Bearer, Tokens


class Access(IntEnum):
    """What a key may do. Each level includes those below it."""

    OPEN = 0
    READ = 1  # what uses no stored profile
    PROFILE = 2  # any user's or guest's lists and predictions
    WRITE = 3


class Caller(NamedTuple):
    """What a request's key may do, or whom its token speaks for. A token is a read key for all else."""

    access: Access
    bearer: Bearer | None = None

    def check_ids(self, given: Any) -> None:
        """Refuse a request or an event that names another visitor. One that names nobody is the bearer's."""
        values = vars(given)
        named = {field: values[field] for field in Bearer._fields if values.get(field) is not None}
        if self.bearer is None:
            for field in named:
                require(self.access, Access.PROFILE, f"a request with a {field}")
        elif not named:
            values.update({field: value for field, value in self.bearer._asdict().items() if field in values})
            given.model_fields_set.update(values.keys() & Bearer._fields)
        else:
            for field in (field for field, value in named.items() if value != getattr(self.bearer, field)):
                raise HttpError(403, f"the token does not speak for this {field}", "Authorization")


_CALLERS = [Caller(access) for access in Access]


def require(granted: Access, needed: Access, what: str) -> None:
    """Refuse a caller who may do less than `what` needs."""
    if granted >= needed:
        return
    if granted == Access.OPEN:
        raise HttpError(401, "send a valid API key as `Bearer KEY`", "Authorization")
    if needed == Access.WRITE:
        raise HttpError(403, f"{what} needs a write key", "Authorization")
    raise HttpError(
        403,
        f"{what} needs a profile key, as it shows what users did. If only your backend has this key, "
        "move it from `read_keys` to `profile_keys`",
        "Authorization",
    )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_exposure(settings: Settings) -> None:
    """Refuse to listen beyond loopback without keys."""
    if not is_loopback(settings.host) and not settings.has_keys:
        raise VicinoError(
            f"Listening on {settings.host} needs API keys. "
            "Set VICINO_WRITE_KEYS, VICINO_PROFILE_KEYS or VICINO_READ_KEYS."
        )


class Guard:
    """Checks each request's key or, where none is set, that it comes from this machine."""

    def __init__(self, settings: Settings) -> None:
        levels = [
            (settings.read_keys, Access.READ),
            (settings.profile_keys, Access.PROFILE),
            (settings.write_keys, Access.WRITE),
        ]
        self._keys = [(_digest(key.encode()), access) for keys, access in levels for key in keys]
        self._tokens = Tokens(settings.token_secrets) if settings.token_secrets else None
        self._origins = {origin.encode() for origin in settings.cors_origins}

    def check(
        self, headers: Iterable[tuple[bytes, bytes]], needed: Access, takes_tokens: bool = False
    ) -> Caller:
        """Who calls. Refuses one who may do less than is `needed`, unless the route takes their token."""
        named = dict(headers)
        if not self._keys and not self._tokens:
            self._check_is_local(named.get(b"host", b""), named.get(b"origin"))
            return _CALLERS[Access.WRITE]
        scheme, _, key = named.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        caller = _CALLERS[self._granted(key)]
        if needed and not caller.access and self._tokens and key.count(b".") == 2:
            caller = Caller(Access.READ, self._tokens.bearer_of(key))
        if not (caller.bearer and takes_tokens):
            require(caller.access, needed, "this route")
        return caller

    def _granted(self, key: bytes) -> Access:
        offered = _digest(key)
        # Digests have one length, and all are compared, so the time tells nothing about a key.
        return max(
            (access if hmac.compare_digest(offered, known) else Access.OPEN for known, access in self._keys),
            default=Access.OPEN,
        )

    def _check_is_local(self, host: bytes, origin: bytes | None) -> None:
        """Refuse a web page that reaches loopback: by posting across origins, or rebinding its own name."""
        if not _names_loopback(host):
            raise HttpError(403, "without API keys, only localhost is served", "Host")
        if origin is not None and origin.partition(b"://")[2] != host and origin not in self._origins:
            raise HttpError(403, "this origin is not in the cors_origins setting", "Origin")


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode("latin-1")).hostname or "")
    except ValueError:
        return False


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
