"""The worker and the API inside the test's process, on a real Redis."""

import threading
from contextlib import contextmanager

from fastapi.testclient import TestClient

from tests.support.processes import eventually
from vicino_serving.app import create_app
from vicino_streaming.worker import run_worker


@contextmanager
def running_worker(home, settings):
    stop = threading.Event()
    thread = threading.Thread(target=run_worker, args=(home, settings, stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def running_api(home, settings, *, ready=True):
    with TestClient(create_app(home, settings), base_url="http://localhost") as http:
        if ready:
            eventually(lambda: http.get("/readyz").status_code == 200)
        yield http


def item_ids(response):
    assert response.status_code == 200, response.text
    return [entry["item_id"] for entry in response.json()["items"]]
