import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import hypothesis
import pytest
import redis

from tests.support import data, lock_order
from tests.support.databases import running_postgres
from tests.support.processes import eventually
from tests.support.redis_servers import RedisServers
from tests.support.tiers import running_api, running_worker
from vicino.supervisor.redis_server import server_command
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.home import Home
from vicino_core.redis_store.connection import answers, connect
from vicino_core.redis_store.keys import Keys
from vicino_core.settings import Settings
from vicino_core.settings.declarations import RECIPE

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_settings_from_outside():
    """Commands hand their flags on through the environment, so it is put back after each test."""
    before = dict(os.environ)
    for name in before:
        if name.startswith("VICINO_"):
            del os.environ[name]
    yield
    for name in [name for name in os.environ if name.startswith("VICINO_")]:
        del os.environ[name]


# These files take minutes each. They go first, so that no worker is left with one at the end.
SLOWEST = "batch/spark/", "dags/", "faults/", "docs/", "infra/", "serving/test_connections"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(SLOWEST))


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="use a Redis Cluster of three primaries")


@pytest.fixture(scope="session")
def redis_url(request):
    if request.config.getoption("--cluster"):
        with RedisServers() as servers:
            yield servers.cluster_url(replicas=0)
        return
    # Not under pytest's own folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="vicino-") as folder:
        socket = Path(folder) / "redis.sock"
        with subprocess.Popen(server_command(Path(folder), socket), stdout=subprocess.DEVNULL) as server:
            try:
                eventually(lambda: answers(redis.Redis(unix_socket_path=str(socket), retry=None)))
                yield f"unix://{socket}"
            finally:
                server.kill()


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as database:
        yield database


@pytest.fixture
def settings(redis_url):
    """Each test has keys of its own in the one Redis."""
    return Settings(redis_url=redis_url, redis_prefix=uuid.uuid4().hex)


@pytest.fixture
def home(tmp_path):
    return Home.create(tmp_path / "home")


@pytest.fixture
def keys(home, settings):
    return Keys.of(home, settings)


@pytest.fixture
def client(home, settings):
    with connect(home, settings) as connection:
        yield connection


@pytest.fixture
def ratings_file(tmp_path):
    return data.write_csv(tmp_path / "ratings.csv", data.ratings())


@pytest.fixture
def films_file(tmp_path):
    return data.write_csv(tmp_path / "films.csv", data.films())


@pytest.fixture(scope="session")
def built_before():
    """The first home that was built from some files, by their content."""
    return {}


@pytest.fixture
def built_home(home, settings, ratings_file, films_file, built_before, tmp_path_factory):
    """A copy of the log and the models of such a home, since a build takes longer than most tests."""
    key = ratings_file.read_bytes(), films_file.read_bytes(), settings.model_dump_json(include=set(RECIPE))
    if key not in built_before:
        built_before[key] = first = Home.create(tmp_path_factory.mktemp("built") / "home")
        import_files(first, [ratings_file], films_file, ImportOptions(), settings)
        steps.build(first, settings)
    shutil.copytree(
        built_before[key].path, home.path, ignore=shutil.ignore_patterns("home.json"), dirs_exist_ok=True
    )
    return home


@pytest.fixture
def api(built_home, settings):
    with running_worker(built_home, settings), running_api(built_home, settings) as http:
        yield http


@pytest.fixture(autouse=True)
def lock_faults():
    """Fails any test in whose process a home's locks are taken out of order."""
    with lock_order.watched() as faults:
        yield faults
    assert not faults
