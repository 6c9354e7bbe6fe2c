"""What a bad body may cost."""

import asyncio

import orjson
import pytest

from tests.support.tiers import running_api
from vicino_core import limits
from vicino_core.errors import first_fault
from vicino_serving.errors import HttpError
from vicino_serving.http import binding
from vicino_serving.http.bodies import Uploads

UNKNOWN = {f"x{number}": 0 for number in range(50_000)}
WRONG_EVENT = dict.fromkeys(["item_id", "user_id", "rating", "type", "timestamp", "x"], True)
WRONG = [
    ("POST", "events", [WRONG_EVENT] * 10_000, "[0].item_id"),
    ("POST", "events", {"user_id": "a", "item_id": "b", **UNKNOWN}, "x0"),
    ("POST", "events", [{"user_id": "a", "item_id": "b"}, {**UNKNOWN, "item_id": "b"}], "[1].x0"),
    ("POST", "events", {"item_id": "b", "y" * 10**6: 0}, "y" * 100),
    ("PUT", "items", [{"item_id": "a", "tags": [0] * 200}] * 10_000, "[0].tags[0]"),
    ("PATCH", "items", {"item_id": "a", "tags": [0] * 10**6}, "tags"),
    ("POST", "recommendations", {"history": [WRONG_EVENT] * 10_000}, "history[0].item_id"),
    ("POST", "recommendations", {"history": ["a", {"item_id": "b", **UNKNOWN}]}, "history[1].x0"),
    ("POST", "recommendations", {"history": ["a"] * 10**6}, "history"),
    ("POST", "recommendations", {"candidates": [None] * 10**6}, "candidates[0]"),
    ("POST", "popular", {"exclude": [None] * 10_000, "tag": [0] * 10_000, **UNKNOWN}, "exclude[0]"),
    ("POST", "predictions", {"user_id": "a", "item_id": [""] * 1_000}, "item_id[0]"),
    ("GET", "popular?" + "&".join(list(UNKNOWN)[:5_000]), None, "x0"),
    ("GET", "popular?" + "exclude=&" * 5_000, None, "exclude[0]"),
]


@pytest.fixture
def bare_api(home, settings):
    """A request is checked before it needs a model."""
    with running_api(home, settings, ready=False) as api:
        yield api


def test_checking_stops_at_the_first_error(bare_api, monkeypatch):
    """Time and memory follow the number of errors that Pydantic collects."""
    counts = []
    monkeypatch.setattr(binding, "first_fault", lambda e: counts.append(e.error_count()) or first_fault(e))
    for method, route, body, field in WRONG:
        response = bare_api.request(method, f"/v1/{route}", content=orjson.dumps(body))
        assert (response.status_code, response.json()["field"]) == (422, field)
        assert max(counts) <= limits.TAGS_PER_ITEM, field


def test_millions_of_empty_lists_are_not_parsed(bare_api):
    response = bare_api.post("/v1/recommendations", content=b'{"history":[' + b"[]," * 2_000_000 + b"[]]}")
    assert (response.status_code, response.json()["field"]) == (413, "body")


def sending(parts, pause):
    """An ASGI `receive` that gives one part after each pause."""
    waiting = list(parts)

    async def receive():
        await asyncio.sleep(pause)
        return {"type": "http.request", "body": waiting.pop(0), "more_body": bool(waiting)}

    return receive


def test_a_slow_body_gets_through_and_a_trickle_does_not(monkeypatch):
    monkeypatch.setattr(limits, "BODY_PAUSE_SECONDS", 0.5)
    assert asyncio.run(Uploads().read_json(sending([b" " * 1_000] * 20 + [b"[1]"], 0.04))) == [1]
    with pytest.raises(HttpError, match="did not arrive in time"):
        asyncio.run(Uploads().read_json(sending([b" "] * 20 + [b"[1]"], 0.04)))


def test_large_uploads_share_a_budget_that_small_ones_do_not_need(monkeypatch):
    monkeypatch.setattr(limits, "UPLOADS_BYTES", 2**20)
    uploads, large = Uploads(), [b" " * 2**20, b"[1]"]

    async def beside_a_large_one(parts):
        first = asyncio.create_task(uploads.read_json(sending(large, 0.2)))
        await asyncio.sleep(0.21)
        try:
            return await uploads.read_json(sending(parts, 0))
        finally:
            first.cancel()

    assert asyncio.run(beside_a_large_one([b"[2]"])) == [2]
    with pytest.raises(HttpError, match="Too many large uploads"):
        asyncio.run(beside_a_large_one([b" " * 2**17, b"[2]"]))
    assert asyncio.run(uploads.read_json(sending([b" " * 2**19, b"[3]"], 0))) == [3]
