"""The frame around answers."""

from typing import Any

from pydantic import Field
from typing_extensions import TypedDict

from vicino_core.inputs import Input
from vicino_serving.http.endpoints import Reply
from vicino_serving.state.loaded_model import LoadedModel

STALE_CATALOGUE = "Redis is unavailable, so the newest changes may be missing."


def answer(name: str, rows: list[Any], loaded: LoadedModel, packed: list[bytes] | None) -> dict[str, Any]:
    """The body of a read: its rows under `name`, the model, and a warning if Redis did not answer."""
    return framed({name: rows}, loaded, packed)


def framed(body: dict[str, Any], loaded: LoadedModel, packed: list[bytes] | None) -> dict[str, Any]:
    body["model"] = loaded.scorer.version
    if packed is None:
        body["degraded"] = "Redis is unavailable, so stored profiles and the newest changes are missing."
    return body


class WriteQuery(Input):
    """What every write takes."""

    wait: bool = Field(default=False, description="Answer 200 once the next read reflects the write.")


class Written(TypedDict):
    """A write that is stored for good. `applied` says whether reads are known to reflect it."""

    accepted: int
    applied: bool


WRITE_ROUTE: dict[str, Any] = {
    "status_code": 202,
    "response_model": Written,
    "responses": {200: {"model": Written, "description": "With `wait`: the next read reflects the write."}},
}


def written(count: int, applied: bool) -> Reply:
    return Reply(200 if applied else 202, Written(accepted=count, applied=applied))
