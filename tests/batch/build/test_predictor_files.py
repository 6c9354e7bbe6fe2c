"""A built predictor: its files, and its answers through each door."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support.tiers import running_api, running_worker
from vicino_batch import steps
from vicino_core.models.loading import read_manifest
from vicino_core.models.versions import Versions
from vicino_engine.predictors.registry import PREDICTOR_NAMES

ITEMS = ["horror-0", "comedy-1", "western-2", "unheard-of"]


def live_folder(home):
    versions = Versions(home)
    return versions.folder(versions.live().version)


def rebuilt(home, settings, predictor):
    steps.build(home, settings.model_copy(update={"predictor": predictor}), gate=False)
    return live_folder(home)


@pytest.mark.parametrize("name", PREDICTOR_NAMES)
def test_http_equals_the_library_for_old_and_new_users(name, built_home, settings, ratings_file):
    folder = rebuilt(built_home, settings, name)
    assert pd.read_parquet(folder / "predictor/items.parquet")["item_id"].isna().tolist()[-2:] == [
        False,
        True,
    ]
    library = vicino.Recommender.fit(ratings_file, predictor=name)
    fresh = [{"user_id": user, "item_id": "comedy-0", "rating": 5} for user in ("u0", "newcomer")]
    library.observe(fresh)
    with running_worker(built_home, settings), running_api(built_home, settings) as http:
        assert http.post("/v1/events?wait=true", json=fresh).status_code == 200
        for user in "u0", "newcomer":
            served = http.get("/v1/predictions", params={"user_id": user, "item_id": ITEMS}).json()
            assert served["predictions"] == [vars(found) for found in library.predictions(user, ITEMS)]


def test_the_parquet_files_are_enough_to_predict(built_home, settings):
    """The formula of docs/predictors.md, in pandas."""
    folder = rebuilt(built_home, settings, "svd") / "predictor"
    items = pd.read_parquet(folder / "items.parquet").set_index("item_id")
    constants = pd.read_parquet(folder / "parameters.parquet").set_index("name")["values"]
    mean, spread, *_ = constants["units"]
    profile = {"horror-0": 5, "horror-3": 4, "comedy-0": 1}
    rated, asked = items.loc[list(profile)], np.stack(items.loc[ITEMS[:3], "item_vector"])
    vectors, weights = np.stack(rated["item_vector"]), rated["item_weight"].to_numpy()
    weighted, rests = (
        vectors[:, :-1].T * weights,
        (np.array([*profile.values()]) - mean) / spread - vectors[:, -1],
    )
    ridge = np.diag(1 + weights @ rated["item_doubt"] * constants["doubt_shares"])
    user = np.linalg.solve(ridge + weighted @ vectors[:, :-1], weighted @ rests)

    library = vicino.Recommender.load(built_home.path)
    library.observe([{"user_id": "ada", "item_id": item, "rating": stars} for item, stars in profile.items()])
    expected = (mean + spread * (asked[:, :-1] @ user + asked[:, -1])).clip(1, 5)
    assert library.predict("ada", ITEMS[:3]) == pytest.approx(expected, abs=1e-3)


def test_lightgbm_opens_the_trees(built_home, settings):
    trees = lightgbm.Booster(model_file=rebuilt(built_home, settings, "blend") / "predictor/trees.txt")
    assert trees.num_trees() >= 1


def test_the_manifest_has_what_auto_measured(built_home):
    notes = read_manifest(live_folder(built_home)).notes["predictor"]
    assert notes["name"] in ("svd", "asymmetric")
    assert notes["trials"][notes["name"]]["rmse"] < 0.8 * notes["trials"]["baseline"]["rmse"]


def test_data_without_ratings_trains_none(home):
    clicks = pd.DataFrame({"user_id": ["a", "a", "b"], "item_id": ["x", "y", "x"]})
    vicino.Recommender.fit(clicks, method="item_knn").save(home.path)
    assert "predictor" not in read_manifest(live_folder(home)).notes
    assert not list(live_folder(home).rglob("predictor*"))
