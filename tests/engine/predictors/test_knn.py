import numpy as np
import pytest

from tests.engine.knn.reference import (
    PLAIN,
    SERIES,
    TEXTBOOK,
    baselines,
    random_ratings,
    row_means,
    similarities,
    to_ratings,
)
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.similarities import SIMILARITIES
from vicino_engine.predictors import item_knn
from vicino_engine.predictors.contract import Pairs
from vicino_engine.predictors.registry import predictor_class


def predict(name, dense, users, items, **knn):
    ratings = to_ratings(dense)
    model = predictor_class(name).fit(ratings, KnnSettings(**knn))
    return model.predict(ratings, np.arange(len(dense)), Pairs(np.array(users), np.array(items)))


def test_alice_and_friends():
    predictions, _ = predict("user_knn", SERIES, [0], [2], similarity="cosine", normalize="mean", **PLAIN)
    assert predictions == pytest.approx([3.2658], abs=5e-5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"normalize": "none", **PLAIN}, [6.4880, 4]),
        ({"normalize": "mean", **PLAIN}, [3.3464, 0.8584]),
        ({"normalize": "zscore", **PLAIN}, [2.9998, 1.1396]),
        ({}, [3.3464, 0.8584]),
    ],
)
def test_the_textbook_example(options, expected):
    predictions, fell_back = predict(
        "user_knn", TEXTBOOK, [2, 2], [0, 5], similarity="pearson", k=2, **options
    )
    assert predictions == pytest.approx(expected, abs=5e-5)
    assert not fell_back.any()


@pytest.mark.parametrize(("name", "axis"), [("user_knn", 0), ("item_knn", 1)])
@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize(("iuf", "min_similarity"), [(False, 0.05), (True, -1)])
def test_equals_the_formula(name, axis, similarity, iuf, min_similarity):
    dense = random_ratings(2, users=20, items=16, density=0.6)
    options = {"min_support": 3, "shrinkage": 2, "min_similarity": min_similarity, "iuf": iuf}
    weights = similarities(dense, axis, similarity, **options)
    pairs = np.indices(dense.shape).reshape(2, -1)
    predictions, fell_back = predict(
        name, dense, *pairs, similarity=similarity, normalize="baseline", k=4, **options
    )
    centres = baselines(dense)
    residuals = (dense - centres).T if axis else dense - centres
    for pair, (user, item) in enumerate(pairs.T):
        query, feature = (item, user) if axis else (user, item)
        candidates = np.flatnonzero(~np.isnan(residuals[:, feature]) & (weights[query] != 0))
        best = candidates[np.argsort(-weights[query, candidates].round(12), kind="stable")[:4]]
        deviation = (
            weights[query, best] @ residuals[best, feature] / (np.abs(weights[query, best]).sum() or 1)
        )
        assert predictions[pair] == pytest.approx(centres[user, item] + deviation, abs=1e-8)
        assert fell_back[pair] == (len(best) == 0)


@pytest.mark.parametrize(("name", "axis"), [("user_knn", 0), ("item_knn", 1)])
def test_without_neighbours_the_centre_is_the_answer(name, axis):
    own_mean = row_means(TEXTBOOK.T)[0, 0] if axis else row_means(TEXTBOOK)[2, 0]
    centres = {"none": np.nanmean(TEXTBOOK), "mean": own_mean, "zscore": own_mean}
    for normalize, centre in (centres | {"baseline": baselines(TEXTBOOK)[2, 0]}).items():
        predictions, fell_back = predict(name, TEXTBOOK, [2], [0], normalize=normalize, min_support=99)
        assert predictions == pytest.approx([centre])
        assert fell_back.all()


def test_a_user_is_not_its_own_neighbour():
    dense = np.array([[5, 1, 5], [5, 1, 2]], float)
    model = predictor_class("user_knn").fit(to_ratings(dense), KnnSettings(normalize="none"))
    live = to_ratings([[5, 1, np.nan]])
    assert model.predict(live, np.array([0]), Pairs(np.array([0]), np.array([2])))[0] == pytest.approx([2])


@pytest.mark.parametrize("name", ["user_knn", "item_knn"])
@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_a_user_who_gives_everything_four(name, similarity):
    dense = np.vstack([TEXTBOOK, [4, 4, 4, 4, np.nan, np.nan]])
    predictions, _ = predict(name, dense, [5, 5, 2], [4, 5, 0], similarity=similarity, normalize="zscore")
    assert ((predictions > 0) & (predictions < 8)).all()


def test_stored_rows_equal_those_computed_on_demand(monkeypatch):
    dense = random_ratings(3, users=80, items=300, density=0.03)
    pairs = np.indices(dense.shape).reshape(2, -1)
    on_demand = predict("item_knn", dense, *pairs)
    monkeypatch.setattr(item_knn, "STORED_FROM_WORK", 0)
    stored = item_knn.ItemKnn.fit(to_ratings(dense), KnnSettings()).arrays()["stored_similarities"]
    assert 0 < stored.size <= 2 * np.count_nonzero(~np.isnan(dense))
    np.testing.assert_array_equal(predict("item_knn", dense, *pairs), on_demand)
