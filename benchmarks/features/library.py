"""Python: the mean time of a call, over changing users and items."""

import time
from collections.abc import Callable, Iterator
from itertools import count, cycle

import numpy as np
from implicit.nearest_neighbours import CosineRecommender

import vicino
from benchmarks.features.inputs import HEAVY_USERS, ITEMS_PER_AISLE, Input
from benchmarks.features.table import Row, seconds_of


def per_call(call: Callable[[], object], seconds: float = 0.4) -> float:
    call()
    start = time.perf_counter()
    for calls in count(1):
        call()
        if (spent := time.perf_counter() - start) > seconds:
            return spent / calls
    raise AssertionError


def measure(given: Input) -> Iterator[Row]:
    peer, matrix = CosineRecommender.load(given.saved_peer()), given.matrix.astype(np.float64)
    user_ids = [given.id_of("user", number) for number in given.users]
    item_ids = [given.id_of("item", number) for number in given.items]
    heavy_ids = [given.id_of("user", number) for number in range(HEAVY_USERS)]
    aisles = [f"aisle{number}" for number in range(given.size.items // ITEMS_PER_AISLE)]
    user, item, heavy, aisle = (cycle(some).__next__ for some in (user_ids, item_ids, heavy_ids, aisles))
    row, long_row = (cycle(some).__next__ for some in (given.users, range(HEAVY_USERS)))

    fitted = seconds_of(given.fit_peer)
    yield Row(
        "`neighbors`", seconds_of(lambda: vicino.neighbors(given.matrix)), "implicit's cosine fit", fitted
    )
    fit = seconds_of(lambda: vicino.Recommender.fit(given.files()[0], method="item_knn"))
    yield Row("`fit` from CSV, `item_knn`", fit, "implicit's cosine fit", fitted)
    start = time.perf_counter()
    rec = vicino.Recommender.load(given.home)
    rec.recommend(user())
    yield Row("`load`, and a first list", time.perf_counter() - start, "implicit's cosine fit", fitted)

    one = "implicit's `recommend`", per_call(lambda: peer.recommend(0, matrix[row()]))
    for feature, call in {
        "`recommend`": lambda: rec.recommend(user()),
        "… `item_knn`": lambda: rec.recommend(user(), method="item_knn"),
        "… `user_knn`": lambda: rec.recommend(user(), method="user_knn"),
        "… a broad `tag`": lambda: rec.recommend(user(), tag="department1"),
        "… a narrow `tag`, another each time": lambda: rec.recommend(user(), tag=aisle()),
        "… 100 `candidates`": lambda: rec.recommend(user(), candidates=item_ids[:100]),
        "… a `history` of 20": lambda: rec.recommend(history=item_ids[:20]),
        "… `explain`": lambda: rec.recommend(user(), explain=True),
        "… `diversity`": lambda: rec.recommend(user(), diversity=0.5),
        "… `novelty`": lambda: rec.recommend(user(), novelty=0.5),
        "`similar_items`": lambda: rec.similar_items(item()),
        "`similar_users`": lambda: rec.similar_users(user()),
        "`new_items`": rec.new_items,
        "`predict`, 20 items": lambda: rec.predict(user(), item_ids[:20]),
    }.items():
        yield Row(feature, per_call(call), *one)
    long = per_call(lambda: peer.recommend(0, matrix[long_row()]))
    yield Row("`recommend`, a very long profile", per_call(lambda: rec.recommend(heavy())), one[0], long)

    many = seconds_of(lambda: peer.recommend(given.users, matrix[given.users]))
    for method in ("auto", "item_knn"):
        ours = seconds_of(lambda method=method: rec.recommend_many(user_ids, method=method))
        yield Row(f"`recommend_many`, 2,000 users, `{method}`", ours, one[0], many)
    pairs = seconds_of(lambda: rec.predict_pairs(user_ids * 10, item_ids * 10))
    yield Row("`predict_pairs`, 20,000", pairs, "… for 2,000 users", many)

    def observe_and_ask() -> None:
        rec.observe({"user_id": (name := user()), "item_id": item(), "rating": 5})
        rec.recommend(name)

    yield Row("`observe`, and the next list", per_call(observe_and_ask), *one)
