import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support import data
from vicino_core.numeric.arrays import SIMD_WIDTH
from vicino_engine.methods.learned.feature_registry import (
    BIAS,
    FEATURES,
    PADDING,
    TABLE_NAMES,
    TRAITS,
    padded,
)
from vicino_engine.methods.learned.stored_arrays import StoredRanker


@pytest.fixture(scope="module")
def model():
    return vicino.Recommender.fit(pd.DataFrame(data.ratings()))._local.scorer.model


def stored_with(model, names):
    """The model as a release that had only these features, in this order, would have stored it."""
    part, columns = dict(model.parts["auto"]), [FEATURES.index(name) for name in names]
    part["network"] = part["network_with_seen"] = np.arange(1, len(FEATURES) + 1, dtype=np.float32)[
        None, columns
    ]
    part["traits"] = part["traits"][:, [TRAITS.index(name[5:]) for name in names if name.startswith("item.")]]
    tables = [name for name in TABLE_NAMES if f"{name}.last" in names]
    part["scales"] = part["scales"][[*map(TABLE_NAMES.index, tables)]]
    parts = {"auto": part} | {f"table-{name}": model.parts[f"table-{name}"] for name in tables}
    return replace(model, manifest=model.manifest.model_copy(update={"features": names}), parts=parts)


@pytest.mark.parametrize("count", range(60, 82))
def test_any_number_of_features_is_padded_to_whole_vectors(count):
    names = [f"a.{number}" for number in range(count)]
    found = padded(names)
    assert (len(found) % SIMD_WIDTH, found[:count], found[-1]) == (0, tuple(names), BIAS)
    assert set(found[count:-1]) <= {PADDING}
    assert len(found) - count <= SIMD_WIDTH


def test_the_manifest_names_the_features(built_home):
    [path] = built_home.models.glob("*/manifest.json")
    assert json.loads(path.read_text())["features"] == list(FEATURES)


def test_what_an_earlier_model_lacks_is_zero_and_the_rest_keeps_its_place(model):
    added = ("ridge.", "item.repeats", "again.place")
    arrays, tables = StoredRanker.of(stored_with(model, [n for n in FEATURES if not n.startswith(added)]))
    expected = [0 if name.startswith(added) else FEATURES.index(name) + 1 for name in FEATURES]
    assert arrays["network"].tolist() == [expected]
    is_stored = np.array(TRAITS) != "repeats"
    np.testing.assert_array_equal(arrays["traits"], model.parts["auto"]["traits"] * is_stored)
    is_stored = np.array(TABLE_NAMES) != "ridge"
    np.testing.assert_array_equal(arrays["scales"], model.parts["auto"]["scales"] * is_stored)
    assert [len(table.values) > 0 for table in tables] == is_stored.tolist()


def test_a_feature_of_a_later_release_is_refused(model):
    later = replace(
        model, manifest=model.manifest.model_copy(update={"features": ["weather.rain", *FEATURES]})
    )
    with pytest.raises(vicino.VicinoError, match=r"weather\.rain.*Upgrade"):
        StoredRanker.of(later)
