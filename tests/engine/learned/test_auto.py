import numpy as np
import pandas as pd
import pytest

import vicino
from tests.support import data
from tests.support.data import ids, rated
from vicino_core.errors import VicinoError

DISNEY, HORROR = ["364", "588", "595"], ["1258", "1982", "1347"]


def notes_of(recommender):
    return recommender._local.scorer.model.manifest.notes["auto"]


def small(**options):
    new = {"item_id": "horror-new", "title": "Unseen", "tags": "horror"}
    return vicino.Recommender.fit(pd.DataFrame(data.ratings()), pd.DataFrame([*data.films(), new]), **options)


def test_learning_beats_every_baseline(films):
    notes = notes_of(films)
    scores = dict(notes["ndcg"])
    assert notes["learned"]
    assert scores.pop("auto") > max(scores.values())
    assert sum(notes["signals"].values()) == pytest.approx(1, abs=0.01)


def test_three_ratings_make_a_list_personal(films, rows, tags):
    random, best_known, hits = np.random.default_rng(0), rows["movieId"].astype(str).value_counts().index, {}
    for tag in ("Children", "Horror", "Western", "Musical", "Sci-Fi", "Romance", "War", "Crime"):
        known = [item_id for item_id in best_known if tag in tags[item_id]][:25]
        lists = [films.recommend(history=rated(random.choice(known, 3, replace=False))) for _ in range(15)]
        hits[tag] = np.mean([tag in tags[item.item_id] for listed in lists for item in listed])
        assert {item.source for listed in lists for item in listed} == {"auto"}
    assert min(hits["Children"], hits["Horror"]) >= 0.5
    assert np.mean([*hits.values()]) >= 0.55


def test_an_unknown_profile_shows_as_a_fallback(films):
    assert {item.source for item in films.recommend("nobody")} == {"trending"}
    assert {item.source for item in films.recommend(history=["no such film"])} == {"trending"}


def test_the_worst_rating_is_no_reason_and_lifts_no_neighbour(films):
    neighbours = ids(films.similar_items(HORROR[1], n=10))

    def scores(rating):
        history = rated(DISNEY) + rated(HORROR[1:2], rating)
        listed = films.recommend(history=history, candidates=neighbours, explain=True)
        named = {reason["item_id"] for item in listed for reason in item.because}
        return np.array([item.score for item in sorted(listed, key=lambda item: item.item_id)]), named

    (worst, named_then), (middling, _), (best, named_now) = scores(0.5), scores(2.5), scores(5)
    assert (worst < middling).all()
    assert (middling < best).all()
    assert HORROR[1] in named_now - named_then


@pytest.mark.parametrize("method", ["auto", "item_knn", "user_knn", "walk", "ridge"])
def test_explain_names_what_contributed(films, method):
    history = rated([DISNEY[1], HORROR[1]])
    listed = films.recommend(history=history, method=method, explain=True, candidates=["595", "1347"])
    assert {item.item_id: item.because[0]["item_id"] for item in listed} == {
        "595": DISNEY[1],
        "1347": HORROR[1],
    }
    assert all(
        sum(reason["share"] for reason in item.because) == pytest.approx(1, abs=0.01) for item in listed
    )


@pytest.mark.parametrize("options", [{}, {"diversity": 0.5, "novelty": 0.5}, {"exclude_seen": False}])
def test_pages_follow_on_and_scores_fall(films, options):
    whole = films.recommend("15", n=400, **options)
    pages = [films.recommend("15", n=100, offset=offset, **options) for offset in range(0, 400, 100)]
    assert [item for page in pages for item in ids(page)] == ids(whole)
    assert len(set(ids(whole))) == 400
    assert (np.diff([item.score for item in whole]) <= 0).all()
    assert whole[-1].score > 0


def test_bulk_equals_single_and_refuses_explain(films):
    table = films.recommend_many(n=5).to_pandas().groupby("user_id")["item_id"].agg(list)
    assert all(table[user] == ids(films.recommend(user, n=5)) for user in table.index[::20])
    with pytest.raises(VicinoError, match="explain"):
        films.recommend_many(explain=True)


@pytest.mark.parametrize("method", ["auto", "popular"])
def test_diversity_adds_tags(films, tags, method):
    def tag_count(diversity):
        table = films.recommend_many(map(str, range(1, 100)), method=method, diversity=diversity).to_pandas()
        return (
            table.groupby("user_id")["item_id"]
            .agg(lambda items: len(set().union(*map(tags.get, items))))
            .mean()
        )

    assert tag_count(0) < tag_count(0.5) < tag_count(1)


def test_novelty_lowers_popularity(films, rows):
    counts = rows["movieId"].astype(str).value_counts()
    means = [
        counts[films.recommend_many(novelty=level)["item_id"].to_pylist()].mean() for level in (0, 0.5, 1)
    ]
    assert means[0] > 1.2 * means[1] > 1.2**2 * means[2]


