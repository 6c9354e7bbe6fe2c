"""One recommender in several threads and processes."""

import multiprocessing
import pickle
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import data
from vicino import Recommender, VicinoError
from vicino_core.errors import FieldError

USERS = [f"u{number}" for number in range(40)]


def answers(recommender):
    return [
        recommender.recommend("u1", predict=True, explain=True, diversity=0.5),
        recommender.recommend("ada", method="item_knn"),
        recommender.recommend(method="trending"),
        recommender.similar_items("horror-1"),
        recommender.similar_users("ada"),
        recommender.predictions("ada", ["horror-3"]),
        recommender.recommend_many(["u2", "ada"]),
    ]


@pytest.fixture
def films():
    recommender = Recommender.fit(data.ratings(), items=data.films())
    recommender.observe([{"user_id": "ada", "item_id": name, "rating": 5} for name in ("horror-0", "unmet")])
    return recommender


@pytest.fixture
def _hasty_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("_hasty_threads")
@pytest.mark.parametrize("method", ["auto", "item_knn"])
def test_threads_get_the_answers_that_they_would_alone(films, method):
    def ask(user_id):
        return films.recommend(user_id, n=50, method=method)

    alone = [*map(ask, USERS)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, USERS * 20)) == alone * 20


@pytest.mark.usefixtures("_hasty_threads")
def test_threads_observe_and_ask_side_by_side():
    films = Recommender.fit(data.ratings())

    def rate_and_ask(number):
        own = [f"new-{number}", f"western-{number % 25}"]
        films.observe([{"user_id": f"guest-{number % 4}", "item_id": name, "rating": 5} for name in own])
        found = [result.item_id for result in films.recommend(f"guest-{number % 4}")]
        return len(set(found) - set(own))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(rate_and_ask, range(200))) == {10}
    new = {f"new-{number}" for number in range(200)}
    for guest in range(4):
        left = {result.item_id for result in films.recommend(f"guest-{guest}", n=1_000)}
        assert new - left == {f"new-{number}" for number in range(guest, 200, 4)}


def test_a_pickled_recommender_answers_alike_and_goes_its_own_way(films, tmp_path):
    untrained = pickle.loads(pickle.dumps(films))
    expected = answers(films)
    films.save(tmp_path / "home")
    loaded = Recommender.load(tmp_path / "home")
    pickled = [pickle.dumps(films), pickle.dumps(loaded, protocol=2)]
    shutil.rmtree(tmp_path / "home")
    for copy in (untrained, *map(pickle.loads, pickled)):
        assert answers(copy) == expected
        copy.observe({"user_id": "u1", "item_id": expected[0][0].item_id})
        assert answers(copy)[0] != expected[0]
    assert answers(films) == expected
    assert pickle.loads(pickle.dumps(expected)) == expected
    untrained.save(tmp_path / "again")
    assert Recommender.load(tmp_path / "again").recommend("u1") == untrained.recommend("u1")


def test_a_pickle_holds_no_key(films, tmp_path, monkeypatch):
    films.save(tmp_path / "home")
    monkeypatch.setenv("VICINO_WRITE_KEYS", "a-secret-of-some-length")
    assert b"a-secret" not in pickle.dumps(Recommender.load(tmp_path / "home"))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_lists_and_errors_cross_a_process_boundary(films, start):
    with multiprocessing.get_context(start).Pool(1) as pool:
        assert pool.apply_async(Recommender.recommend, (films, "ada")).get(120) == films.recommend("ada")
        with pytest.raises(FieldError, match=r"^n: ") as caught:
            pool.apply_async(Recommender.recommend, (films, "ada", 0)).get(20)
    assert caught.value.field == "n"
    assert str(pickle.loads(pickle.dumps(VicinoError("plain")))) == "plain"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_while_another_thread_asks_leaves_the_child_a_working_recommender(films):
    expected, is_done = films.recommend("ada"), threading.Event()

    def keep_asking():
        while not is_done.is_set():
            films.recommend_many(USERS)

    thread = threading.Thread(target=keep_asking)
    thread.start()
    try:
        for _ in range(5):
            child = multiprocessing.get_context("fork").Process(
                target=lambda: sys.exit(films.recommend("ada") != expected), daemon=True
            )
            child.start()
            child.join(20)
            assert child.exitcode == 0
    finally:
        is_done.set()
        thread.join()
