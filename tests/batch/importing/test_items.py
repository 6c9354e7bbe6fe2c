import json

import pandas as pd
import pytest

from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA, PATCH, ItemChange
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.event import stamp_arrivals


@pytest.mark.parametrize(
    "content",
    [
        '1,"Cat, The",Drama|War\n2,Dog,(no genres listed)\n',
        'movieId,title,genres\n1,"Cat, The",Drama|War\n2,Dog,(no genres listed)\nTotal,,\n',
        "1::Cat, The::Drama|War\n2::Dog::\n",
        "sku;name;tags\n1;Cat, The;Drama, War\n2;Dog;\n",
        "id\ttitle\ttags\n1\tCat, The\t['Drama', 'War']\n2\tDog\t[]\n",
        json.dumps(
            [
                {"id": 1, "title": "Cat, The", "genres": [{"name": "Drama"}, {"name": "War"}]},
                {"id": 2, "title": "Dog"},
            ]
        ),
        pd.DataFrame({"item_id": [1, 2], "title": ["Cat, The", "Dog"], "tags": [["Drama", "War"], None]}),
    ],
    ids=range(7),
)
def test_titles_and_tags(catalogue, content):
    found = {item_id: (item.title, item.tags) for item_id, item in catalogue(content).items()}
    assert found == {"1": ("Cat, The", ("Drama", "War")), "2": ("Dog", ())}


def test_many_tags_do_not_make_the_bar_a_delimiter(catalogue):
    assert catalogue("1,Up,a|b|c|d|e|f\n2,Dog,a|b|c|d|e|f\n")["1"].tags == tuple("abcdef")


def test_netflix_titles(catalogue):
    items = catalogue("7,NULL,Red, White\n8,2001,Amélie\n".encode("latin-1"))
    assert [(item.title, item.field_values()) for item in items.values()] == [
        ("Red, White", {}),
        ("Amélie", {"year": 2001}),
    ]


def test_other_columns_become_fields(catalogue):
    items = catalogue("item_id;price;shelf;ean;new;available\n1;9,5;007;123;TRUE;no\n2;3;12;;false;\n")
    assert items["1"].field_values() == {"price": 9.5, "shelf": "007", "ean": "123", "new": True}
    assert items["2"].field_values() == {"price": 3, "shelf": "12", "new": False}
    assert [item.available for item in items.values()] == [False, True]


def test_items_in_the_form_of_the_api(catalogue):
    item = catalogue([{"item_id": "1", "available": False, "fields": {"size": {"cm": 3}}}])["1"]
    assert (item.available, item.field_values()) == (False, {"size": {"cm": 3}})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",Up,,", "no item id"),
        (f"1,{'x' * 2001},,", "2,000 characters"),
        (f"1,Up,{'x' * 513},", "tags"),
        ("1,Up,,maybe", "true or false"),
    ],
    ids=range(4),
)
def test_bad_items(catalogue, row, cause):
    with pytest.raises(VicinoError, match=f"line 2: .*{cause}"):
        catalogue(f"id,title,tags,available\n{row}\n")


def test_a_new_catalogue_leaves_a_hidden_item_hidden(store, home):
    hiding = ItemChange("1", PATCH, available=False, arrival=stamp_arrivals(1))
    Log(home).append("items", table_of([hiding], ITEM_SCHEMA))
    store(items="id,title\n1,Up\n")
    item = Catalogue(Log(home).read("items")).get("1")
    assert (item.title, item.available) == ("Up", False)


def test_names_in_order_lines_never_replace_a_catalogues_titles(store, home):
    store("user,item,product_name\nu,1,MUG\nu,2,POT\n", items="id,title\n1,Mug\n")
    store("user,item,product_name\nv,1,MUG\nv,2,TEA POT\n")
    assert [Catalogue(Log(home).read("items")).get(item_id).title for item_id in "12"] == ["Mug", "TEA POT"]


def test_going_back_to_an_earlier_catalogue(store, home):
    stored = [store(items=f"id,title\n1,{title}\n").stored for title in ("Old", "New", "Old", "Old")]
    assert stored == [True, True, True, False]
    assert Catalogue(Log(home).read("items")).get("1").title == "Old"


@pytest.mark.usefixtures("small_blocks")
def test_the_commonest_name_wins_across_a_long_file(catalogue):
    rows = "u,1,damaged,\n" * 150 + "u,1,Mug,Home|Gift\nu,2,,\nu,3, Pot ,\n" * 200 + "u,1,found,\n" * 150
    items = catalogue(None, "user,item,title,genres\n" + rows)
    assert {key: (item.title, item.tags) for key, item in items.items()} == {
        "1": ("Mug", ("Home", "Gift")),
        "3": ("Pot", ()),
    }
