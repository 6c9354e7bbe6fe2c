import pandas as pd
import pytest

import vicino
from tests.support import data
from tests.support.data import ids
from vicino_core.errors import VicinoError

DAY = 86_400


def test_a_customers_staples_lead_their_next_basket(shop):
    for user in range(20):
        staples = {f"{data.GENRES[user % 4]}-{number}" for number in (user % 5, 5 + user % 7)}
        assert set(ids(shop.recommend(f"c{user}", n=2, exclude_seen=False))) == staples


@pytest.mark.parametrize("method", ["auto", "popular"])
@pytest.mark.parametrize("has_repeats", [True, False])
def test_many_purchases_beat_a_newer_one(shop, method, has_repeats):
    recommender = shop if has_repeats else vicino.Recommender.fit(pd.DataFrame(data.purchases(weeks=1)))
    start = data.START + 100 * DAY
    bought = [("horror-30", start + week * 7 * DAY) for week in range(6)] + [("horror-31", start + 36 * DAY)]
    history = [{"item_id": item_id, "type": "purchase", "timestamp": moment} for item_id, moment in bought]
    assert ids(recommender.recommend(history=history, only_seen=True, method=method)) == [
        "horror-30",
        "horror-31",
    ]


@pytest.mark.parametrize("method", ["auto", "item_knn", "user_knn", "trending", "popular"])
def test_only_seen_lists_all_of_the_users_own_items_and_no_other(shop, method):
    own = {row["item_id"] for row in data.purchases() if row["user_id"] == "c3"}
    listed = shop.recommend("c3", n=200, only_seen=True, method=method)
    assert sorted(ids(listed)) == sorted(own)
    assert ids(shop.recommend("c3", n=5, offset=5, only_seen=True, method=method)) == ids(listed)[5:10]
    assert shop.recommend_many(["c3", "nobody"], n=200, only_seen=True, method=method)[
        "item_id"
    ].to_pylist() == ids(listed)


def test_only_seen_goes_by_type_and_never_brings_back_a_dislike(shop):
    kinds = {"horror-1": "purchase", "horror-2": "view", "horror-3": "cart", "horror-4": "purchase"}
    history = [{"item_id": item_id, "type": kind} for item_id, kind in kinds.items()]
    history.append({"item_id": "horror-4", "type": "dislike"})

    def own(only_seen, **more):
        return sorted(ids(shop.recommend(history=history, only_seen=only_seen, **more)))

    assert own(["purchase"]) == own("Purchase") == ["horror-1"]
    assert own("purchase, cart") == ["horror-1", "horror-3"]
    assert own(True, exclude=["horror-1"]) == ["horror-2", "horror-3"]
    assert own(True, candidates=["horror-2", "horror-9", "unknown"]) == ["horror-2"]
    with pytest.raises(VicinoError, match="'bought' is not"):
        own(["bought"])
    with pytest.raises(VicinoError, match="leave nothing"):
        own(True, exclude_seen=True)


def test_evaluate_scores_the_next_basket():
    events = pd.DataFrame(data.purchases(users=60))
    rows = vicino.evaluate(events, ["auto"]).to_pandas().set_index(["split", "method"])
    basket = rows.loc["next basket"]
    assert basket["questions"]["auto"] == pytest.approx(0.1 * events["session_id"].nunique(), abs=2)
    assert basket["ndcg"]["auto"] > max(0.45, 2 * basket["ndcg"]["popular"])
