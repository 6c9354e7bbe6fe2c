"""The next basket, and the next item as the papers measure it. All goes through `Recommender`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from benchmarks.quality_behaviour import ids_of
from vicino import Recommender

_GAINS = 1 / np.log2(np.arange(10) + 2)
_MOST_BASKETS, _HALF_LIVES = 4_000, (30, 90, np.inf)  # in days


def ndcg_of(listed: Sequence[str], wanted: Collection[str]) -> float:
    found = sum(gain for item_id, gain in zip(listed, _GAINS, strict=False) if item_id in wanted)
    return found / _GAINS[: len(wanted)].sum()


def next_basket(events: pd.DataFrame) -> tuple[int, float, float]:
    """The number of baskets after the 90% mark, and their NDCG@10 by own counts and by `auto`."""
    events = events.astype({"user_id": str, "item_id": str}).sort_values("timestamp", kind="stable")
    cut = events["timestamp"].iloc[int(0.9 * len(events))]
    recommender = Recommender.fit(events[events["timestamp"] < cut])
    counts, scores = [defaultdict(Counter) for _ in _HALF_LIVES], []
    for (moment, user_id), rows in events.groupby(["timestamp", "user_id"]).indices.items():
        basket = events.iloc[rows]
        wanted = dict.fromkeys(basket["item_id"])
        if moment >= cut:
            lists = [[item_id for item_id, _ in own[user_id].most_common(10)] for own in counts]
            lists.append(ids_of(recommender.recommend(user_id, exclude_seen=False)))
            scores.append([ndcg_of(listed, wanted) for listed in lists])
            recommender.observe(basket.to_dict("records"))
            if len(scores) == _MOST_BASKETS:
                break
        for own, half_life in zip(counts, _HALF_LIVES, strict=True):
            own[user_id].update(
                dict.fromkeys(wanted, 2 ** ((moment - cut) / pd.Timedelta(days=1) / half_life))
            )
    *peers, auto = np.mean(scores, axis=0)
    return len(scores), max(peers), auto


def next_item(events: pd.DataFrame) -> float:
    """NDCG@10 of each user's last event. Training lacks the last two, and the request brings one."""
    from_last = events.groupby("user_id").cumcount(ascending=False)
    recommender, scores = Recommender.fit(events[from_last > 1]), []
    for known, last in zip(
        events[from_last == 1].itertuples(), events[from_last == 0].itertuples(), strict=True
    ):
        history = [{"item_id": known.item_id, "timestamp": known.timestamp}]
        scores.append(
            ndcg_of(ids_of(recommender.recommend(known.user_id, history=history)), [str(last.item_id)])
        )
    return float(np.mean(scores))
