"""Low ratings repel."""

import numpy as np
import pytest

from tests.support.data import ids, rated

STAR_WARS, ITS_SEQUEL = "260", "1196"


@pytest.mark.parametrize("verdict", [{"rating": 2}, {"rating": 0.5}, {"type": "dislike"}])
def test_turning_a_film_down_lowers_its_sequel(films, verdict):
    def place(history):
        return ids(films.recommend(history=history, n=1_000)).index(ITS_SEQUEL)

    for liked in [], rated(["1", "2571", "318"]):
        assert place([*liked, {"item_id": STAR_WARS, **verdict}]) > place(liked)


def test_the_closest_neighbour_of_a_low_rating_seldom_rises(films, rows):
    known, random = rows["movieId"].value_counts().index[:400].astype(str), np.random.default_rng(0)
    rises = 0
    for _ in range(100):
        *liked, low = random.choice(known, 6, replace=False)
        [neighbour] = ids(films.similar_items(low, n=1, by="audience"))
        before, after = (
            [*ids(films.recommend(history=rated(liked) + added, n=300)), neighbour].index(neighbour)
            for added in ([], rated([low], 2))
        )
        rises += after < before
    assert rises < 5
