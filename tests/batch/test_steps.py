import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support import data
from tests.support.data import event
from vicino_batch import steps
from vicino_core.errors import VicinoError
from vicino_core.models.loading import read_manifest
from vicino_core.models.versions import Versions
from vicino_core.redis_store.stream_entries import encode_events


def table_of(home, version=None):
    versions = Versions(home)
    return pd.read_parquet(
        versions.folder(version or versions.live().version) / "tables" / "item_knn.parquet"
    )


def test_the_published_table_is_shrunk_cosine_whatever_the_shards(built_home, settings):
    matrix = pd.DataFrame(data.ratings()).pivot(index="user_id", columns="item_id", values="rating").fillna(0)
    unit, shared = matrix / np.linalg.norm(matrix, axis=0), (matrix > 0).T.astype(int) @ (matrix > 0)
    expected = (unit.T @ unit * shared / (shared + settings.knn.shrinkage)).stack()
    whole = table_of(built_home)
    assert whole["weight"].to_numpy() == pytest.approx(
        expected[pd.MultiIndex.from_frame(whole.iloc[:, :2])], abs=1e-6
    )
    assert len(whole) == (expected > 0).sum() - len(shared)
    steps.build(built_home, settings.model_copy(update={"shards": 3}))
    pd.testing.assert_frame_equal(table_of(built_home), whole)


def test_a_build_has_acknowledged_events_that_are_not_archived_yet(built_home, settings, client, keys):
    for partition, entry in encode_events([event("new", "unheard of", 5)], keys):
        client.xadd(keys.events(partition), entry)
    version = steps.build(built_home, settings).version
    assert read_manifest(Versions(built_home).folder(version)).events == 1441


def test_a_slow_build_never_replaces_a_newer_one_and_steps_can_run_again(built_home, settings):
    slow = steps.take_snapshot(built_home, settings)
    quick = steps.build(built_home, settings).version
    training = steps.open_training(built_home, slow)
    for _ in range(2):
        for shard in steps.plan_shards(built_home, slow):
            steps.build_shard(built_home, slow, *shard, training)
        steps.assemble(built_home, slow, training)
        steps.evaluate(built_home, slow, training)
    assert [steps.publish(built_home, slow).live for _ in range(2)] == [False, False]
    assert Versions(built_home).live().version == quick


def test_a_rollback_holds_until_released(built_home, settings):
    versions = Versions(built_home)
    first, _ = versions.live().version, steps.build(built_home, settings)
    assert versions.roll_back() == versions.release() == first
    with pytest.raises(VicinoError, match="no version before"):
        versions.roll_back()
    versions.roll_back(first)
    later = [steps.build(built_home, settings.model_copy(update={"keep_models": 2})) for _ in range(3)]
    assert [outcome.live for outcome in later] == [False] * 3
    assert versions.all() == [first, later[1].version, later[2].version]
    assert versions.release() == later[2].version
    assert list(built_home.builds.iterdir()) == []


def test_an_empty_home_builds_an_empty_model(home, settings):
    assert steps.build(home, settings.model_copy(update={"method": "auto"})).live
    recommender = vicino.Recommender.load(home.path)
    assert recommender.recommend("ada") == []
    recommender.observe({"user_id": "bob", "item_id": "x"})
    assert [result.item_id for result in recommender.recommend("ada")] == ["x"]


def test_the_gate_rejects_a_bad_table_and_takes_a_good_one(built_home, settings, tmp_path):
    versions, good = Versions(built_home), table_of(built_home)
    live = versions.live().version
    names = good["item_id"].unique()
    renamed = dict(zip(names, np.random.default_rng(0).permutation(names), strict=True))
    good.assign(neighbor_id=good["neighbor_id"].map(renamed)).to_csv(tmp_path / "bad.csv", index=False)
    outcome = steps.build(built_home, settings, given_table=tmp_path / "bad.csv")
    assert (outcome.verdict.passed, versions.all()) == (False, [live])
    assert "a loss of more than 10%" in versions.last_rejected()["reason"]

    good.assign(weight=good["weight"] * 2).to_parquet(tmp_path / "good.parquet")
    assert steps.build(built_home, settings, given_table=tmp_path / "good.parquet").live
    nearest = vicino.Recommender.load(built_home.path).similar_items("horror-0", n=1)[0]
    assert nearest.score == pytest.approx(2 * good[good["item_id"] == "horror-0"]["weight"].max())
