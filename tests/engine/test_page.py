import pytest

import vicino
from tests.support.data import ids, rated

STAR_WARS, EMPIRE, JEDI, TOY_STORY = "260", "1196", "1210", "1"


def shown(page):
    return [item_id for row in page for item_id in ids(row.items)]


def test_rows_are_the_lists_themselves_less_the_items_above(films):
    rows = [
        {},
        {"list": "similar-items", "item_id": STAR_WARS, "n": 5},
        {"list": "trending", "tag": "Horror"},
    ]
    first, second, third = page = films.page(15, rows, not_tag="War", exclude=[TOY_STORY])
    common = {"user_id": 15, "not_tag": "War"}
    assert first.items == films.recommend(**common, exclude=[TOY_STORY])
    assert second.items == films.similar_items(STAR_WARS, 5, **common, exclude=[TOY_STORY, *ids(first.items)])
    above = [TOY_STORY, *shown(page[:2])]
    assert third.items == films.recommend(**common, method="trending", tag="Horror", exclude=above)
    assert [row.title for row in page] == [
        "For you",
        "More like Star Wars: Episode IV - A New Hope",
        "Trending now in Horror",
    ]


def test_a_newcomer_gets_what_is_popular_and_no_row_claims_to_know_them(films):
    page = films.page()
    assert [row.kind for row in page] == ["popular", "popular", "popular", "trending", "new-items"]
    assert len(set(shown(page))) == 50


def test_a_guest_gets_rows_about_their_first_event(own_films, tags):
    own_films.observe({"session_id": "s", "item_id": TOY_STORY})
    _, because, by_tag, *_ = page = own_films.page(session_id="s")
    assert because.title == "Because you viewed Toy Story"
    assert by_tag.title == "Animation for you"
    assert all("Animation" in tags[item_id] for item_id in ids(by_tag.items))
    assert TOY_STORY not in shown(page)


def test_a_heavy_user_gets_nothing_twice_and_nothing_that_they_know(films, rows):
    page, own = films.page(547), set(rows["movieId"][rows["userId"] == 547].astype(str))
    assert [row.kind for row in page].count("similar-items") == 2
    assert len(set(shown(page)) - own) == 70


def test_two_because_rows_are_not_about_one_series(films):
    page = films.page(history=rated([TOY_STORY, "364", STAR_WARS, EMPIRE, JEDI]))
    because = [row.title for row in page if row.kind == "similar-items"]
    assert ["Star Wars" in title for title in because] == [True, False]


def test_picked_tags_get_rows_of_their_own(films):
    assert [row.title for row in films.page(history=[{"tag": "Horror"}])][:2] == ["For you", "Horror for you"]


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ({"list": "similar-items"}, "rows[1].item_id"),
        ({"list": "trending", "method": "walk"}, "rows[1].method"),
        ({"offset": 2_000, "n": 1_000}, "rows[1].n"),
        ({"user_id": "another"}, "rows[1].user_id"),
        ({"where": "colour == 1"}, "rows[1].where"),
    ],
)
def test_a_fault_names_its_row(films, row, field):
    with pytest.raises(vicino.VicinoError) as refusal:
        films.page(15, [{"offset": 10_000, "list": "popular"}, row])
    assert refusal.value.field == field
