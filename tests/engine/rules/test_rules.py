"""The rules, against their reference and one by one."""

import pickle
import time
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vicino
from tests.engine.rules import reference
from tests.engine.rules.reference import conditions, text_of
from tests.support import data
from tests.support.data import ids
from vicino_engine.methods.registry import RANKERS
from vicino_engine.rules.arranging import FIRST_STAGE

item_ids = st.sampled_from([film["item_id"] for film in data.films()])
rules = st.fixed_dictionaries(
    {
        "where": st.none() | conditions,
        "exclude": st.lists(item_ids, max_size=4),
        "boost": st.lists(st.tuples(conditions, st.sampled_from([0.01, 0.5, 2, 4, 64])), max_size=2),
        "promote": st.lists(st.tuples(conditions, st.sampled_from([0.1, 0.2, 0.5, 1])), max_size=2),
        "pin": st.lists(
            st.tuples(st.integers(1, 30), item_ids), max_size=3, unique_by=(lambda p: p[0], lambda p: p[1])
        ),
        "max_per": st.dictionaries(st.sampled_from(["brand", "tags", "cost"]), st.integers(1, 9), max_size=2),
    }
)
KINDS = [*RANKERS, "similar", "new"]


def request_of(drawn):
    return drawn | {
        "where": [text_of(drawn["where"])] if drawn["where"] else [],
        "boost": [{"where": text_of(condition), "by": by} for condition, by in drawn["boost"]],
        "promote": [{"where": text_of(condition), "share": share} for condition, share in drawn["promote"]],
        "pin": {item_id: place for place, item_id in drawn["pin"]},
    }


def listed(store, kind, user="u1", **request):
    if kind == "similar":
        return store.similar_items("cartoon-1", user_id=user, by="audience", **request)
    if kind == "new":
        return store.new_items(user_id=user, **request)
    return store.recommend(user, method=kind, **request)


@settings(max_examples=400)
@given(rules, st.sampled_from(KINDS), st.sampled_from(["u1", "u2", "nobody"]), st.integers(3, 45))
def test_every_list_equals_the_reference_page_by_page(store, catalogue, drawn, kind, user, n):
    """The catalogue fits in one round of candidates, so no filter changes the order of any method."""
    exclude = [*drawn["exclude"], *["cartoon-1"] * (kind == "similar")]
    passing = {name for name, item in catalogue.items() if reference.passes(item, drawn["where"], exclude)}
    ranking = [catalogue[name] for name in ids(listed(store, kind, user, n=100)) if name in passing]
    pins = [(place, catalogue[name]) for place, name in drawn["pin"] if name in passing]
    expected = reference.arranged(
        ranking, pins, drawn["promote"], drawn["max_per"], drawn["boost"], FIRST_STAGE
    )

    pages = [listed(store, kind, user, n=n, offset=at, **request_of(drawn)) for at in range(0, 101, n)]
    found = [one for page in pages for one in page]
    assert [(one.item_id, one.rule) for one in found] == expected
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)


@settings(max_examples=40)
@given(rules, st.sampled_from([{}, {"diversity": 0.5}, {"fill": False}, {"exclude_seen": ["view"]}]))
def test_bulk_lists_are_those_of_one_user_at_a_time(store, drawn, more):
    request, users = request_of(drawn) | more, ["u1", "nobody", "u2"]
    rows = store.recommend_many(users, **request).to_pylist()
    alone = [(user, one.item_id, one.rule) for user in users for one in store.recommend(user, **request)]
    assert [(row["user_id"], row["item_id"], row.get("rule")) for row in rows] == alone


