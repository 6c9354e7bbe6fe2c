"""Textbook kNN: beside Surprise on MovieLens 100K, each similarity's table, and both axes on 20M ratings."""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import surprise
from scipy import sparse

from benchmarks import shapes
from benchmarks.kernel import megabytes
from vicino_batch.tables.kernel import neighbors
from vicino_core.numeric.csr import Csr
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.similarities import SIMILARITIES
from vicino_engine.predictors.contract import Pairs
from vicino_engine.predictors.registry import predictor_class
from vicino_engine.ratings import Ratings

AXES = ("user_knn", "item_knn")
# Surprise's class and similarity, then Vicino's normalisation and similarity.
SAME_METHODS = [
    (surprise.KNNBasic, "msd", "none", "msd"),
    (surprise.KNNWithMeans, "pearson", "mean", "pearson_corated"),
    (surprise.KNNWithZScore, "cosine", "zscore", "cosine_corated"),
    (surprise.KNNBaseline, "pearson_baseline", "baseline", "pearson_baseline"),
]


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def as_ratings(matrix: sparse.csr_matrix) -> Ratings:
    undated = np.zeros(matrix.nnz, np.int64)
    return Ratings(Csr.from_scipy(matrix), undated)


def beside_surprise(data: Path) -> None:
    print("MovieLens 100K, first fold: fit, then 20,000 predictions")
    rows = shapes.ml_100k_rows(data)[["user", "item", "rating"]]
    # In this order both libraries give a tie at the k-th neighbour to the same one.
    test, train = rows[:20_000], rows[20_000:].sort_values(["user", "item"])
    trainset = surprise.Dataset.load_from_df(train, surprise.Reader()).build_full_trainset()
    ratings = as_ratings(
        sparse.csr_matrix((train["rating"], (train["user"], train["item"])), dtype=np.float32)
    )
    users, items = test["user"].to_numpy(), test["item"].to_numpy()
    pairs = list(zip(users.tolist(), items.tolist(), strict=True))

    def theirs(model: Any) -> np.ndarray:
        model.fit(trainset)
        return np.array([model.predict(user, item, clip=False).est for user, item in pairs])

    def ours(name: str, knn: KnnSettings) -> np.ndarray:
        return (
            predictor_class(name)
            .fit(ratings, knn)
            .predict(ratings, np.arange(ratings.matrix.row_count), Pairs(users, items))[0]
        )

    def is_tied(model: Any, user: int, item: int) -> bool:
        x, y = model.switch(trainset.to_inner_uid(user), trainset.to_inner_iid(item))
        ranked = sorted((model.sim[x, other] for other, _ in model.yr[y]), reverse=True)
        return len(ranked) > model.k and ranked[model.k - 1] - ranked[model.k] < 1e-12

    for name, (algorithm, their_similarity, normalize, similarity) in product(AXES, SAME_METHODS):
        model = algorithm(
            sim_options={"name": their_similarity, "user_based": name == "user_knn"}, verbose=False
        )
        knn = KnnSettings(similarity=similarity, normalize=normalize, min_support=1)
        their_time, expected = timed(partial(theirs, model), 2)
        our_time, found = timed(partial(ours, name, knn), 3)
        different = np.flatnonzero(np.abs(found - expected) > 1e-4)
        untied = sum(not is_tied(model, *pairs[pair]) for pair in different)
        print(
            f"  {name} {algorithm.__name__:14} {their_similarity:17} Surprise {their_time:.2f} s, "
            f"Vicino {our_time:.3f} s, {their_time / our_time:.0f}× (target 10×); "
            f"{len(different)} differ by over 1e-4, {untied} of them without a tie"
        )


def tables(data: Path) -> None:
    print("Top-100 tables on films (target: within 3× of cosine)")
    matrix = shapes.load("films", data)
    plain, _ = timed(partial(neighbors, matrix), 2)
    print(f"  {'cosine':32} {plain:.2f} s")
    builds = {name: partial(neighbors, matrix, similarity=name) for name in SIMILARITIES if name != "cosine"}
    builds["cosine, shrunk"] = partial(neighbors, matrix, shrinkage=10)
    builds["cosine, shrunk, all ratings 1"] = partial(neighbors, matrix.sign(), shrinkage=10)
    for label, build in builds.items():
        neighbors(matrix[:50], **build.keywords)
        seconds, _ = timed(build)
        print(f"  {label:32} {seconds:.2f} s, {seconds / plain:.2f}×", flush=True)


def on_films(name: str, data: Path) -> str:
    matrix, random = shapes.load("films", data), np.random.default_rng(0)
    ratings = as_ratings(matrix)
    fit_time, model = timed(partial(predictor_class(name).fit, ratings, KnnSettings()))

    def ask(user_count: int) -> float:
        """Twenty items per user, drawn by popularity."""
        users = random.choice(matrix.shape[0], user_count, replace=False)
        pairs = np.repeat(np.arange(user_count), 20), random.choice(matrix.indices, 20 * user_count)
        return timed(partial(model.predict, as_ratings(matrix[users]), users, *pairs))[0]

    ask(1)
    median, slow = np.percentile([1000 * ask(1) for _ in range(200)], [50, 99])
    bulk = ask(1000)
    stored = sum(array.nbytes for array in model.arrays().values()) / 2**20
    return (
        f"  {name}: fit {fit_time:.1f} s, {stored:.0f} MB stored; "
        f"a request {median:.1f} ms (p99 {slow:.0f} ms); "
        f"20,000 pairs {bulk:.1f} s; peak {megabytes('VmHWM'):.0f} MB"
    )


def large(data: Path) -> None:
    print("20M ratings, default settings (target: under 4 GB)")
    for name in AXES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(on_films, name, data).result(), flush=True)


def main() -> None:
    parts = {"surprise": beside_surprise, "tables": tables, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the real sets")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data)


if __name__ == "__main__":
    main()
