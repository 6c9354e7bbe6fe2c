import numpy as np
import pytest

import vicino
from tests.support import data


def by_method(table, task="ranking"):
    return {row["method"]: row for row in table.to_pylist() if row["task"] == task}


class SameGenre:
    """Notes what it is told, so that a test can look for leaks."""

    def fit(self, events):
        self.trained_on, self.histories = events, []
        self.counts = {row["values"]: row["counts"] for row in events["item_id"].value_counts().to_pylist()}

    def score(self, user_id, history, item_ids):
        self.histories.append((user_id, history))
        genre = data.GENRES[int(user_id[1:]) % 4]
        return [name.startswith(genre) * self.counts[name] for name in item_ids]


@pytest.mark.parametrize("split", ["replay", "holdout", "kfold"])
def test_personal_methods_beat_the_baselines_that_always_appear(split):
    results = by_method(vicino.evaluate(data.ratings(), ["item_knn", SameGenre()], split=split))
    assert list(results) == ["item_knn", "SameGenre", "trending", "popular"]
    for name in ("item_knn", "SameGenre"):
        assert results["popular"]["ndcg_high"] < results[name]["ndcg_low"] < results[name]["ndcg"]
    assert results["popular"]["serendipity"] == 0
    assert results["popular"]["coverage"] < results["item_knn"]["coverage"]


def test_a_replay_equals_asking_and_observing_by_hand():
    rows = sorted(data.ratings(), key=lambda row: row["timestamp"])
    rows = [{**row, "timestamp": row["timestamp"] // 5_000 * 5_000} for row in rows]
    cut = rows[int(0.9 * len(rows))]["timestamp"]
    train = [row for row in rows if row["timestamp"] < cut]
    liked = np.ceil(np.mean([row["rating"] for row in train]) - 0.2)
    recommender = vicino.Recommender.fit(train, method="item_knn")
    gains = {"item_knn": [], "trending": []}
    for moment in sorted({row["timestamp"] for row in rows[len(train) :]}):
        now = [row for row in rows if row["timestamp"] == moment]
        for row in (row for row in now if row["rating"] >= liked):
            for method, own in gains.items():
                top = [result.item_id for result in recommender.recommend(row["user_id"], method=method)]
                own.append(1 / np.log2(top.index(row["item_id"]) + 2) if row["item_id"] in top else 0)
        recommender.observe(now)
    results = by_method(vicino.evaluate(rows, ["item_knn"]))
    for method, own in gains.items():
        assert (results[method]["split"], results[method]["questions"]) == ("replay", len(own))
        assert results[method]["ndcg"] == pytest.approx(np.mean(own))


def test_a_test_file_gives_the_errors_of_predict_pairs_and_never_trains():
    rows = data.ratings()
    train, test, model = [row for n, row in enumerate(rows) if n % 5], rows[::5], SameGenre()
    table = vicino.evaluate(rows, [model], predictors=["item_knn"], test=test)
    recommender = vicino.Recommender.fit(train, predictor="item_knn")
    errors = recommender.predict_pairs([r["user_id"] for r in test], [r["item_id"] for r in test])
    errors -= [row["rating"] for row in test]
    found = by_method(table, "rating")["item_knn"]
    assert (found["questions"], len(model.trained_on)) == (len(test), len(train))
    assert [found["rmse"], found["mae"]] == pytest.approx(
        [np.sqrt(np.mean(errors**2)), np.abs(errors).mean()]
    )
    held = {(row["user_id"], row["item_id"]) for row in test}
    assert not any((user_id, name) in held for user_id, history in model.histories for name in history)


def test_undated_clicks_get_a_holdout_and_a_shop_also_gets_its_repeats():
    clicks = [{"user_id": row["user_id"], "item_id": row["item_id"]} for row in data.ratings()]
    assert set(vicino.evaluate(clicks, "item_knn")["split"].to_pylist()) == {"holdout"}
    orders = [{**click, "timestamp": data.START + n * 7919 % 10**5} for n, click in enumerate(clicks * 2)]
    assert set(vicino.evaluate(orders, "item_knn")["split"].to_pylist()) == {"replay", "replay with repeats"}


def test_what_cannot_be_evaluated_is_said():
    one = [{"user_id": "a", "item_id": "x"}]
    with pytest.raises(vicino.VicinoError, match="too few events"):
        vicino.evaluate(one)
    with pytest.raises(vicino.VicinoError, match="needs events with different timestamps"):
        vicino.evaluate(one, split="replay")
    with pytest.raises(vicino.VicinoError, match="method"):
        vicino.evaluate(data.ratings(), ["magic"])
