import pytest

from tests.support.failover import OneServer


@pytest.fixture
def server():
    """A Redis that the test may reconfigure or kill."""
    with OneServer() as started:
        yield started


@pytest.fixture
def on_server(settings, server):
    return settings.model_copy(update={"redis_url": server.url})
