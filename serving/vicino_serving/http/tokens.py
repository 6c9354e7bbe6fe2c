"""User tokens: JWTs that a backend signs, so that a web page may speak for one user or guest."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import jwt
from pydantic import BaseModel, ValidationError

from vicino_core.errors import first_fault
from vicino_core.inputs import Id
from vicino_serving.errors import HttpError

_LONGEST_BYTES, _TOKENS_KEPT = 8_192, 16_384
_CLOCK_LEAD_SECONDS = 60  # of the backend, which would otherwise issue tokens from the future


class Bearer(NamedTuple):
    """Whom a token speaks for."""

    user_id: str | None
    session_id: str | None


class _Claims(BaseModel):
    sub: Id | None = None
    sid: Id | None = None
    exp: float


class Tokens:
    """Checks tokens. A page sends one many times, so its signature is checked once."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._keys = [jwt.Key.from_secret(secret.encode(), "HS256") for secret in secrets]
        self._claims_of = lru_cache(_TOKENS_KEPT)(self._verify)

    def bearer_of(self, token: bytes) -> Bearer:
        claims = self._claims_of(token[: _LONGEST_BYTES + 1])
        if claims.exp <= time.time():
            raise _refusal("it has expired")
        return Bearer(claims.sub, claims.sid)

    def _verify(self, token: bytes) -> _Claims:
        for key in self._keys:
            try:
                options: jwt.types.Options = {"verify_sub": False, "verify_exp": False}
                found = jwt.decode(token, key, ["HS256"], options, leeway=_CLOCK_LEAD_SECONDS)
                claims = _Claims.model_validate(found)
            except jwt.InvalidSignatureError:
                continue
            except jwt.PyJWTError as error:
                raise _refusal(str(error)) from None
            except ValidationError as error:
                raise _refusal(str(first_fault(error))) from None
            if claims.sub is None and claims.sid is None:
                raise _refusal("it has neither `sub` nor `sid`")
            return claims
        raise _refusal("it is not signed with one of `token_secrets`")


def _refusal(cause: str) -> HttpError:
    return HttpError(401, f"the token is refused: {cause}", "Authorization")
