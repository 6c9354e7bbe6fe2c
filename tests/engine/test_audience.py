import pandas as pd
import pytest

import vicino
from tests.support import data


def genres_of(users):
    return {data.GENRES[int(user.user_id[1:]) % 4] for user in users}


@pytest.mark.parametrize("method", ["auto", "item_knn"])
def test_an_audience_is_the_fans_who_lack_the_item(method):
    rows = data.ratings()
    recommender = vicino.Recommender.fit(pd.DataFrame(rows), pd.DataFrame(data.films()), method=method)
    everyone = recommender.audience("horror-9", 1_000)
    had = {row["user_id"]: row["rating"] for row in rows if row["item_id"] == "horror-9"}
    assert {user.user_id for user in everyone} == {f"u{n}" for n in range(120)} - had.keys()
    assert genres_of(everyone[:15]) == {"horror"}
    assert recommender.audience("horror-9", 5, offset=3) == everyone[3:8]
    with_buyers = {user.user_id for user in recommender.audience("horror-9", 1_000, exclude_seen=False)}
    assert with_buyers & had.keys() == {user for user, rating in had.items() if rating >= 4}

    recommender.put_items({"item_id": "new", "title": "Western 99", "tags": ["western"]})
    assert genres_of(recommender.audience("new", 20)) == {"western"}
    recommender.merge_users(everyone[0].user_id, "someone")
    assert [user.user_id for user in recommender.audience("horror-9", 3)] == [
        user.user_id for user in everyone[1:4]
    ]
    with pytest.raises(vicino.VicinoError, match="item_id: neither"):
        recommender.audience("unknown")
