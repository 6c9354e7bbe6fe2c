import pytest

from tests.support import data
from vicino import Recommender
from vicino_core.limits import LIST_LENGTH

METHODS = ["auto", "item_knn", "user_knn", "walk", "ridge", "trending", "popular"]
CANDIDATES = ["comedy-0", "unmet and hated", "stranger", "horror-0", "western-9", "horror-1", "horror-2"]
HISTORY = [
    *({"item_id": name, "rating": 5} for name in ("horror-0", "horror-1")),
    *({"item_id": name, "rating": 1} for name in ("comedy-0", "unmet and hated")),
]


@pytest.fixture(scope="module")
def films():
    items = [{**film, "available": film["item_id"] != "cartoon-0"} for film in data.films()]
    return Recommender.fit(data.ratings(), items=items)


def ids(results):
    return [result.item_id for result in results]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", [{}, {"diversity": 0.5, "explain": True, "predict": True}])
def test_all_candidates_come_back_with_the_disliked_last(films, method, options):
    found = films.recommend(history=HISTORY, candidates=CANDIDATES * 2, method=method, **options)
    assert sorted(ids(found)) == sorted(CANDIDATES)
    assert ids(found)[-3:] == ["stranger", "comedy-0", "unmet and hated"]
    assert found[-2].title == "Comedy 0"
    assert [r.score for r in found] == sorted((r.score for r in found), reverse=True)


def test_what_the_caller_gives_still_counts(films):
    def asked(**request):
        return ids(films.recommend(history=HISTORY, **{"candidates": CANDIDATES} | request))

    whole = asked()
    assert asked(exclude_seen=True) == ["horror-2", "western-9", "stranger"]
    assert asked(exclude_seen=False) == whole[:-2]
    assert [name for offset in range(0, 8, 2) for name in asked(n=2, offset=offset)] == whole
    assert asked(offset=3) == whole[3:]
    assert asked(tag="comedy") == ["comedy-0"]
    assert asked(exclude=["comedy-0", "stranger"], not_tag="horror") == ["western-9", "unmet and hated"]
    assert asked(candidates=["cartoon-0"]) == asked(candidates=[]) == []
    assert len(asked(candidates=None)) == 10


def test_more_candidates_than_the_longest_list():
    names = [str(number) for number in range(LIST_LENGTH + 500)]
    recommender = Recommender.fit(data.ratings(), items=[{"item_id": name} for name in names[100:]])
    assert sorted(ids(recommender.recommend("u0", candidates=names))) == sorted(names)
    assert len(recommender.recommend("u0", candidates=names, n=10)) == 10
