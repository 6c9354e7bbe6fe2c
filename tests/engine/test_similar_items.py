import pandas as pd
import pytest

import vicino
from tests.support import data
from tests.support.data import ids
from vicino_core.errors import VicinoError

TOY_STORY = "1"


def test_a_hits_similar_items_hold_its_sequels(films):
    listed = films.similar_items(TOY_STORY)
    assert {"3114", "78499"} <= set(ids(listed))
    assert {entry.source for entry in listed} == {"auto"}


def test_by_audience_is_the_table_and_by_content_ignores_people(films, tags):
    by_audience = films.similar_items(TOY_STORY, by="audience")
    assert ids(by_audience) == ids(films.recommend(history=[TOY_STORY], method="item_knn"))
    assert {entry.source for entry in by_audience} == {"item_knn"}
    assert all(
        tags[item_id] & tags[TOY_STORY] for item_id in ids(films.similar_items(TOY_STORY, by="content"))
    )
    with pytest.raises(VicinoError, match="by"):
        films.similar_items(TOY_STORY, by="colour")


@pytest.mark.parametrize("sales", [0, 1, 3])
def test_a_first_sale_to_the_wrong_people_does_not_ruin_an_items_list(sales):
    sold = [
        {"user_id": f"u{4 * n + 1}", "item_id": "new", "rating": 5, "timestamp": data.START}
        for n in range(sales)
    ]
    catalogue = pd.DataFrame([*data.films(), {"item_id": "new", "title": "Horror at last", "tags": "horror"}])
    listed = vicino.Recommender.fit(pd.DataFrame(data.ratings() + sold), catalogue).similar_items("new")
    assert data.genres_of(ids(listed)) == {"horror"}


def test_many_sales_outweigh_what_the_catalogue_says():
    sold = [
        {"user_id": f"u{4 * n + 1}", "item_id": "new", "rating": 5, "timestamp": data.START}
        for n in range(25)
    ]
    catalogue = pd.DataFrame([*data.films(), {"item_id": "new", "title": "Mislabelled", "tags": "horror"}])
    listed = vicino.Recommender.fit(pd.DataFrame(data.ratings() + sold), catalogue).similar_items("new", n=3)
    assert data.genres_of(ids(listed)) == {"comedy"}


def test_by_basket_finds_what_is_bought_together(shop):
    [first] = shop.similar_items("extra-horror", n=1, by="basket")
    assert (first.item_id, first.source) == ("horror-20", "basket")


def test_a_basket_gets_the_neighbours_of_all_its_items(shop):
    basket = ["extra-horror", "extra-comedy", "never sold"]
    for by in ("auto", "basket"):
        listed = ids(shop.similar_items(basket, by=by))
        assert {"horror-20", "comedy-20"} <= set(listed)
        assert not set(listed) & set(basket)


def test_views_make_no_basket_beside_purchases():
    def visit(user, kind, *items):
        return [
            {"user_id": user, "item_id": item, "type": kind, "timestamp": data.START + user} for item in items
        ]

    events = [e for u in range(9) for e in visit(u, "purchase", "phone", "case") + visit(u, "view", "rival")]
    listed = vicino.Recommender.fit(pd.DataFrame(events)).similar_items("phone", by="basket")
    assert [(entry.item_id, entry.source) for entry in listed] == [("case", "basket"), ("rival", "popular")]


@pytest.mark.parametrize("by", ["auto", "audience", "content", "basket"])
def test_pages_follow_on_and_filters_hold(films, tags, by):
    whole = ids(films.similar_items(TOY_STORY, n=30, by=by, tag="Horror"))
    assert ids(films.similar_items(TOY_STORY, n=10, offset=20, by=by, tag="Horror")) == whole[20:]
    assert len(set(whole)) == 30
    assert all("Horror" in tags[item_id] for item_id in whole)


@pytest.mark.parametrize("item_id", ["260", "4973"])
def test_diversity_reaches_for_no_film_by_a_shared_word(films, rows, item_id):
    audiences = rows.groupby(rows["movieId"].astype(str))["userId"].agg(set)
    listed = ids(films.recommend(history=[item_id], diversity=1))
    assert listed != ids(films.recommend(history=[item_id]))
    assert min(len(audiences[other] & audiences[item_id]) for other in listed) >= 3


def test_a_reason_has_a_link_to_the_item():
    recommender = vicino.Recommender.fit(pd.DataFrame(data.purchases(weeks=4)))
    listed = recommender.recommend(history=["horror-20", "comedy-20"], n=200, explain=True)
    reasons = [(entry.item_id, reason["item_id"]) for entry in listed for reason in entry.because]
    assert len(reasons) > 20
    assert all(reason.split("-")[0] in item_id for item_id, reason in reasons)
