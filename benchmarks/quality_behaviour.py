"""Whether lists behave as a person expects, where the replay is blind. All goes through `Recommender`."""

import pickle
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from vicino import Recommender

_DEPTH = 1_000  # a neighbour below this place has not risen


def ids_of(entries: Sequence) -> list[str]:
    return [entry.item_id for entry in entries]


def cosine_neighbours(events: pd.DataFrame, item_ids: Sequence[str], count: int) -> dict[str, list[str]]:
    """Each item's closest by the cosine of their audiences."""
    pairs = events[["user_id", "item_id"]].drop_duplicates()
    (items, names), users = pd.factorize(pairs["item_id"].astype(str)), pd.factorize(pairs["user_id"])[0]
    unit = sparse.csr_matrix((np.bincount(items)[items] ** -0.5, (items, users)))
    rows = names.get_indexer(item_ids)
    cosines = (unit[rows] @ unit.T).toarray()
    cosines[np.arange(len(rows)), rows] = -1
    best = np.argsort(-cosines, kind="stable")[:, :count]
    return {item_id: names[own].tolist() for item_id, own in zip(item_ids, best, strict=True)}


def best_known(events: pd.DataFrame, count: int) -> np.ndarray:
    audiences = events.groupby(events["item_id"].astype(str))["user_id"].nunique()
    return audiences.nlargest(count).index.to_numpy(object)


def neighbour_rises(recommender: Recommender, events: pd.DataFrame) -> float:
    """The share of 200 profiles of five top ratings in which a sixth item at 2 of 5 lifts its neighbour."""
    known, top, random = best_known(events, 400), float(events["rating"].max()), np.random.default_rng(0)
    nearest, rises = cosine_neighbours(events, known, 1), 0
    for _ in range(200):
        *liked, disliked = random.choice(known, 6, replace=False)
        history = [{"item_id": item_id, "rating": top} for item_id in liked]
        places = []
        for added in [], [{"item_id": disliked, "rating": 0.4 * top}]:
            listed = ids_of(recommender.recommend(history=history + added, n=_DEPTH))
            places.append([*listed, *nearest[disliked]].index(nearest[disliked][0]))
        rises += places[1] < places[0]
    return rises / 200


def copy_of(recommender: Recommender) -> Recommender:
    return pickle.loads(pickle.dumps(recommender))


def takeover(recommender: Recommender, events: pd.DataFrame, views: int) -> list[float]:
    """Per obscure item of three, the share of 500 users' lists that it enters after anonymous views."""
    random, audiences = np.random.default_rng(0), events.groupby("item_id")["user_id"].nunique()
    obscure = random.choice(audiences.index[audiences.between(2, 5)], 3, replace=False)
    users, shares = random.permutation(events["user_id"].unique())[:500], []
    for item_id in map(str, obscure):
        visited = copy_of(recommender)
        visited.observe([{"session_id": f"guest-{n}", "item_id": item_id} for n in range(views)])
        shares.append(visited.recommend_many(users)["item_id"].to_pylist().count(item_id) / len(users))
    return shares


def real_hit(recommender: Recommender, events: pd.DataFrame) -> float:
    """The share of 500 users' lists that an obscure item enters once 30 other known users like it."""
    random, audiences = np.random.default_rng(0), events.groupby("item_id")["user_id"].nunique()
    item_id, lengths = (
        str(random.choice(audiences.index[audiences.between(2, 5)])),
        events["user_id"].value_counts(),
    )
    fans, others = np.split(random.permutation(lengths.index[lengths >= 3])[:530], [30])
    verdict = {"rating": float(events["rating"].max())} if "rating" in events else {"type": "purchase"}
    visited = copy_of(recommender)
    visited.observe([{"user_id": str(user_id), "item_id": item_id, **verdict} for user_id in fans])
    return visited.recommend_many(others)["item_id"].to_pylist().count(item_id) / len(others)


def crawled_places(recommender: Recommender, events: pd.DataFrame) -> int:
    """How many of the ten trending places change when one session views every item."""
    visited, item_ids = copy_of(recommender), np.random.default_rng(0).permutation(events["item_id"].unique())
    before = ids_of(visited.recommend(method="trending"))
    visited.observe([{"session_id": "crawler", "item_id": str(item_id)} for item_id in item_ids])
    return len(set(ids_of(visited.recommend(method="trending"))) - set(before))


def thin_items(events: pd.DataFrame, items: pd.DataFrame, kept: int) -> float:
    """Cut 100 of the 1,000 best-known items down to `kept` events.

    Gives the share of their 10 similar items that are among their 50 neighbours in the whole log.
    """
    chosen = np.random.default_rng(0).choice(best_known(events, 1_000), 100, replace=False)
    truth, is_chosen = cosine_neighbours(events, chosen, 50), events["item_id"].astype(str).isin(chosen)
    left = events[is_chosen].sample(frac=1, random_state=0).groupby("item_id").head(kept)
    recommender = Recommender.fit(pd.concat([events[~is_chosen], left]).sort_index(), items)
    hits = [len(set(ids_of(recommender.similar_items(name))) & set(truth[name])) for name in chosen]
    return float(np.mean(hits) / 10)
