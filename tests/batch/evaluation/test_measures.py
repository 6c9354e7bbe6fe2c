import numpy as np
import pytest
from sklearn.metrics import ndcg_score, precision_score, recall_score
from sklearn.metrics.pairwise import cosine_distances

from tests.support import data
from vicino_batch.evaluation.measures import BeyondAccuracy, accuracy, estimate
from vicino_batch.evaluation.querying import AskedQueries
from vicino_batch.importing import ImportOptions, read_tables
from vicino_batch.training.run import Training
from vicino_core.events.records import item_keys
from vicino_core.events.snapshot import Snapshot
from vicino_core.settings import Settings


@pytest.mark.parametrize("n", [1, 5, 10])
def test_ranking_metrics_equal_scikit_learns(n):
    random = np.random.default_rng(n)
    scores, relevant = random.random((200, 40)), random.random((200, 40)) < random.random((200, 1)) / 2
    relevant[:, 0] = True
    keys, top = item_keys(map(str, range(40))), np.argsort(-scores)[:, :n]
    wanted_by, wanted = np.nonzero(relevant)
    queries = AskedQueries(np.arange(200), np.zeros(200, bool), wanted_by, keys[wanted], {"model": keys[top]})
    ours = accuracy(queries, "model")
    chosen = np.zeros_like(relevant)
    np.put_along_axis(chosen, top, True, axis=1)
    assert ours["ndcg"].mean() == pytest.approx(ndcg_score(relevant, scores, k=n))
    assert ours["recall"].mean() == pytest.approx(recall_score(relevant, chosen, average="samples"))
    assert ours["precision"].mean() == pytest.approx(precision_score(relevant, chosen, average="samples"))


def test_serendipity_counts_the_hits_that_popular_would_not_have_had():
    a, b, c, d = item_keys("abcd")
    lists = {"model": np.array([[a, b]]), "popular": np.array([[a, d]])}
    queries = AskedQueries(np.zeros(1), np.zeros(1, bool), np.zeros(3, int), np.array([a, b, c]), lists)
    assert accuracy(queries, "model")["serendipity"] == pytest.approx([1 / 3])


def test_breadth_follows_its_definitions():
    training = Training(
        Snapshot.of(read_tables(data.ratings(), None, ImportOptions(), Settings())[0]), Settings()
    )
    had = training.owner_items().toarray() > 0
    lists = np.array([[0, 1, 50], [0, 60, 70]])
    found = BeyondAccuracy(training).measure(training.keys[lists])
    distances = [cosine_distances(had.T[row].astype(float))[np.triu_indices(3, 1)] for row in lists]
    assert found["coverage"] == 5 / training.item_count
    assert found["long_tail"] == 0.5
    assert found["novelty"] == pytest.approx(-np.log2(had.mean(0)[lists]).mean())
    assert found["diversity"] == pytest.approx(np.mean(distances))


def test_intervals_hold_the_truth_95_times_in_100_although_users_repeat():
    random, users = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    bounds = [estimate(random.normal(size=60)[users] + random.normal(size=1200), users) for _ in range(600)]
    assert np.mean([bound.low < 0 < bound.high for bound in bounds]) == pytest.approx(0.95, abs=0.025)
