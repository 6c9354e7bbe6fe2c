"""An item index that follows the catalogue's changes equals one that is made from their result."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA, PATCH, PUT, REMOVE, ItemChange
from vicino_core.catalogue.items import Catalogue
from vicino_core.events.records import item_keys
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.lists import Filters
from vicino_engine.rules.tags import TagFilter

MODELLED = [f"m{number}" for number in range(70)]
LIKES = np.random.default_rng(0).integers(5, size=len(MODELLED))
FILTERS = [((), ()), (("a",), ()), (("A", "b"), ()), ((), ("b",)), (("a",), ("c",))]

changes = st.tuples(
    st.sampled_from([*MODELLED[:4], "n0", "n1", "n2"]),
    st.sampled_from([PUT, PATCH, PATCH, REMOVE]),
    st.sampled_from([None, "Red Fox", "red-wine", "fox"]),
    st.none() | st.lists(st.sampled_from("aAbc"), max_size=3),
    st.none() | st.booleans(),
)


def shelf_of(catalogue):
    return ItemIndex(pa.array(MODELLED), {"keys": item_keys(MODELLED), "likes": LIKES}, catalogue)


def passing(item_index, tags, not_tags):
    (allowed, popular), context = item_index.filter_cache.passing(), SimpleNamespace(item_index=item_index)
    filters = Filters(allowed, None, True, None, None, popular)
    allowed, *_, popular = TagFilter(tag=tags, not_tag=not_tags).restrict(filters, context)
    order = [item_index.item_ids[index] for index in popular.item_indices if allowed[index]]
    assert set(order) == {item_index.item_ids[index] for index in np.flatnonzero(allowed)}
    return order


def terms(item_index):
    (indptr, indices, values, _), _ = item_index.content()
    rows = zip(np.split(indices, indptr[1:-1]), np.split(values, indptr[1:-1]), strict=True)
    return {name: (a.tolist(), b.tolist()) for name, (a, b) in zip(item_index.item_ids, rows, strict=True)}


@given(st.lists(changes, max_size=12))
def test_filters_and_terms_follow_every_change(rows):
    made = [ItemChange(*row, arrival=arrival) for arrival, row in enumerate(rows)]
    following = shelf_of(Catalogue())
    for count, change in enumerate(made, start=1):
        following.apply([change])
        fresh = shelf_of(Catalogue(table_of(made[:count], ITEM_SCHEMA)))
        assert terms(following) == terms(fresh)
        for tags, not_tags in FILTERS:
            order = passing(following, tags, not_tags)
            assert order == passing(fresh, tags, not_tags)
            for item_id in fresh.item_ids:
                item = fresh.catalogue.get(item_id)
                own = {tag.lower() for tag in item.tags}
                fits = own >= {tag.lower() for tag in tags} and own.isdisjoint(not_tags)
                assert (item_id in order) == (item.shown and fits)
