import numpy as np
import pytest

from tests.engine.knn.reference import to_ratings
from vicino_batch.training import predictor_choice as choice
from vicino_batch.training.predictor_choice import cheapest_within_noise, choose_predictor
from vicino_core.settings.knn import KnnSettings


def planted(taste):
    random = np.random.default_rng(0)
    users, items = random.normal(size=(2, 120, 2))
    biases = random.normal(0, 0.2, (120, 1)) + random.normal(0, 0.25, 120)
    dense = 3 + biases + taste * users @ items.T + random.normal(0, 0.8, (120, 120))
    return to_ratings(np.where(random.random(dense.shape) < 0.4, dense, np.nan))


@pytest.mark.parametrize(("taste", "expected"), [(0, "baseline"), (1, "svd")])
def test_pays_only_for_structure_that_is_there(taste, expected):
    notes = choose_predictor(planted(taste), KnnSettings())
    assert notes["name"] == expected
    assert list(notes["trials"]) == list(choice.BUDGET)
    assert notes["trials"][expected]["rmse"] == pytest.approx(0.85, abs=0.07)


def test_what_is_over_budget_is_not_tried(monkeypatch):
    monkeypatch.setitem(choice.BUDGET, "svd", 1_000)
    notes = choose_predictor(planted(1), KnnSettings())
    assert notes["name"] == "asymmetric"
    assert "svd" not in notes["trials"]


@pytest.mark.parametrize("dense", [[[1, 2, 5]], np.full((20, 20), 4)])
def test_too_few_or_constant_ratings_get_the_baseline(dense):
    assert choose_predictor(to_ratings(dense), KnnSettings())["name"] == "baseline"


def test_a_lead_that_rests_on_one_user_is_noise():
    dear = np.ones(100)
    errors = {"cheap": dear + np.repeat([1, -0.02], [10, 90]), "dear": dear}
    assert cheapest_within_noise(errors, users=np.arange(100))["name"] == "dear"
    assert cheapest_within_noise(errors, users=np.arange(100) // 10)["name"] == "cheap"
