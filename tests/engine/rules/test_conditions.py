"""The language of `where`, and the index that answers it."""

import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vicino
from tests.engine.rules import reference
from tests.support.data import ids
from vicino_core import limits
from vicino_core.catalogue.changes import PUT, ItemChange, ItemInput
from vicino_core.catalogue.items import Catalogue
from vicino_core.events.records import item_keys
from vicino_engine.conditions.parsing import _parse, parse
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.items.matching import resolved
from vicino_engine.lists import Filters


class Changing:
    """A catalogue that is large enough for checkpoints and sorted fallbacks, and changes before each use."""

    def __init__(self):
        self.random, self.items, self.arrivals = random.Random(0), {}, iter(range(10**9))
        names = [str(number) for number in range(9_000)]
        part = {"keys": item_keys(names), "likes": np.random.default_rng(0).integers(1, 9, len(names))}
        self.index = ItemIndex(pa.array(names), part, Catalogue())
        self.put(names)

    def put(self, names):
        self.items |= (items := {name: reference.random_item(self.random, name) for name in names})
        self.index.apply(
            [ItemChange.of(ItemInput(**item), PUT, next(self.arrivals)) for item in items.values()]
        )


@pytest.fixture(scope="module")
def changing():
    return Changing()


@settings(max_examples=120)
@given(reference.conditions, st.sampled_from([0, 1, 5, 400]))
def test_the_index_agrees_with_the_reference_while_the_catalogue_changes(changing, condition, changes):
    changing.put([str(changing.random.randrange(9_200)) for _ in range(changes)])
    index = changing.index
    allowed, popular = index.filter_cache.passing()
    asked = resolved(parse(reference.text_of(condition)), index.columns, (), 0)
    found = index.filter_cache.where(Filters(allowed, None, True, None, None, popular), asked)
    expected = [reference.passes(changing.items[name], condition, ()) for name in index.item_ids]
    assert found.allowed.tolist() == expected
    in_order = [
        [item for item in own.item_indices.tolist() if expected[item]] for own in (found.popular, popular)
    ]
    assert in_order[0] == in_order[1]


@given(reference.conditions)
def test_a_form_with_its_values_put_back_is_the_condition_itself(condition):
    text = reference.text_of(condition)
    assert parse(text) == _parse(text)


@given(
    st.lists(st.sampled_from([*"()[],.`'\"\\ <=!-1a", "not ", " and ", " in ", "seed.", "true"])).map("".join)
)
def test_any_text_is_parsed_or_refused_with_a_position(text):
    try:
        parsed = parse(text)
    except ValueError as error:
        parsed = 1 <= int(str(error).rpartition("at position ")[2]) <= len(text) + 1
    else:
        assert parsed == _parse(text)
    assert parsed


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("a = 1 AND NOT b IN ['x']", 'a == 1 and not b in ["x"]'),
        ("20 > price", "price < 20"),
        ('"FR" in countries', 'countries has "FR"'),
        ("a not in [1, 2,]", "not a in [1, 2]"),
        ("sale", "sale == TRUE"),
        ("a<1 or b<2 and c<3", "a < 1 or (b < 2 and c < 3)"),
        ("not not `a` > -1e1", "a > -10"),
    ],
)
def test_spellings_of_one_condition(text, plain):
    assert parse(text) == parse(plain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price <", "expected a value or a name, but found the end, at position 8"),
        ("price < 20 cost > 1", "expected `and`, `or`, but found 'cost', at position 12"),
        ("(price < 20", "expected `)`, but found the end, at position 12"),
        ('brand == "Acme', "a quote is not closed, at position 10"),
        ("brand in [Acme]", "quoted texts, and end with `]`, at position 10"),
        ("price < 20 and colour == 1", "no item has `colour`, at position 16"),
        ("brand == Acme", "no item has `Acme`, at position 10"),
        ("price < seed.price", "only similar items have a seed, as in `seed.price`, at position 9"),
        ("1 == 1", "the name of one of the item's fields, at position 1"),
        ("price < 1; drop table items", "cannot read ';', at position 10"),
        ("__import__('os')", "at position 11"),
        ("(" * 21 + "sale" + ")" * 21, "nested more than 20 deep, at position 21"),
        (" or ".join(["sale"] * 101), "more than 100 comparisons"),
        ("x" * (limits.WHERE_LENGTH + 1), "at most 20000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_condition_is_refused_with_its_cause(store, text, message):
    with pytest.raises(vicino.VicinoError) as refusal:
        store.recommend("u1", where=text)
    assert refusal.value.field.startswith("where")
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "part", ["not ", "[1,", '"\\', "`", "[", "1", "'", "[" + "'a'," * 50], ids=lambda part: part[:4]
)
def test_the_longest_texts_are_refused_without_recursion(part):
    text = (part * limits.WHERE_LENGTH)[: limits.WHERE_LENGTH - 4]
    with pytest.raises(ValueError, match="at position"):
        parse(text + " <")


def test_a_number_in_text_compares_as_a_number(own_store):
    weights = {"a": "9.50", "b": "100", "c": "#DIV/0!", "d": 12, "e": "007"}
    own_store.put_items([{"item_id": name, "fields": {"weight": value}} for name, value in weights.items()])
    for text, expected in [("weight < 20", "ad"), ('weight == "100"', "b"), ("weight != 9.5", "bcde")]:
        assert sorted(ids(own_store.recommend(where=text))) == list(expected)
    assert ids(own_store.similar_items("a", where="weight < seed.weight")) == []


def test_names_that_no_item_has_take_no_room(own_store):
    with pytest.raises(vicino.VicinoError, match="no item has `a0`"):
        own_store.recommend(where=" or ".join(["sale", *(f"a{number} > 1" for number in range(50))]))
    assert own_store._local.scorer.item_index.columns.indexed == ["sale"]


def test_names_reach_titles_ids_and_inner_objects(own_store):
    own_store.put_items(
        {
            "item_id": "7",
            "title": "The Red Fox",
            "fields": {"size": {"eu": 42}, "list price": 9, "ships": "FR| DE|38"},
        }
    )
    for text in (
        'title has "red FOX"',
        'title == "The Red Fox"',
        "item_id in [7]",
        "size.eu > 41",
        "ships has 'DE' and ships has 38",
        "`list price` < 10",
    ):
        assert ids(own_store.recommend(where=text)) == ["7"], text
