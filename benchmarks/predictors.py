"""Each predictor's RMSE, fit time and latency beside Surprise and myFM; then HTTP, and 20M ratings."""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import myfm
import numpy as np
import pandas as pd
import surprise
from sklearn.preprocessing import OneHotEncoder

import vicino
from benchmarks import shapes
from benchmarks.homes import YEAR, fresh_redis, imported_home, started, wait_for
from benchmarks.kernel import megabytes
from benchmarks.knn import timed
from benchmarks.load import wrk
from benchmarks.serving import ROUTES, store_profiles
from tests.support.processes import VICINO, free_port
from vicino.cli.commands.models import build_if_needed
from vicino_batch.training.predictor_choice import choose_predictor
from vicino_core.numeric.csr import Csr
from vicino_core.settings import Settings
from vicino_core.settings.knn import KnnSettings
from vicino_engine.predictors.holdout import of_some_users, rating_folds
from vicino_engine.predictors.registry import PREDICTOR_NAMES, predictor_class
from vicino_engine.ratings import Ratings

COLUMNS = ["user_id", "item_id", "rating", "timestamp"]
SETS = ("ml-100k", "ml-latest-small", "movietweetings")


class Fitted(NamedTuple):
    predict: Callable[[pd.DataFrame], np.ndarray]
    request: Callable[[pd.DataFrame], object] | None = None  # for one user's rows; by default `predict`
    predict_at_times: Callable[[pd.DataFrame], np.ndarray] | None = None


def fit_ours(name: str, train: pd.DataFrame) -> Fitted:
    model = vicino.Recommender.fit(train, predictor=name)
    return Fitted(
        lambda rows: model.predict_pairs(rows["user_id"], rows["item_id"]),
        lambda rows: model.predict(rows["user_id"][0], rows["item_id"]),
        lambda rows: model.predict_pairs(rows["user_id"], rows["item_id"], rows["timestamp"]),
    )


def fit_surprise(algorithm: Callable[[], surprise.AlgoBase], train: pd.DataFrame) -> Fitted:
    reader = surprise.Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    model = algorithm().fit(surprise.Dataset.load_from_df(train[COLUMNS[:3]], reader).build_full_trainset())
    return Fitted(
        lambda rows: [model.predict(*pair).est for pair in zip(rows["user_id"], rows["item_id"], strict=True)]
    )


def fit_myfm(train: pd.DataFrame) -> Fitted:
    """As in its tutorial: rank 10, 200 sweeps, and a prior for the users and one for the items."""
    encoder = OneHotEncoder(handle_unknown="ignore")
    ids = encoder.fit_transform(train[COLUMNS[:2]].to_numpy())
    groups = [len(known) for known in encoder.categories_]
    model = myfm.MyFMRegressor(rank=10, random_seed=42)
    model.fit(ids, train["rating"].to_numpy(float), n_iter=200, n_kept_samples=195, group_shapes=groups)
    return Fitted(
        lambda rows: model.predict(encoder.transform(np.column_stack([rows["user_id"], rows["item_id"]])))
    )


_ITEM_KNN = {"sim_options": {"name": "pearson_baseline", "user_based": False}, "verbose": False}
CONTESTANTS = {name: partial(fit_ours, name) for name in (*PREDICTOR_NAMES, "auto")} | {
    "surprise-baseline": partial(fit_surprise, partial(surprise.BaselineOnly, verbose=False)),
    "surprise-item-knn": partial(fit_surprise, partial(surprise.KNNBaseline, **_ITEM_KNN)),
    "surprise-svd": partial(fit_surprise, partial(surprise.SVD, random_state=0)),
    "surprise-svd++": partial(fit_surprise, partial(surprise.SVDpp, cache_ratings=True, random_state=0)),
    "myfm": fit_myfm,
}


