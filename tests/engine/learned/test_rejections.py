"""Low ratings repel."""

import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support import data
from tests.support.data import ids, rated

STAR_WARS, ITS_SEQUEL = "260", "1196"


@pytest.mark.parametrize("verdict", [{"rating": 2}, {"rating": 0.5}, {"type": "dislike"}])
def test_turning_a_film_down_lowers_its_sequel(films, verdict):
    def place(history):
        return ids(films.recommend(history=history, n=1_000)).index(ITS_SEQUEL)

    for liked in [], rated(["1", "2571", "318"]):
        assert place([*liked, {"item_id": STAR_WARS, **verdict}]) > place(liked)


def test_the_closest_neighbour_of_a_low_rating_seldom_rises(films, rows):
    known, random = rows["movieId"].value_counts().index[:400].astype(str), np.random.default_rng(0)
    rises = 0
    for _ in range(100):
        *liked, low = random.choice(known, 6, replace=False)
        [neighbour] = ids(films.similar_items(low, n=1, by="audience"))
        before, after = (
            [*ids(films.recommend(history=rated(liked) + added, n=300)), neighbour].index(neighbour)
            for added in ([], rated([low], 2))
        )
        rises += after < before
    assert rises < 5


def test_of_two_items_that_are_chosen_alike_the_better_liked_comes_first():
    """Every user rates films of one genre at random. The odd numbers are poor, and chosen just as often."""
    random, events = np.random.default_rng(0), []
    for user in range(500):
        for number in random.choice(40, 14, replace=False):
            rating = random.choice([1, 2, 4] if number % 2 else [4, 4, 5])
            events.append((user, f"{user % 5}-{number}", rating, data.START + random.integers(10**6)))
    table = pd.DataFrame(events, columns=["user_id", "item_id", "rating", "timestamp"])
    scores = vicino.evaluate(table, ["auto", "walk"]).to_pandas().set_index("method")
    assert scores["disliked_ndcg"]["auto"] < 0.3 * scores["ndcg"]["auto"]
    assert scores["disliked_ndcg"]["auto"] < scores["disliked_ndcg"]["walk"]
