import numpy as np
import pytest

from tests.engine.knn.reference import PLAIN, SERIES, TEXTBOOK, random_ratings, similarities, to_ratings
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.similarities import SIMILARITIES
from vicino_engine.knn.user_neighbors import UserNeighbors


def nearest(model, profile, own_index, n=100):
    rated = np.flatnonzero(~np.isnan(profile))
    return model.nearest(rated, profile[rated], own_index, n)


@pytest.mark.parametrize(
    ("dense", "user", "options", "expected"),
    [
        (SERIES, 0, {"similarity": "cosine"}, {2: 0.6325, 3: 0.6312, 1: 0.3538}),
        (SERIES, 0, {"similarity": "pearson"}, {3: 0.6139, 2: -0.7809, 1: -0.9908}),
        (TEXTBOOK, 2, {"similarity": "pearson"}, {1: 0.9385, 0: 0.8944, 4: -0.8165, 3: -1}),
        (TEXTBOOK, 2, {"similarity": "cosine_corated"}, {1: 0.9814, 0: 0.9562, 3: 0.7894, 4: 0.6447}),
        (TEXTBOOK, 0, {"similarity": "pearson", "iuf": True}, {2: 0.8944, 1: 0.7151, 3: -0.9297, 4: -1}),
    ],
)
def test_worked_examples(dense, user, options, expected):
    model = UserNeighbors.fit(to_ratings(dense), KnnSettings(min_similarity=-1, **PLAIN, **options))
    users, scores = nearest(model, dense[user], user)
    assert users.tolist() == list(expected)
    assert scores == pytest.approx(list(expected.values()), abs=5e-5)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("iuf", [False, True])
@pytest.mark.parametrize("stepped", [False, True])
def test_equals_the_formula(similarity, iuf, stepped):
    dense = random_ratings(1, users=25, stepped=stepped)
    options = {"similarity": similarity, "iuf": iuf, "min_support": 1, "shrinkage": 2, "min_similarity": -1}
    model = UserNeighbors.fit(to_ratings(dense), KnnSettings(**options))
    for user, expected in enumerate(similarities(dense, 0, **options)):
        users, scores = nearest(model, dense[user], user)
        assert np.bincount(users, scores, len(dense)) == pytest.approx(expected, abs=1e-9)
        assert nearest(model, dense[user], user, 3)[0].tolist() == users[:3].tolist()


def test_a_new_user_has_neighbours_and_unmet_items_are_skipped():
    model = UserNeighbors.fit(to_ratings(SERIES), KnnSettings(**PLAIN))
    users, scores = model.nearest(np.array([3, -1, 0, 1, 77]), np.array([2, 5, 5, 4, 1]), -1, 2)
    assert users.tolist() == [0, 2]
    assert scores == pytest.approx([1, 0.6325], abs=5e-5)


def test_an_empty_profile_has_no_neighbours():
    users, scores = UserNeighbors.fit(to_ratings(SERIES), KnnSettings()).nearest([], [], -1, 5)
    assert len(users) == len(scores) == 0


def test_equal_users_come_in_the_order_of_their_indices():
    model = UserNeighbors.fit(to_ratings(np.ones((50, 3))), KnnSettings())
    assert nearest(model, np.ones(3), 1, 3)[0].tolist() == [0, 2, 3]


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_one_rating_in_common_is_weak_evidence_by_default(similarity):
    dense = np.array([[5, np.nan], [5, np.nan], [1, 3]])
    model = UserNeighbors.fit(to_ratings(dense), KnnSettings(similarity=similarity))
    assert nearest(model, dense[0], 0)[1].max(initial=0) < 0.2
