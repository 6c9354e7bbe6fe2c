"""Nobody takes over the live signals, and a real hit still rises."""

import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support import data
from tests.support.data import ids

USERS = [str(user) for user in range(1, 301)]


@pytest.fixture
def obscure(rows):
    counts = rows["movieId"].value_counts()
    return str(counts.index[counts == 3].min())


def share_with(recommender, item_id):
    return recommender.recommend_many(USERS)["item_id"].to_pylist().count(item_id) / len(USERS)


def trending(recommender, n=10):
    return ids(recommender.recommend(method="trending", n=n))


@pytest.mark.parametrize(("views", "most"), [(12, 0.01), (100, 0.05)])
def test_anonymous_views_put_an_obscure_item_in_few_lists(own_films, obscure, views, most):
    own_films.observe([{"session_id": f"s{n}", "item_id": obscure} for n in range(views)])
    assert share_with(own_films, obscure) <= most


def test_a_hit_among_established_users_rises_at_once(own_films, obscure):
    own_films.observe([{"user_id": str(user), "item_id": obscure, "rating": 5} for user in range(400, 440)])
    assert trending(own_films)[0] == obscure
    assert share_with(own_films, obscure) > 0.05


@pytest.mark.parametrize("kind", ["view", "purchase"])
def test_a_crawler_changes_at_most_one_trending_place(own_films, rows, kind):
    before, item_ids = trending(own_films), np.random.default_rng(0).permutation(rows["movieId"].unique())
    own_films.observe([{"session_id": "bot", "item_id": int(item), "type": kind} for item in item_ids])
    assert len(set(trending(own_films)) - set(before)) <= 1


def test_trending_weighs_an_event_by_its_type_and_its_owner():
    recommender = vicino.Recommender.fit(pd.DataFrame(data.ratings()), method="trending")
    events = [("u0", "bought", "purchase"), ("u1", "viewed", "view"), ("nobody", "stranger", "purchase")]
    events += [("u2", "thrice", kind) for kind in ("view", "cart", "click")]
    recommender.observe([{"user_id": user, "item_id": item, "type": kind} for user, item, kind in events])
    scores = {entry.item_id: entry.score for entry in recommender.recommend(n=200)}
    found = [scores[name] for name in ("bought", "thrice", "viewed", "stranger")]
    assert found == pytest.approx([1, 0.7, 0.3, 0.2], abs=0.01)


def test_a_site_of_strangers_still_has_its_trending_order():
    recommender = vicino.Recommender.fit(pd.DataFrame({"session_id": ["s"], "item_id": ["old"]}))
    items = np.random.default_rng(0).choice(["a", "b", "c"], 600, p=[0.6, 0.3, 0.1])
    recommender.observe([{"session_id": f"s{n}", "item_id": str(item)} for n, item in enumerate(items)])
    assert trending(recommender, 3) == ["a", "b", "c"]


def views_of_undefined(count):
    return [
        {"user_id": f"u{n}", "item_id": "undefined", "timestamp": data.START + 10**6 + n}
        for n in range(count)
    ]


@pytest.mark.parametrize("is_built", [False, True])
def test_an_id_that_a_complete_catalogue_lacks_needs_real_evidence(is_built):
    events, catalogue = (
        pd.DataFrame(data.ratings() + views_of_undefined(33 * is_built)),
        pd.DataFrame(data.films()),
    )
    recommender = vicino.Recommender.fit(events, catalogue)
    recommender.observe(views_of_undefined(33))

    def lists():
        asked = (
            recommender.recommend("u50", n=200, method=method) for method in ("auto", "trending", "popular")
        )
        return {*ids(recommender.new_items(200)), *(item_id for listed in asked for item_id in ids(listed))}

    assert "undefined" not in lists()
    assert ids(recommender.recommend("u50", candidates=["undefined", "horror-24"]))[-1] == "undefined"
    recommender.observe([{"user_id": f"u{n}", "item_id": "undefined", "type": "purchase"} for n in range(3)])
    assert "undefined" in lists()


def test_a_partial_catalogue_doubts_nothing():
    recommender = vicino.Recommender.fit(pd.DataFrame(data.ratings()), pd.DataFrame(data.films()[:60]))
    recommender.observe(views_of_undefined(1))
    assert "undefined" in trending(recommender, 200)
