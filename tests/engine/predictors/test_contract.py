"""What every entry of `PREDICTOR_NAMES` must do."""

from typing import get_args

import numpy as np
import pytest

from tests.engine.knn.reference import to_ratings
from vicino_core.numeric.csr import Csr
from vicino_core.settings.declarations import PredictorName
from vicino_core.settings.knn import KnnSettings
from vicino_engine.predictors.contract import Pairs
from vicino_engine.predictors.registry import PREDICTOR_NAMES, predictor_class

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

USERS, ITEMS = 60, 30
EVERY_PAIR = tuple(np.indices((USERS, ITEMS)).reshape(2, -1))


def planted():
    """Two camps of opposite taste, and items of differing quality. The last user and item have no rating."""
    random = np.random.default_rng(0)
    agree = np.add.outer(np.arange(USERS), np.arange(ITEMS)) % 2 == 0
    truth = 2.5 + agree + random.uniform(-1, 1, ITEMS) + random.uniform(-0.5, 0.5, (USERS, 1))
    known = np.where(random.random(truth.shape) < 0.5, truth, np.nan)
    known[-1], known[:, -1] = np.nan, np.nan
    return truth, known


TRUTH, KNOWN = planted()
RATINGS = to_ratings(KNOWN)


@pytest.fixture(scope="module", params=PREDICTOR_NAMES)
def model(request):
    return predictor_class(request.param).fit(RATINGS, KnnSettings())


def predict_all(model, profiles=RATINGS):
    return model.predict(profiles, np.arange(USERS), Pairs(*EVERY_PAIR))


def predict_one(model, profile, user_index, items):
    return model.predict(
        to_ratings([profile]), np.array([user_index]), Pairs(np.zeros(len(items), int), items)
    )


def test_beats_the_mean_on_held_out_ratings(model):
    predictions, fell_back = predict_all(model)
    assert (predictions.dtype, fell_back.dtype) == (np.float64, bool)
    held_out = np.isnan(KNOWN)
    errors = predictions.reshape(TRUTH.shape) - TRUTH
    assert np.mean(errors[held_out] ** 2) < 0.7 * TRUTH[held_out].var()


def test_only_a_user_or_an_item_without_ratings_falls_back(model):
    predictions, fell_back = predict_all(model)
    assert np.isfinite(predictions).all()
    assert fell_back.tolist() == ((EVERY_PAIR[0] == USERS - 1) | (EVERY_PAIR[1] == ITEMS - 1)).tolist()


def test_an_unmet_item_falls_back(model):
    predictions, fell_back = predict_one(model, KNOWN[0], 0, np.array([-1, 0]))
    assert 1 < predictions[0] < 5
    assert fell_back.tolist() == [True, False]


def test_a_batch_equals_single_requests(model):
    batch = predict_all(model)[0].reshape(USERS, ITEMS)
    items = np.array([7, 3, 29, 7, 12])
    for user in (0, 17, USERS - 1):
        assert predict_one(model, KNOWN[user], user, items)[0] == pytest.approx(batch[user, items])


def test_the_order_within_a_profile_does_not_matter(model):
    order = np.concatenate(
        [np.arange(*RATINGS.matrix.indptr[user : user + 2])[::-1] for user in range(USERS)]
    )
    indptr, indices, values, item_count = RATINGS.matrix
    shuffled = RATINGS._replace(matrix=Csr.of(indptr, indices[order], values[order], item_count))
    assert predict_all(model, shuffled)[0] == pytest.approx(predict_all(model)[0])


@pytest.mark.parametrize("user_index", [0, -1])
def test_the_live_profile_counts(model, user_index):
    items = np.flatnonzero(np.isnan(KNOWN[0]))[:-1]
    before, fell_back = predict_one(model, KNOWN[0], user_index, items)
    after, _ = predict_one(model, KNOWN[0] - 1, user_index, items)
    assert not fell_back.any()
    assert after.mean() < before.mean() - 0.2


def test_an_unmet_item_in_a_profile_is_skipped(model):
    items = np.arange(5)
    with_unmet = np.append(KNOWN[0, :-1], 1.0)
    assert predict_one(model, with_unmet, 0, items)[0] == pytest.approx(
        predict_one(model, KNOWN[0], 0, items)[0]
    )


