import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vicino
from tests.support import data
from vicino import Recommender, VicinoError

PERSONAL_METHODS = ["auto", "item_knn", "user_knn", "walk", "ridge"]


@pytest.fixture(scope="module")
def films():
    """Shared, so tests that observe events use users of their own."""
    return Recommender.fit(data.ratings(), items=data.films())


def ids(results):
    return [result.item_id for result in results]


def test_every_kind_of_table_gives_the_same_answers(ratings_file):
    rows = data.ratings()
    sources = [
        ratings_file,
        str(ratings_file),
        pd.DataFrame(rows),
        pl.DataFrame(rows),
        pa.Table.from_pylist(rows),
    ]
    answers = [Recommender.fit(source, method="item_knn").recommend("u1") for source in sources]
    assert all(answer == answers[0] for answer in answers)
    assert data.genres_of(ids(answers[0])[:5]) == {"comedy"}


@pytest.mark.parametrize("method", PERSONAL_METHODS)
def test_a_user_the_model_never_saw_counts_at_once(films, method):
    rated = ["western-0", "western-1", "western-2", "not in the model"]
    films.observe([{"user_id": method, "item_id": name, "rating": 5} for name in rated])
    found = films.recommend(method, n=5, method=method)
    assert data.genres_of(ids(found)) == {"western"}
    assert {result.source for result in found} == {method}
    assert not set(ids(found)) & set(rated)


def test_a_new_rating_changes_neighbours_and_predictions(films):
    films.observe(pd.DataFrame({"user_id": "fickle", "item_id": ["horror-0", "horror-1"], "rating": 5}))
    before = films.predict("fickle", ["horror-2"])[0]
    assert {int(user.user_id[1:]) % 4 for user in films.similar_users("fickle", n=3)} == {0}
    films.observe(pd.DataFrame({"user_id": "fickle", "item_id": ["horror-0", "horror-1"], "rating": 1}))
    films.observe([{"user_id": "fickle", "item_id": f"comedy-{number}", "rating": 5} for number in range(4)])
    assert {int(user.user_id[1:]) % 4 for user in films.similar_users("fickle", n=3)} == {1}
    assert films.predict("fickle", "horror-2")[0] < before


@pytest.mark.parametrize("method", [*PERSONAL_METHODS, "trending", "popular"])
def test_who_has_seen_all_but_three_gets_those_three(films, method):
    names = [film["item_id"] for film in data.films()]
    left, names = set(names[::40]), [*names, "not in the model"]
    found = films.recommend(history=[name for name in names if name not in left], method=method)
    assert sorted(ids(found)) == sorted(left)


@pytest.mark.parametrize("method", ["item_knn", "walk", "ridge"])
def test_a_low_rating_does_not_lift_the_neighbours(films, method):
    def places(rating):
        history = [{"item_id": "comedy-0", "rating": 5}, {"item_id": "horror-0", "rating": rating}]
        order = ids(films.recommend(history=history, n=100, method=method))
        return np.array([order.index(name) for name in ids(films.similar_items("horror-0", n=5))])

    assert (places(1) >= places(5)).all()


@pytest.mark.parametrize("method", [*PERSONAL_METHODS, "trending", "popular"])
def test_bulk_equals_single(method):
    recommender = Recommender.fit(data.ratings(users=300), items=data.films(), method=method)
    recommender.observe({"user_id": "late", "item_id": "horror-0", "rating": 5})
    table = recommender.recommend_many(n=4, offset=1, not_tag="cartoon").to_pandas()
    assert table["user_id"].nunique() == 301
    for user_id in ("u0", "u299", "late"):
        rows = table[table["user_id"] == user_id]
        single = recommender.recommend(user_id, n=4, offset=1, not_tag="cartoon")
        assert rows["rank"].tolist() == [2, 3, 4, 5]
        found = rows[["item_id", "score", "source", "title"]].itertuples(index=False, name=None)
        assert list(found) == [(r.item_id, r.score, r.source, r.title) for r in single]


def test_item_knn_scores_are_the_summed_similarities():
    clicks = [{"user_id": r["user_id"], "item_id": r["item_id"], "type": "like"} for r in data.ratings()]
    recommender = Recommender.fit(clicks, method="item_knn")
    history, expected = ["horror-0", "comedy-3"], {}
    for name in history:
        for other in recommender.similar_items(name, n=100):
            expected[other.item_id] = expected.get(other.item_id, 0) + other.score
    found = recommender.recommend(history=[{"item_id": name, "type": "like"} for name in history])
    best = sorted((score for name, score in expected.items() if name not in history), reverse=True)[:10]
    assert [result.score for result in found] == pytest.approx(best)
    assert [expected[name] for name in ids(found)] == pytest.approx(best)
    with pytest.raises(VicinoError, match="without ratings"):
        recommender.predict("u0", ["horror-0"])


