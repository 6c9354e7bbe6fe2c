import pytest
from hypothesis import given, settings

from tests.engine.rules.test_rules import item_ids, request_of, rules
from tests.support.data import ids


@settings(max_examples=80)
@given(rules, item_ids)
def test_why_agrees_with_the_list(store, drawn, item_id):
    request = request_of(drawn)
    whole, found = store.recommend("u1", n=100, **request), store.why(item_id, "u1", **request)
    place = ids(whole).index(item_id) + 1 if item_id in ids(whole) else None
    assert (found["place"], found["listed"]) == (place, item_id in ids(whole[:10]))
    assert found.get("rule") == (place and whole[place - 1].rule)
    assert (found["reason"] is None) == found["listed"]
    assert found["reason"] != "unlisted"


def test_each_absence_has_its_own_reason(own_store):
    first, second, third, *_ = ids(own_store.recommend("u1"))
    own_store.put_items([{"item_id": name, "tags": ["x"], "fields": {"cost": 7}} for name in (first, second)])
    own_store.put_items(
        [{"item_id": "b", "blocked": True}, {"item_id": "u", "available": False}, {"item_id": "n"}]
    )
    own_store.observe(
        [{"user_id": "ada", "item_id": first}, {"user_id": "ada", "item_id": third, "rating": 1}]
    )
    for item_id, request, reason, words in [
        ("nothing", {}, "unknown", "any event"),
        ("b", {}, "blocked", "blocked"),
        ("u", {}, "unavailable", "not available"),
        (first, {"where": "cost > 9"}, "where", "its cost is 7"),
        ("n", {"where": "cost > 9"}, "where", "it has no cost"),
        (first, {"tag": "y"}, "tag", "lacks the tag y"),
        (first, {"exclude": [first]}, "exclude", "excludes"),
        (first, {"candidates": [second]}, "candidates", "not a candidate"),
        (first, {"similar_to": first}, "seed", "like this one"),
        (first, {"user_id": "ada", "list": "trending"}, "seen", "already"),
        (third, {"user_id": "ada", "exclude_seen": False}, "disliked", "turned it down"),
        (second, {"user_id": "ada", "only_seen": True}, "only_seen", "user's own"),
        (second, {"max_per": {"cost": 1}, "pin": {first: 9}}, "max_per", f"go to {first}"),
        ("n", {"fill": False, "method": "item_knn"}, "fill", "`fill` is off"),
        ("n", {}, "outranked", "The page has places 1 to 10"),
    ]:
        found = own_store.why(item_id, **{"user_id": "u1"} | request)
        assert (found["listed"], found["reason"]) == (False, reason)
        assert words in found["detail"]


@pytest.mark.parametrize("method", ["auto", "item_knn"])
def test_a_place_comes_with_what_made_it(store, method):
    plain = store.recommend("u1", method=method, explain=True)
    item_id = plain[5].item_id
    found = store.why(item_id, "u1", method=method, boost={"where": f'item_id == "{item_id}"', "by": 4})
    assert (found["place"], found["unruled_place"], found["rule"]) == (2, 6, "boost")
    assert found["because"] == plain[5].because
    assert "boosts it, by 4" in found["detail"]