def test_read_only_maps_of_its_arrays_predict_the_same(model, tmp_path):
    for name, array in model.arrays().items():
        np.save(tmp_path / name, array, allow_pickle=False)
    maps = {path.stem: np.load(path, mmap_mode="r") for path in tmp_path.iterdir()}
    loaded = type(model).from_arrays(maps, RATINGS, KnnSettings())
    np.testing.assert_array_equal(predict_all(loaded), predict_all(model))


def test_no_pairs(model):
    predictions, fell_back = predict_one(model, KNOWN[0], 0, np.array([], int))
    assert len(predictions) == len(fell_back) == 0


@pytest.mark.parametrize("name", PREDICTOR_NAMES)
def test_everyone_gives_everything_four(name):
    ratings = to_ratings(KNOWN * 0 + 4)
    assert predict_all(predictor_class(name).fit(ratings, KnnSettings()), ratings)[0] == pytest.approx(
        4, abs=0.1
    )


@pytest.mark.parametrize("name", PREDICTOR_NAMES)
@pytest.mark.parametrize("shape", [(0, 0), (2, 3)])
def test_no_training_ratings(name, shape):
    model = predictor_class(name).fit(to_ratings(np.full(shape, np.nan)), KnnSettings())
    predictions, fell_back = predict_one(model, np.full(shape[1], 3.0), -1, np.array([-1]))
    assert np.isfinite(predictions).all()
    assert fell_back.all()


def test_the_setting_names_every_predictor():
    assert set(get_args(PredictorName)) == {"auto", *PREDICTOR_NAMES}


def test_a_second_fit_gives_the_same_bits(model):
    again = type(model).fit(RATINGS, KnnSettings()).arrays()
    assert again.keys() == model.arrays().keys()
    for name, array in model.arrays().items():
        np.testing.assert_array_equal(again[name], array)


def test_the_training_row_adds_nothing_to_the_live_profile(model):
    """With all its ratings deleted, a trained user is a stranger."""
    nothing, items = np.full(ITEMS, np.nan), np.arange(ITEMS)
    np.testing.assert_array_equal(
        predict_one(model, nothing, 0, items), predict_one(model, nothing, -1, items)
    )


def test_a_wild_live_rating_gives_no_nan(model):
    profile = np.concatenate([[1e9, -1e9], KNOWN[0, 2:]])
    assert np.isfinite(predict_one(model, profile, 0, np.arange(ITEMS))[0]).all()


SCALES = {
    "tiny": lambda ratings: ratings * 1e-6,
    "huge and negative": lambda ratings: (ratings - 10) * 1e8,
    "two-valued": lambda ratings: np.sign(ratings - 3),
    "0 to 10": lambda ratings: np.round(2 * ratings),
}


@pytest.mark.parametrize("name", PREDICTOR_NAMES)
@pytest.mark.parametrize("scale", SCALES)
def test_any_scale(name, scale):
    truth, ratings = SCALES[scale](TRUTH), to_ratings(SCALES[scale](KNOWN))
    errors = (
        predict_all(predictor_class(name).fit(ratings, KnnSettings()), ratings)[0].reshape(truth.shape)
        - truth
    )
    assert np.mean(errors[np.isnan(KNOWN)] ** 2) < 0.8 * truth.var()


@pytest.mark.parametrize("name", PREDICTOR_NAMES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (3, 1), (3, 3)])
def test_a_handful_of_ratings_some_of_them_dated(name, shape):
    random = np.random.default_rng(sum(shape))
    dense = random.integers(1, 6, shape).astype(float)
    times = random.choice([0, -(10**15), 10**15], dense.size)
    ratings = to_ratings(dense)._replace(timestamps=times)
    pairs = np.indices(shape).reshape(2, -1)
    model = predictor_class(name).fit(ratings, KnnSettings())
    for asked_at in None, times[::-1]:
        predictions, _ = model.predict(ratings, np.arange(shape[0]), Pairs(*pairs, asked_at))
        assert ((predictions > -2) & (predictions < 8)).all()