def test_users_who_give_everything_4_get_lists_and_predictions():
    recommender = Recommender.fit([{**row, "rating": 4} for row in data.ratings()])
    found = recommender.recommend("u0", predict=True)
    assert [result.rating for result in found] == [4] * 10
    assert np.isfinite([result.score for result in found]).all()


def test_one_rater_in_common_makes_no_perfect_neighbour():
    rows = [
        *data.ratings(),
        *({"user_id": "one", "item_id": n, "rating": 5, "timestamp": data.START} for n in "ab"),
    ]
    nearest = Recommender.fit(rows, method="item_knn").similar_items("a", n=1)[0]
    assert nearest.item_id == "b"
    assert 0 < nearest.score < 0.2


def test_the_textbook_example_through_the_library():
    grid = ["767454", "67 434", " 3311 ", "122334", "1 1233"]
    rows = [
        {"user_id": user, "item_id": item, "rating": int(cell)}
        for user, line in enumerate(grid, start=1)
        for item, cell in enumerate(line, start=1)
        if cell != " "
    ]
    options = {"predictor": "user_knn", "knn": {"similarity": "pearson", "k": 2}}
    unclipped = Recommender.fit(rows, clip=False, **options)
    assert unclipped.predict(3, [1, 6]) == pytest.approx([3.3464, 0.8584], abs=1e-4)
    assert Recommender.fit(rows, **options).predict_pairs(["3", 3], np.array([1, 6]))[1] == 1
    assert [(u.user_id, round(u.score, 4)) for u in unclipped.similar_users(3)] == [
        ("2", 0.9385),
        ("1", 0.8944),
    ]
    assert [p.source for p in unclipped.predictions(3, [1, "unknown"])] == ["user_knn", "baseline"]


def test_labels_are_ratings():
    labels = ["awful", "poor", "fair", "good", "great"]
    rows = [{**row, "rating": labels[row["rating"] - 1].upper()} for row in data.ratings()]
    labelled, numbered = (
        Recommender.fit(rows, scale=labels, method="item_knn"),
        Recommender.fit(data.ratings()),
    )
    assert labelled.recommend("u0") == numbered.recommend("u0", method="item_knn")
    with pytest.raises(VicinoError, match="rating: 'superb' is not one of awful"):
        labelled.observe({"user_id": "u0", "item_id": "x", "rating": "superb"})


def test_save_and_load_keep_every_answer(tmp_path):
    saved = Recommender.fit(data.ratings(), items=data.films(), knn={"k": 7}, liked=4)
    saved.observe([{"user_id": "ada", "item_id": name, "rating": 5} for name in ("horror-0", "brand new")])
    saved.save(tmp_path / "home")
    loaded = Recommender.load(tmp_path / "home")
    assert loaded.settings.knn.k == 7
    for user_id in ("ada", "u3", "nobody"):
        assert loaded.recommend(user_id, predict=True) == saved.recommend(user_id, predict=True)
        assert loaded.similar_users(user_id) == saved.similar_users(user_id)
    with pytest.raises(VicinoError, match="Save to a new folder"):
        saved.save(tmp_path / "home")


def test_mistakes_are_named(films):
    with pytest.raises(VicinoError, match="metod: unknown name"):
        Recommender.fit(data.ratings(), metod="walk")
    with pytest.raises(VicinoError, match=r"\[1\]\.item_id"):
        films.observe([{"user_id": "careless", "item_id": "horror-0"}, {"user_id": "careless"}])
    assert films.recommend("careless")[0].source == "trending"
    with pytest.raises(VicinoError, match="one length"):
        films.predict_pairs(["u0"], ["a", "b"])
    with pytest.raises(VicinoError, match="user_ids"):
        films.predict_pairs([None], ["a"])


def test_results_show_as_text_in_a_notebook():
    recommender = Recommender.fit(data.ratings(), items=[{"item_id": "x", "title": "<b>"}], method="popular")
    results = recommender.recommend(candidates=["x"])
    assert "<td>&lt;b&gt;</td>" in results._repr_html_()
    assert results.to_pandas()["title"].tolist() == ["<b>"]
    assert isinstance(results[0], vicino.Recommendation)
