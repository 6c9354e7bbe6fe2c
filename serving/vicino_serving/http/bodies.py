"""Reads a request's JSON body, within limits on its size, its time and the memory of all uploads."""

import asyncio
from typing import Any

import orjson
from starlette.types import Receive

from vicino_core import limits
from vicino_core.errors import FieldError
from vicino_serving.errors import HttpError

_SMALL_BYTES = 64 * 2**10


class Uploads:
    """The bodies that one process is receiving."""

    def __init__(self) -> None:
        self._held_bytes = 0

    async def read_json(self, receive: Receive) -> Any:
        body = await self._read(receive)
        # Parsed, an empty list or object takes some thirty times the room of its text.
        if (
            len(body) > limits.BODY_CONTAINERS
            and body.count(b"[") + body.count(b"{") > limits.BODY_CONTAINERS
        ):
            raise HttpError(413, f"has more than {limits.BODY_CONTAINERS:,} of `[` and `{{`", "body")
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError as error:
            raise FieldError("body", f"is not valid JSON: {error}") from None

    async def _read(self, receive: Receive) -> bytearray:
        body, clock = bytearray(), asyncio.get_running_loop().time
        deadline = clock() + limits.BODY_PAUSE_SECONDS
        try:
            while True:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
                if message["type"] == "http.disconnect":
                    raise TimeoutError
                part = message.get("body", b"")
                body += part
                self._held_bytes += len(part)
                self._check_room(len(body))
                if not message.get("more_body"):
                    return body
                # Bytes earn time, so a slow link gets through and a trickle does not.
                earned = len(part) / limits.BODY_BYTES_PER_SECOND
                deadline = min(deadline + earned, clock() + limits.BODY_PAUSE_SECONDS)
        except TimeoutError:
            raise HttpError(408, "did not arrive in time", "body") from None
        finally:
            self._held_bytes -= len(body)

    def _check_room(self, size: int) -> None:
        if size > limits.BODY_BYTES:
            raise HttpError(413, f"is larger than {limits.BODY_BYTES // 2**20} MiB", "body")
        if size > _SMALL_BYTES and self._held_bytes > limits.UPLOADS_BYTES:
            raise HttpError(503, "Too many large uploads are under way. Nothing was stored.")
