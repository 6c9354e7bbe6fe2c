"""Feeds that are fetched over HTTP."""

import base64
from collections.abc import Iterator
from http.client import HTTPException
from urllib.request import Request, urlopen

from vicino_batch.user_files.urls import Url
from vicino_core.errors import VicinoError

# A shop may take minutes to write its feed before the first byte.
_QUIET_SECONDS = 300


def fetch(url: Url, block_bytes: int) -> Iterator[bytes]:
    """The body, in blocks. A body that breaks off is an error, or it would pass for a shorter feed."""
    try:
        request = Request(f"{url.scheme}://{url.place}", headers={"User-Agent": "Vicino"})
        if url.user:
            login = base64.b64encode(f"{url.user}:{url.password}".encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {login}")
        with urlopen(request, timeout=_QUIET_SECONDS) as answer:
            yield from iter(lambda: answer.read(block_bytes), b"")
            if answer.length:
                raise HTTPException(f"it broke off {answer.length:,} bytes before its end")
    except (OSError, HTTPException, ValueError) as error:
        raise VicinoError(f"{url} cannot be fetched: {url.scrubbed(error)}") from None
