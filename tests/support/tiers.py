"""The worker and the API inside the test's process, on a real Redis."""

import threading
import time
from contextlib import contextmanager, suppress

from fastapi.testclient import TestClient

from tests.support.processes import eventually
from vicino_core.eventlog.log import Log
from vicino_core.redis_store.checkpoint import Checkpoint, SyncState
from vicino_core.redis_store.connection import REDIS_ERRORS, connect
from vicino_core.redis_store.keys import Keys
from vicino_serving.app import create_app
from vicino_streaming.worker import run_worker


@contextmanager
def running_worker(home, settings):
    stop = threading.Event()
    thread = threading.Thread(target=run_worker, args=(home, settings, stop))
    thread.start()
    try:
        _wait_for_an_epoch(home, settings)
        yield
    finally:
        stop.set()
        thread.join()


def _wait_for_an_epoch(home, settings):
    """Or an API that starts next would load its model a second time, in the middle of a test."""
    deadline, keys = time.monotonic() + 5, Keys.of(home, settings)
    with suppress(*REDIS_ERRORS), connect(home, settings) as client:
        while (
            time.monotonic() < deadline
            and Checkpoint.read(home).sync_state_of(client, keys) != SyncState.LEVEL
        ):
            time.sleep(0.02)


@contextmanager
def running_api(home, settings, *, ready=True):
    with TestClient(create_app(home, settings), base_url="http://localhost") as http:
        if ready:
            eventually(lambda: http.get("/readyz").status_code == 200)
        yield http


def item_ids(response):
    assert response.status_code == 200, response.text
    return [entry["item_id"] for entry in response.json()["items"]]


def post(http, user_id, item_id):
    response = http.post("/v1/events?wait=true", json={"user_id": user_id, "item_id": item_id})
    assert response.status_code == 200, response.text


def events_of(http, user_id):
    """The items in a user's profile."""
    return {
        event["item_id"] for event in http.get("/v1/events", params={"user_id": user_id}).json()["events"]
    }


def users_in_log(home):
    return set(Log(home).read("events")["user_id"].to_pylist())