def test_twenty_rows_get_fixed_weights():
    pairs = [
        (user, f"{group}{(user + step) % 4}")
        for user in range(10)
        for step in (0, 1)
        for group in "ab"[user % 2]
    ]
    tiny = vicino.Recommender.fit(
        pd.DataFrame([*pairs, (0, "a2"), (1, "b3")], columns=["user_id", "item_id"])
    )
    listed = tiny.recommend(history=["a0"], n=20)
    assert notes_of(tiny) == {"learned": False}
    assert (len(listed), listed[0].item_id, listed[0].source, listed[-1].source) == (
        7,
        "a1",
        "auto",
        "popular",
    )


def test_an_item_without_events_is_new_recommended_and_has_neighbours():
    recommender = small()
    assert ids(recommender.new_items(1)) == ["horror-new"]
    similar = recommender.similar_items("horror-new", n=5)
    assert (data.genres_of(ids(similar)), similar[0].source) == ({"horror"}, "tags")
    fan, other = (
        recommender.recommend(user, candidates=["horror-new"], explain=True)[0] for user in ("u0", "u1")
    )
    assert (fan.source, other.source) == ("auto", "catalogue")
    assert data.genres_of(reason["item_id"] for reason in fan.because) == {"horror"}


def test_what_others_chose_next_counts_before_any_build():
    recommender = small()
    for user in range(8):
        recommender.observe(
            [{"user_id": f"u{user}", "item_id": item, "rating": 5} for item in ("pilot", "finale")]
        )
    [listed] = recommender.recommend(history=rated(["pilot"]), candidates=["finale"])
    assert listed.source == "auto"
    assert ids(recommender.new_items(2)) in (["finale", "pilot"], ["pilot", "finale"])


def episodes(dated):
    """Each user watches eight episodes in a row, of a series that goes round."""
    random = np.random.default_rng(0)
    starts = zip(random.integers(60, size=400), random.integers(10**6, size=400), strict=True)
    events = pd.DataFrame(
        [
            (user, f"e{(first + step) % 60}", data.START + at + 60 * step)
            for user, (first, at) in enumerate(starts)
            for step in range(8)
        ],
        columns=["user_id", "item_id", "timestamp"],
    )
    return events if dated else events.drop(columns="timestamp")


def test_order_is_learned_from_time_and_never_from_the_file():
    dated, undated = (vicino.Recommender.fit(episodes(dated)) for dated in (True, False))
    assert (notes_of(dated)["split"], notes_of(undated)["split"]) == ("time", "random")
    ahead = [
        sum(ids(model.recommend(history=[f"e{at}"], n=1)) == [f"e{at + 1}"] for at in range(50))
        for model in (dated, undated)
    ]
    assert ahead[0] >= 48
    assert ahead[1] <= 38


def test_buy_again_prefers_what_people_buy_again():
    random = np.random.default_rng(0)
    orders = [
        (user, item, data.START + visit * 10**5 + user)
        for user in range(150)
        for visit in range(8)
        for item in (f"milk-{user % 10}", f"tool-{(user * 7 + visit * random.integers(1, 9)) % 200}")
    ]
    shop = vicino.Recommender.fit(
        pd.DataFrame(orders, columns=["user_id", "item_id", "timestamp"]).assign(type="purchase")
    )
    assert all(
        ids(shop.recommend(str(user), n=1, exclude_seen=False)) == [f"milk-{user}"] for user in range(10)
    )
    assert "milk-3" not in ids(shop.recommend("3", n=200))


def test_anonymous_baskets_teach_what_goes_together():
    baskets = [
        (f"order-{at}", f"{kind}-{at % 30}", data.START + at) for at in range(900) for kind in ("pen", "ink")
    ]
    shop = vicino.Recommender.fit(pd.DataFrame(baskets, columns=["session_id", "item_id", "timestamp"]))
    assert all(ids(shop.recommend(history=[f"pen-{at}"], n=1)) == [f"ink-{at}"] for at in range(30))


def test_novelty_spreads_lists_over_the_catalogue_and_keeps_their_tops(films):
    plain, novel = (films.recommend_many(novelty=level).to_pandas() for level in (0, 0.5))
    assert novel["item_id"].nunique() > 1.5 * plain["item_id"].nunique()
    assert novel[novel["rank"] <= 4].equals(plain[plain["rank"] <= 4])
    assert novel[novel["user_id"] == "15"]["item_id"].tolist() == ids(films.recommend("15", novelty=0.5))


@pytest.mark.parametrize("n", [1, 3, 5, 7])
def test_short_varied_pages_follow_on(films, n):
    pages = [films.recommend("15", n=n, offset=n * page, diversity=1, novelty=0.7) for page in range(6)]
    listed = [item_id for page in pages for item_id in ids(page)]
    assert len(set(listed)) == 6 * n
    assert listed[0] == films.recommend("15")[0].item_id
    assert listed != ids(films.recommend("15", n=6 * n))


def test_diversity_spends_no_more_of_a_lists_value_than_it_says(films):
    discounts, changed = 1 / np.log2(np.arange(10) + 2), 0
    for user in map(str, range(1, 60)):
        scores = {item.item_id: item.score for item in films.recommend(user, n=254)}
        varied = ids(films.recommend(user, diversity=0.5))
        changed += varied != list(scores)[:10]
        assert [scores[item_id] for item_id in varied] @ discounts > 0.94 * (
            list(scores.values())[:10] @ discounts
        )
    assert changed > 40
