"""The Python library from end to end, ids and all, beside Surprise and implicit."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import surprise
from implicit.nearest_neighbours import ItemItemRecommender
from scipy import sparse

import vicino
from benchmarks import shapes
from benchmarks.homes import events_of

SURPRISE_SETTINGS = {
    "KNNBasic, msd": (surprise.KNNBasic, "msd", {"similarity": "msd", "normalize": "none"}),
    "KNNWithMeans, pearson": (
        surprise.KNNWithMeans,
        "pearson",
        {"similarity": "pearson_corated", "normalize": "mean"},
    ),
    "KNNBaseline, pearson_baseline": (
        surprise.KNNBaseline,
        "pearson_baseline",
        {"similarity": "pearson_baseline", "normalize": "baseline", "shrinkage": 100},
    ),
}


def best_of(turns: int, work: Callable[[], object]) -> tuple[float, object]:
    times = []
    for _ in range(turns):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def fit_and_predict(data: Path) -> None:
    """From a DataFrame of 80,000 ratings to 20,000 predictions: the first standard fold of MovieLens 100K."""
    rows = shapes.ml_100k_rows(data)
    test, train = rows[:20_000], rows[20_000:]
    print("| settings | axis | Vicino (s) | Surprise (s) | ratio | RMSE | Surprise's RMSE |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for label, (algorithm, similarity, knn) in SURPRISE_SETTINGS.items():
        for axis in ("user", "item"):

            def ours(axis=axis, knn=knn):
                settings = {"min_support": 1, "shrinkage": 0} | knn
                fitted = vicino.Recommender.fit(train, predictor=f"{axis}_knn", knn=settings)
                return fitted.predict_pairs(test["user"], test["item"])

            def theirs(axis=axis, algorithm=algorithm, similarity=similarity):
                loaded = surprise.Dataset.load_from_df(train[["user", "item", "rating"]], surprise.Reader())
                model = algorithm(
                    sim_options={"name": similarity, "user_based": axis == "user"}, verbose=False
                )
                model.fit(loaded.build_full_trainset())
                return np.array(
                    [model.predict(*pair).est for pair in zip(test["user"], test["item"], strict=True)]
                )

            (our_time, our_guess), (their_time, their_guess) = best_of(3, ours), best_of(1, theirs)
            errors = " | ".join(
                f"{np.sqrt(np.mean((g - test['rating']) ** 2)):.4f}" for g in (our_guess, their_guess)
            )
            times = f"{our_time:.3f} | {their_time:.2f} | {their_time / our_time:.0f}×"
            print(f"| {label} | {axis} | {times} | {errors} |")


def bulk(name: str, data: Path, most_users: int) -> None:
    """The top 10 of every user from one table of 100 neighbours per item."""
    matrix = shapes.load(name, data)
    recommender = vicino.Recommender.fit(events_of(name, data), method="item_knn")
    peer = ItemItemRecommender()
    peer.similarity = sparse.csr_matrix(vicino.neighbors(matrix, shrinkage=10), dtype=np.float64)
    peer.__setstate__(peer.__dict__ | {"scorer": None})
    users = np.arange(matrix.shape[0])[:: 1 + (matrix.shape[0] - 1) // most_users]
    profiles, user_ids = matrix[users].astype(np.float64), [str(user) for user in users]
    ours, table = best_of(3, lambda: recommender.recommend_many(user_ids))
    theirs, _ = best_of(1 if len(users) > 10_000 else 3, lambda: peer.recommend(users, profiles, N=10))
    assert len(table) == 10 * len(users)
    print(f"| {name} | {len(users):,} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f}× |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="*", default=[*shapes.REAL, *shapes.GENERATED], help="for bulk lists")
    parser.add_argument("--most-users", type=int, default=150_000, help="a larger set is sampled")
    parser.add_argument("--skip-surprise", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if not arguments.skip_surprise:
        fit_and_predict(arguments.data)
    print("\n| set | users | Vicino (s) | implicit (s) | ratio |\n|---|--:|--:|--:|--:|")
    for name in arguments.sets:
        bulk(name, arguments.data, arguments.most_users)


if __name__ == "__main__":
    main()
