"""Dense EASE, implicit's kNN and plain trending in the replay, worked out without any of Vicino's code.

They are fitted once, see each user's fresh profile, and get the best of their settings on the test events.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy import linalg, sparse

EASE, KNN, TRENDING, SASREC = "dense EASE", "implicit kNN", "trending", "SASRec"
# Measured once, since a set takes 7 to 19 minutes. docs/benchmarks/quality.md says how.
SASREC_SCORES = {"ml-100k": 0.0801, "ml-latest-small": 0.0558, "online-retail": 0.0118}
_HALF_LIVES = (300, 1_000, 3_000)  # in likes
_PENALTIES = (100, 300, 1_000)
_LENGTH = 10


def training_mean(events: pd.DataFrame) -> float:
    """A later event that is rated at least this asks a question. `events` are in order of time."""
    times = events["timestamp"].to_numpy()
    return float(events["rating"][times < times[int(0.9 * len(times))]].mean()) if "rating" in events else 1.0


def peer_scores(events: pd.DataFrame) -> tuple[int, dict[str, float]]:
    """The number of questions, and each peer's NDCG@10. `events` has each pair once, in order of time."""
    # Items are numbered as they appear, so those of the training period come first.
    users, items = (pd.factorize(events[name])[0] for name in ("user_id", "item_id"))
    times = events["timestamp"].to_numpy()
    cut = np.searchsorted(times, times[int(0.9 * len(times))])
    ratings = events["rating"].to_numpy(float) if "rating" in events else np.ones(len(events))
    liked, known = ratings >= training_mean(events), items[:cut].max() + 1

    asked = cut + np.flatnonzero(liked[cut:])
    moments, moment_of = np.unique(
        [users[asked], np.searchsorted(times, times[asked])], axis=1, return_inverse=True
    )
    by_user = pd.Series(users).groupby(users).indices
    profiles = [by_user[user][by_user[user] < now] for user, now in moments.T]
    rows, indptr = np.concatenate(profiles), np.cumsum([0, *map(len, profiles)])

    def profile_matrix(values: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix((values[rows], items[rows], indptr), (len(profiles), items.max() + 1))[
            :, :known
        ]

    def score(top: np.ndarray) -> float:
        return float(np.mean((top[moment_of] == items[asked, None]) @ (1 / np.log2(np.arange(_LENGTH) + 2))))

    seen, best = profile_matrix(np.ones(len(events), np.float32)).nonzero(), {EASE: 0.0, KNN: 0.0}
    for counted in [liked] if liked.all() else [liked, np.ones(len(liked), bool)]:
        values = counted.astype(np.float32)
        train = sparse.csr_matrix((values[:cut], (users[:cut], items[:cut])))
        train.eliminate_zeros()
        for name, scores in _scores(train, profile_matrix(values)):
            scores += 1e-9 * train.getnnz(0)  # an empty profile gets the popular items
            scores[seen] = -np.inf
            top = np.argpartition(-scores, _LENGTH)[:, :_LENGTH]
            top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1)
            best[name] = max(best[name], score(top))
    queries = zip(moments[1], profiles, strict=True)
    for top in _trending_lists(items, liked, [(now, items[rows]) for now, rows in queries]):
        best[TRENDING] = max(best.get(TRENDING, 0.0), score(top))
    return len(asked), best


def _trending_lists(items: np.ndarray, liked: np.ndarray, queries: list) -> Iterator[np.ndarray]:
    """Per half-life, the top items by faded likes for each query of a position and the items seen."""
    for half_life in _HALF_LIVES:
        weights = liked * 2 ** ((np.cumsum(liked) - liked.sum()) / half_life)
        counts, done, top = np.zeros(items.max() + 1), 0, np.zeros((len(queries), _LENGTH), int)
        for number in np.argsort([now for now, _ in queries]):
            now, seen = queries[number]
            np.add.at(counts, items[done:now], weights[done:now])
            scores, done = counts.copy(), now
            scores[seen] = -1
            top[number] = np.argsort(-scores)[:_LENGTH]
        yield top


def _scores(train: sparse.csr_matrix, profiles: sparse.csr_matrix) -> Iterator[tuple[str, np.ndarray]]:
    for model in (kind(K=k) for kind in (CosineRecommender, BM25Recommender) for k in (20, 200)):
        model.fit(train.astype(float), show_progress=False)
        yield KNN, (profiles @ model.similarity.astype(np.float32)).toarray()
    # An item with one user would cost as much as any other, and get next to no weight.
    kept = np.flatnonzero(train.getnnz(0) > 1)
    gram = (train[:, kept].T @ train[:, kept]).toarray()
    for penalty in _PENALTIES:
        inverse = linalg.inv(gram + penalty * np.eye(len(kept), dtype=np.float32), assume_a="pos")
        weights = np.ascontiguousarray(inverse / -np.diag(inverse))
        np.fill_diagonal(weights, 0)
        scores = np.zeros(profiles.shape, np.float32)
        scores[:, kept] = profiles[:, kept] @ weights
        yield EASE, scores
