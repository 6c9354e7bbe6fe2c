import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse

import vicino
from tests.support import data
from vicino.library.arguments import split_options
from vicino_batch.importing import read_tables
from vicino_batch.tables import ridge, walk
from vicino_batch.tables.registry import INTERACTION_TABLES, best_first
from vicino_batch.training.run import Training
from vicino_core.events.snapshot import Snapshot


def training_of(rows):
    settings, reading = split_options({})
    return Training(Snapshot.of(read_tables(pd.DataFrame(rows), None, reading, settings)[0]), settings)


def next_weights(rows):
    training = training_of(rows)
    table, ids = (
        INTERACTION_TABLES["next"](training.interactions, 10, None).todok(),
        training.snapshot.item_ids.to_pylist(),
    )
    return {ids[source] + ids[target]: weight for (source, target), weight in table.items()}


@pytest.fixture(scope="module")
def interactions():
    return training_of(data.ratings()).interactions


def test_walk_matches_its_formula(interactions):
    interest = interactions.interest.toarray()
    expected = interest.T * (interactions.lengths + 1.0) ** walk._OWNER_POWER @ interest
    expected *= np.outer(
        (interactions.audiences + 1.0) ** walk._SOURCE_POWER,
        (interactions.audiences + 2.0) ** walk._TARGET_POWER,
    )
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(walk.walk_table(interactions, 100, None).toarray(), expected, rtol=1e-4)


def test_ridge_solves_a_non_negative_regression(interactions, monkeypatch):
    monkeypatch.setattr(ridge, "_SWEEPS", 50)
    weights = (interactions.lengths + 1.0) ** ridge._OWNER_POWER
    columns = (
        interactions.interest.toarray()
        * np.sqrt(weights / np.average(weights, weights=interactions.lengths))[:, None]
    )
    squares = (columns**2).sum(0)
    penalties = ridge._PENALTY * (squares + 4) ** ridge._PENALTY_POWER
    table = ridge.ridge_table(interactions, 100, None).toarray()
    for item in (0, 7, 60):
        others = np.vstack([columns, np.diag(np.sqrt(penalties))])
        others[:, item] = 0
        solved, _ = optimize.nnls(others, np.append(columns[:, item], np.zeros(len(squares))))
        np.testing.assert_allclose(table[:, item], solved, atol=0.001 * solved.max())


@pytest.mark.parametrize("name", INTERACTION_TABLES)
def test_shards_add_up_to_the_whole_table(interactions, name):
    whole = INTERACTION_TABLES[name](interactions, 20, None)
    shards = [
        INTERACTION_TABLES[name](interactions, 20, np.arange(first, interactions.item_count, 3))
        for first in range(3)
    ]
    assert whole.nnz > 500
    assert (sum(shards) != whole).nnz == 0
    indptr, _, values, _ = best_first(whole, 100)
    assert all((np.diff(row) <= 0).all() for row in np.split(values, indptr[1:-1]))


def test_a_served_row_keeps_only_its_strongest_weights():
    weights = np.random.default_rng(0).permutation(60).reshape(2, 30) + 1.0
    weights[1, 5:] = 0
    indptr, neighbors, values, _ = best_first(sparse.csr_matrix(weights), 1)
    assert indptr.tolist() == [0, 10, 15]
    assert (
        values[:10].tolist() == sorted(weights[0], reverse=True)[:10] == weights[0, neighbors[:10]].tolist()
    )


def test_next_is_directed():
    weights = next_weights(
        [{"user_id": "u", "item_id": item, "timestamp": data.START + at} for at, item in enumerate("abc")]
    )
    assert weights["ab"] > weights["ac"] > 0
    assert weights["ab"] > 2 * weights["ba"]


def test_next_never_takes_file_order_for_time_but_knows_sessions():
    assert next_weights([{"user_id": "u", "item_id": item} for item in "abc"]) == {}
    weights = next_weights(
        [{"user_id": "u", "item_id": item, "session_id": order} for item, order in ("a1", "b1", "c2")]
    )
    assert weights.keys() == {"ab", "ba"}
    assert weights["ab"] == weights["ba"]


@pytest.mark.parametrize("method", ["walk", "ridge"])
def test_the_tables_rank_by_themselves(method):
    listed = vicino.Recommender.fit(pd.DataFrame(data.ratings()), method=method).recommend("u0", n=5)
    assert data.genres_of(item.item_id for item in listed) == {"horror"}
    assert {item.source for item in listed} == {method}