def splits(name: str, data: Path) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The five standard folds of MovieLens 100K; of another set, a seeded random fifth."""
    if name == "ml-100k":
        rows = shapes.ml_100k_rows(data)
    elif name == "ml-latest-small":
        rows = pd.read_csv(data / name / "ratings.csv")
    else:
        rows = pd.read_csv(data / name / "ratings.dat.gz", sep=":", header=None)[[0, 2, 4, 6]]
    rows = rows.set_axis(COLUMNS, axis=1)
    if name != "ml-100k":
        rows = rows.iloc[np.random.default_rng(0).permutation(len(rows))]
    fold_of = np.arange(len(rows)) // (len(rows) // 5)
    for fold in range(5 if name == "ml-100k" else 1):
        yield rows[fold_of != fold], rows[fold_of == fold]


def rmse(predictions: np.ndarray, ratings: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.clip(predictions, ratings.min(), ratings.max()) - ratings) ** 2)))


def score(contestant: str, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, ...]:
    seconds, fitted = timed(partial(CONTESTANTS[contestant], train))
    ratings, random = test["rating"].to_numpy(), np.random.default_rng(0)
    timeless = rmse(fitted.predict(test), ratings)
    at_times = rmse(fitted.predict_at_times(test), ratings) if fitted.predict_at_times else timeless
    requests = [
        {"user_id": [user_id] * 20, "item_id": random.choice(train["item_id"], 20).tolist()}
        for user_id in random.choice(train["user_id"].unique(), 100).tolist()
    ]
    latency = np.median([timed(partial(fitted.request or fitted.predict, rows))[0] for rows in requests])
    return timeless, at_times, seconds, 1000 * latency


def accuracy(arguments: argparse.Namespace) -> None:
    print("| set | predictor | RMSE | given the times | fit (s) | 20 items (ms) |\n|---|---|--:|--:|--:|--:|")
    for name in arguments.sets:
        parts = list(splits(name, arguments.data))
        for contestant in arguments.predictors:
            some = parts[0][0][:2_000]
            score(contestant, some, some)  # compiles, and loads libraries
            figures = np.mean([score(contestant, *part) for part in parts], axis=0)
            row = "{:.4f} | {:.4f} | {:.2f} | {:.2f}".format(*figures)
            print(f"| {name} | {contestant} | {row} |", flush=True)


def http(arguments: argparse.Namespace) -> None:
    print("| set | recommendations/s | requests/s for 20 predictions | cost ratio (target 2) |")
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as work, fresh_redis() as url:
            home, port = imported_home(name, arguments.data, Path(work)), free_port()
            build_if_needed(home, Settings())
            users = list(range(min(shapes.load(name, arguments.data).shape[0], 5_000)))
            store_profiles(url, home, users)
            serve = [*VICINO, "serve", "--home", home.path, "--port", port]
            with started(serve, env={**os.environ, "VICINO_REDIS_URL": url}, stderr=subprocess.DEVNULL):
                routes = ROUTES["auto"], ROUTES["predict 20"]
                wait_for(partial(urllib.request.urlopen, f"http://127.0.0.1:{port}{routes[1] % 0}"))
                turns = [[wrk(port, route, users, 1)[0] for route in routes] for _ in range(3)]
        lists, predictions = np.median(turns, axis=0)
        print(f"| {name} | {lists:,.0f} | {predictions:,.0f} | {lists / predictions:.2f} |", flush=True)


def on_films(name: str, data: Path) -> str:
    matrix, knn = shapes.load("films", data), KnnSettings()
    times = (1_600_000_000 + np.random.default_rng(0).integers(YEAR, size=matrix.nnz)) * 10**6
    ratings = Ratings(Csr.from_scipy(matrix), times)
    fold = next(rating_folds(ratings, 10, of_some_users(ratings, 500_000)))
    del matrix, times, ratings
    trial, chosen = timed(lambda: choose_predictor(fold.rest, knn)["name"] if name == "auto" else name)
    seconds, model = timed(partial(predictor_class(chosen).fit, fold.rest, knn))
    peak, error = megabytes("VmHWM"), rmse(fold.predictions(model), fold.values)
    label = f"auto: {chosen}" if name == "auto" else name
    return f"| {label} | {error:.4f} | {trial + seconds:.1f} | {peak:,.0f} |"


def large(arguments: argparse.Namespace) -> None:
    print("| predictor, on 20M ratings | RMSE | fit (s) | peak memory (MB) |\n|---|--:|--:|--:|")
    for name in arguments.predictors:
        if name in (*PREDICTOR_NAMES, "auto"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                print(process.submit(on_films, name, arguments.data).result(), flush=True)


def main() -> None:
    parts = {"accuracy": accuracy, "http": http, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the real sets")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--predictors", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