@pytest.fixture(scope="module")
def decades(films, rows):
    recommender = pickle.loads(pickle.dumps(films))
    known = rows.dropna(subset="year").drop_duplicates("movieId")
    changes = [
        {"item_id": int(film), "fields": {"year": int(year), "decade": int(year) // 10}}
        for film, year in zip(known["movieId"], known["year"], strict=True)
    ]
    recommender.put_items(changes, patch=True)
    return recommender


def test_a_narrow_where_gives_the_best_matches_of_the_whole_catalogue(decades):
    old = decades.recommend(history=data.rated([1, 364, 588, 595]), where="year < 1945")
    assert len(old) == 10
    assert all(one.fields["year"] < 1945 for one in old)
    assert {"594", "596", "1282"} <= set(ids(old[:6]))  # Snow White, Pinocchio and Fantasia


@pytest.mark.parametrize(
    "rule", [{"max_per": {"decade": 40}}, {"boost": {"where": "year < 1960", "by": 300}}]
)
def test_pages_far_into_a_large_catalogue_neither_repeat_nor_skip(decades, rule):
    whole = [
        *ids(decades.recommend(15, n=1_000, **rule)),
        *ids(decades.recommend(15, n=500, offset=1_000, **rule)),
    ]
    assert len(set(whole)) == len(whole) > 300
    for offset in (0, 30, 290, 1_260):
        assert ids(decades.recommend(15, n=20, offset=offset, **rule)) == whole[offset : offset + 20]


def test_a_cap_fills_a_list_whose_top_is_all_of_one_kind_again_and_again(own_store):
    items = [{"item_id": n, "published_at": 2e9 - n, "fields": {"batch": n // 400}} for n in range(16_000)]
    own_store.put_items(items)
    assert ids(own_store.new_items(40, max_per={"batch": 1})) == [str(n) for n in range(0, 16_000, 400)]


def test_a_large_boost_reaches_past_the_window(decades):
    boost = {"where": "year < 1925", "by": 1e5}
    assert all(one.fields["year"] < 1925 for one in decades.recommend(history=[1], n=5, boost=boost))


def test_one_boost_has_about_the_same_effect_under_every_method(decades):
    users, boost, odds = range(1, 300), {"where": "decade == 198", "by": 2}, []
    for method in ("auto", "item_knn", "walk", "ridge"):
        shares = [
            (
                decades.recommend_many(users, method=method, fields="decade", **rule)["decade"].to_numpy()
                == 198
            ).mean()
            for rule in ({}, {"boost": boost})
        ]
        odds.append(shares[1] / (1 - shares[1]) / (shares[0] / (1 - shares[0])))
    assert 1.6 < min(odds) <= max(odds) < 2.4


def test_a_rule_holds_only_between_its_start_and_its_end(store):
    plain, now = ids(store.recommend("u1")), time.time()
    for times, holds in [
        ({"starts": now - 60, "ends": now + 60}, True),
        ({"starts": now + 60}, False),
        ({"ends": "2020-01-01"}, False),
    ]:
        for rule in (
            {"pin": {plain[5]: {"place": 1, **times}}},
            {"boost": {"where": f'item_id == "{plain[5]}"', "by": 100, **times}},
            {"promote": {"where": f'item_id == "{plain[5]}"', "share": 1, **times}},
        ):
            assert ids(store.recommend("u1", **rule))[0] == plain[5 if holds else 0]


@pytest.mark.parametrize("method", ["auto", "item_knn"])
def test_without_fill_a_list_has_no_fallback(store, method):
    request = {"history": ["horror-0"], "method": method, "n": 100}
    whole, short = store.recommend(**request), store.recommend(**request, fill=False)
    assert ids(short) == [one.item_id for one in whole if one.source == method]
    assert len(short) > 5
    assert store.recommend("nobody", method=method, fill=False) == []
    assert len(store.recommend("nobody", method="popular", fill=False)) == 10


def test_exclude_seen_takes_the_types_that_count(store):
    top = ids(store.recommend(method="popular"))
    history = [{"item_id": top[0], "type": "purchase"}, {"item_id": top[1], "type": "view"}]
    for exclude_seen, expected in [(True, top[2]), (["purchase"], top[1]), ("view", top[0]), (False, top[0])]:
        assert (
            ids(store.recommend(history=history, method="popular", exclude_seen=exclude_seen))[0] == expected
        )
    with pytest.raises(vicino.VicinoError, match="exclude_seen: 'bought' is not"):
        store.recommend("u1", exclude_seen=["bought"])


def test_a_condition_may_name_the_seed(store, catalogue):
    seed = next(name for name, item in catalogue.items() if {"brand", "cost"} <= item["fields"].keys())
    own = catalogue[seed]["fields"]
    found = store.similar_items(seed, where="brand == seed.brand and seed.cost != cost")
    assert found
    assert all(one.fields["brand"] == own["brand"] and one.fields["cost"] != own["cost"] for one in found)
    assert store.similar_items("unknown", where="brand != seed.brand") == []


def test_rules_hold_for_the_callers_own_candidates(store, catalogue):
    candidates = [*catalogue, "unknown"]
    found = store.recommend("u1", candidates=candidates, where="cost < 20", max_per={"brand": 2})
    assert all(one.fields["cost"] < 20 for one in found)
    assert max(Counter(one.fields["brand"] for one in found if "brand" in one.fields).values()) == 2
    assert "unknown" in ids(store.recommend("u1", candidates=candidates, where="not cost < 20"))


def test_published_at_gives_an_item_its_age_and_its_place_among_the_new(own_store):
    day, now = 86_400, time.time()
    dates = {"a": now - 9 * day, "b": now - day, "horror-3": now - 3 * day, "c": "1950-06-01"}
    own_store.put_items(
        [{"item_id": name, "published_at": at, "blocked": False} for name, at in dates.items()]
    )
    assert ids(own_store.new_items(3)) == ["b", "horror-3", "a"]
    assert ids(own_store.new_items(200))[-1] == "c"
    assert sorted(ids(own_store.recommend(where="age_days < 7"))) == ["b", "horror-3"]


def test_blocked_outlasts_a_replacement_and_an_import(own_store):
    [top] = ids(own_store.recommend(n=1))
    own_store.put_items({"item_id": top, "blocked": True}, patch=True)
    own_store.put_items({"item_id": top, "title": "Again", "available": True})
    own_store.put_items(pd.DataFrame({"item_id": [top], "available": [True], "blocked": [False]}))
    assert top not in ids(own_store.recommend(n=100, pin={top: 1}))
    own_store.put_items({"item_id": top, "blocked": False}, patch=True)
    assert top in ids(own_store.recommend(n=100))


def test_a_placement_gives_defaults_and_both_conditions_hold(own_store):
    own_store.put_placement("cheap", where="cost < 15", n=4, max_per={"brand": 1}, by="content")
    stated = {"where": "cost < 15", "max_per": {"brand": 1}}
    assert own_store.recommend("u1", placement="cheap") == own_store.recommend("u1", n=4, **stated)
    both = own_store.recommend("u1", placement="cheap", n=20, where="cost > 5", max_per={})
    assert both == own_store.recommend("u1", n=20, where="cost < 15 and cost > 5")
    similar = own_store.similar_items("horror-1", placement="cheap")
    assert similar == own_store.similar_items("horror-1", n=4, by="content", **stated)
    with pytest.raises(vicino.VicinoError, match=r"none called 'chep'\. There are cheap"):
        own_store.recommend("u1", placement="chep")


def test_impressions_lower_an_item_until_it_gets_a_response_or_a_week_has_passed(own_store):
    def show(user, item, count, days_ago=0):
        start = time.time() - 86_400 * days_ago - 100
        shown = {"user_id": user, "item_id": item, "type": "impression"}
        own_store.observe([shown | {"timestamp": start + n} for n in range(count)])

    plain, trending = ids(own_store.recommend("u1", n=30)), own_store.recommend(method="trending")
    show("u1", plain[0], 5, days_ago=8)
    show("u1", plain[0], 1)
    assert ids(own_store.recommend("u1", n=30)) == plain
    show("u1", plain[0], 2)
    assert ids(own_store.recommend("u1", n=30)) == [*plain[1:6], plain[0], *plain[6:]]
    assert own_store.recommend(method="trending") == trending

    own_store.observe({"user_id": "u1", "item_id": plain[0], "type": "click"})
    assert "shown" not in own_store.why(plain[0], "u1", exclude_seen=False)["detail"]
