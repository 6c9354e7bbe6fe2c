"""Descriptions, vectors, strengths and picked tags."""

import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support import data
from tests.support.data import ids
from vicino_core.errors import VicinoError

VECTORS = data.clustered_vectors()


def cluster_events(items):
    random = np.random.default_rng(0)
    rows = [
        (user, item_id, data.START + random.integers(10**6))
        for user in range(200)
        for item_id in random.choice([name for name in items if name.startswith(f"{user % 20}-")], 4, False)
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])


@pytest.fixture(scope="module")
def by_vectors():
    """Only the items numbered under 20 have events."""
    sold = [name for name in VECTORS if int(name.split("-")[1]) < 20]
    catalogue = pd.DataFrame({"item_id": list(VECTORS), "vector": list(VECTORS.values())})
    return vicino.Recommender.fit(cluster_events(sold), catalogue)


def test_by_content_is_the_order_of_the_vectors_cosines(by_vectors):
    matrix = np.array(list(VECTORS.values()))
    cosines = matrix @ VECTORS["3-25"] / np.linalg.norm(matrix, axis=1)
    expected = np.array(list(VECTORS))[np.argsort(-cosines)[1:11]].tolist()
    assert ids(by_vectors.similar_items("3-25", by="content")) == expected


def test_an_item_with_only_a_vector_has_neighbours_and_leads_to_them(by_vectors):
    assert data.genres_of(ids(by_vectors.similar_items("3-25"))) == {"3"}
    assert data.genres_of(ids(by_vectors.recommend(history=["3-25"], n=5))) == {"3"}
    assert "3-25" in ids(by_vectors.recommend("3", n=40))


def test_sketches_find_the_nearest_among_many_more_than_are_compared():
    vectors = np.random.default_rng(0).standard_normal((30_000, 16), np.float32)
    catalogue = pd.DataFrame({"item_id": range(len(vectors)), "vector": list(vectors)})
    recommender = vicino.Recommender.fit(pd.DataFrame({"user_id": [1], "item_id": [0]}), catalogue)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    for item in range(5):
        expected = np.argsort(-unit @ unit[item])[1:11].astype(str).tolist()
        assert ids(recommender.similar_items(item, by="content")) == expected


def test_a_description_is_evidence_and_its_markup_is_not():
    texts = {
        "new": "<p class='lead'>A <b>woollen</b> scarf for winter&nbsp;walks</p>",
        "alike": "Woollen mittens, warm in winter",
        "marked up": "<p class='lead'>Garden <b>hose</b>&nbsp;reel</p>",
        "other": "Garden spade",
    }
    catalogue = pd.DataFrame(
        {"item_id": list(texts), "title": list("abcd"), "description": list(texts.values())}
    )
    recommender = vicino.Recommender.fit(
        pd.DataFrame({"user_id": 1, "item_id": ["other", "marked up"]}), catalogue
    )
    listed = recommender.similar_items("new")
    assert [entry.item_id for entry in listed if entry.source == "tags"] == ["alike"]
    assert ids(recommender.recommend(history=["new"], n=1)) == ["alike"]


@pytest.mark.parametrize("method", ["auto", "walk"])
def test_what_was_watched_to_the_end_outweighs_what_was_dropped(method):
    recommender = vicino.Recommender.fit(pd.DataFrame(data.ratings()), method=method)
    for watched, dropped in ("horror", "western"), ("western", "horror"):
        history = [{"item_id": f"{watched}-0", "strength": 1}, {"item_id": f"{dropped}-0", "strength": 0.02}]
        assert data.genres_of(ids(recommender.recommend(history=history, n=5))) == {watched}
    with pytest.raises(VicinoError, match=r"history\[0\].strength"):
        recommender.recommend(history=[{"item_id": "horror-0", "strength": 80}])


def test_picked_tags_take_turns_and_fade_as_the_profile_grows(films, tags):
    picked = [{"tag": "horror"}, {"tag": "Animation"}, {"tag": "no such tag"}]
    listed = films.recommend(history=picked)
    assert [{"Horror", "Animation"} & tags[item_id] for item_id in ids(listed)] == [
        {"Horror"},
        {"Animation"},
    ] * 5
    assert [entry.score for entry in listed] == sorted((entry.score for entry in listed), reverse=True)
    assert ids(films.recommend(history=picked, n=4, offset=6)) == ids(listed)[6:]
    for user_id, most in ("1", 4), ("15", 0):
        assert sum(entry.source == "tags" for entry in films.recommend(user_id, history=picked)) in (
            most,
            most - 1,
        )
    assert not any(
        "Horror" in tags[item_id] for item_id in ids(films.recommend(history=picked, not_tag="Horror"))
    )
