import json

import pyarrow as pa

from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA, PATCH, PUT, REMOVE, ItemChange
from vicino_core.catalogue.items import Catalogue

FIRST = ItemChange("x", PUT, "Cat", ["Drama"], None, '{"price":1,"size":2}', arrival=1)


def item_after(*changes):
    return Catalogue(table_of(changes, ITEM_SCHEMA)).get("x")


def test_a_patch_changes_only_what_it_gives_in_whatever_order_it_is_read():
    item = item_after(ItemChange("x", PATCH, available=False, fields='{"size":null,"a":3}', arrival=2), FIRST)
    assert (item.title, item.tags, item.shown) == ("Cat", ("Drama",), False)
    assert item.field_values() == {"price": 1, "a": 3}


def test_a_put_replaces_everything():
    item = item_after(FIRST, ItemChange("x", PUT, "Dog", arrival=2))
    assert (item.title, item.tags, item.field_values()) == ("Dog", (), {})


def test_a_removed_item_stays_out_until_it_is_put_again():
    removed = FIRST, ItemChange("x", REMOVE, arrival=2), ItemChange("x", PATCH, "Cat", arrival=3)
    assert not item_after(*removed).shown
    assert item_after(*removed, ItemChange("x", PUT, arrival=4)).shown


def test_a_catalogue_is_rebuilt_from_its_own_changes():
    catalogue = Catalogue(table_of([FIRST, ItemChange("y", REMOVE, arrival=2)], ITEM_SCHEMA))
    assert Catalogue(table_of(catalogue.changes(), ITEM_SCHEMA)).items == catalogue.items


def test_over_two_gibibytes_of_fields_load():
    """Every batch shares one buffer of fields, and changes the same items, so little memory is needed."""
    fields, count = json.dumps({"text": "x" * 2**14}), 2**10
    batch = table_of([ItemChange(str(n), PUT, fields=fields) for n in range(count)], ITEM_SCHEMA)
    rounds = [
        batch.set_column(len(ITEM_SCHEMA) - 1, "arrival", pa.array(range(start, start + count))).set_column(
            2, "title", pa.repeat(str(start), count)
        )
        for start in range(130 * count, 0, -count)
    ]
    changes = pa.concat_tables(rounds)
    assert changes["fields"].nbytes > 2**31
    assert {(item.title, item.fields) for item in Catalogue(changes).items.values()} == {
        (str(130 * count), fields)
    }
