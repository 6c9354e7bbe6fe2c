"""Lists prefer what will be liked to what will merely be chosen."""

import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support import data
from tests.support.data import ids
from vicino_core.numeric.csr import Csr
from vicino_engine.methods.learned.liking import PREFIX, liking_of, user_vector
from vicino_engine.predictors.asymmetric import Asymmetric
from vicino_engine.preferences import PREFERENCE


def two_camps():
    """Everyone meets all films alike. Even users like the even ones, and odd users the odd ones."""
    random = np.random.default_rng(0)
    met = [(user, number) for user in range(400) for number in random.choice(60, 20, replace=False)]
    events = pd.DataFrame(met, columns=["user_id", "item_id"])
    return events.assign(timestamp=data.START + random.integers(10**6, size=len(events)))


@pytest.mark.parametrize(("column", "good", "bad"), [("rating", 5, 2), ("type", "like", "dislike")])
def test_a_user_gets_what_their_own_camp_likes(column, good, bad):
    events = two_camps()
    events[column] = np.where((events["user_id"] + events["item_id"]) % 2, bad, good)
    fitted = vicino.Recommender.fit(events)
    for camp in 0, 1:
        history = [{"item_id": number, column: bad if (number + camp) % 2 else good} for number in range(8)]
        assert {int(item_id) % 2 for item_id in ids(fitted.recommend(history=history))} == {camp}


def test_evaluate_shows_few_hits_on_low_ratings():
    events = two_camps()
    events["rating"] = np.where((events["user_id"] + events["item_id"]) % 2, 2, 5)
    scores = vicino.evaluate(events, ["auto", "popular"]).to_pandas().set_index("method")
    assert scores["disliked_ndcg"]["auto"] < 0.3 * scores["ndcg"]["auto"]
    assert scores["disliked_ndcg"]["auto"] < scores["disliked_ndcg"]["popular"] / 3


@pytest.mark.parametrize("length", [0, 1, 30, 200])
def test_the_users_vector_is_the_predictors_own(films, length):
    scorer, random = films._local.scorer, np.random.default_rng(length)
    part, weights = scorer.model.parts["auto"], scorer.ranker("auto").context.event_weights
    predictor = Asymmetric({key.removeprefix(PREFIX): part[key] for key in part if key.startswith(PREFIX)})
    preferences = np.zeros(length, PREFERENCE)
    preferences["item"], preferences["rating"] = (
        random.permutation(2_000)[:length],
        random.integers(1, 6, length),
    )
    preferences["strength"] = np.where(preferences["rating"] < weights.liked, -0.1, 1)

    newest = preferences[:64]
    values = predictor.units.standard((newest["rating"] - weights.low) / (weights.high - weights.low))
    expected = predictor.fold_in(Csr.of(np.array([0, len(newest)]), newest["item"], values, 2_000))
    np.testing.assert_allclose(user_vector(preferences, weights, liking_of(part)), expected, atol=1e-4)


def test_live_ratings_decide_a_new_items_chance(own_films):
    own_films.observe(
        [
            {"user_id": user, "item_id": name, "rating": rating}
            for user in range(1, 21)
            for name, rating in (("loved", 5), ("tolerated", 3.5))
        ]
    )
    loved, tolerated = own_films.recommend("100", candidates=["tolerated", "loved"])
    assert loved.item_id == "loved"
    assert loved.score > 2 * tolerated.score
