"""How good the default ranker's lists are, beside the peers, and what it costs to build."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path
from statistics import geometric_mean, median

import pandas as pd
from implicit.nearest_neighbours import CosineRecommender

import vicino
from benchmarks import quality_behaviour, quality_next, quality_sets, shapes
from benchmarks.homes import imported_home, run_measured
from benchmarks.quality_peers import EASE, KNN, SASREC, SASREC_SCORES, TRENDING, peer_scores, training_mean
from benchmarks.quality_plot import Curves, write_plot
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.home import Home
from vicino_core.settings import Settings

# What each option should widen.
GAINS = {"diversity": "variety", "novelty": "coverage"}
PEERS = (TRENDING, KNN, EASE, SASREC)
LEVELS = (0.25, 0.5, 0.75, 1.0)
LIST_LENGTH = 10
KEPT_EVENTS = (0, 1, 3, 10)
HALF_OF_GOWALLA_GB = 0.1  # a budget under which a build samples one user in two


def replay(data: Path, sets: list[str], plot: Path | None) -> None:
    levels = LEVELS if plot else (0.5,)
    traded = [{option: level, "name": f"{option} {level}"} for option in GAINS for level in levels]
    results, ratios = {}, {}
    print_row("replay NDCG@10", "questions", *PEERS, "auto", "× the best", "low ratings")
    for name in sets:
        events, items = quality_sets.TIMED[name](data)
        events = quality_sets.first_events(events)
        # `liked` chooses the questions, and the methods keep their own default.
        methods = [{"name": "auto", "liked": None, **changes} for changes in [{}, *traded]]
        protocol = {"split": "replay", "n": LIST_LENGTH, "liked": training_mean(events)}
        table = vicino.evaluate(events, methods, items=items, **protocol)
        rows = results[name] = table.to_pandas().set_index("method")
        # How many items with wholly separate audiences a list is worth: from 1 to its length.
        rows["variety"] = LIST_LENGTH / (1 + (LIST_LENGTH - 1) * (1 - rows["diversity"]))
        queries, peers = peer_scores(events)
        assert queries == rows["questions"]["auto"], "the peers were asked other questions"
        peers |= {SASREC: SASREC_SCORES.get(name, 0)}
        own, low = rows.loc["auto", ["ndcg", "disliked_ndcg"]].fillna(0)
        ratios[name] = own / max(peers.values())
        *scores, low_score = (f"{score:.4f}" if score else "" for score in (*map(peers.get, PEERS), own, low))
        print_row(name, f"{queries:,}", *scores, f"{ratios[name]:.2f}", low_score)
    if listed := [ratio for name, ratio in ratios.items() if name != "demo"]:
        print(f"Geometric mean, without the demo's set: {geometric_mean(listed):.2f} × the best peer\n")

    print_row("at 0.5", "diversity: NDCG", "variety", "novelty: NDCG", "coverage")
    for name, rows in results.items():
        changes = [trade(rows, option, 0.5) for option in GAINS]
        print_row(name, *(cell for gain, kept in changes for cell in (f"{kept - 1:+.1%}", f"{gain:.2f}×")))
    if four := [rows for name, rows in results.items() if name != "demo"]:
        means = [
            map(geometric_mean, zip(*(trade(rows, option, 0.5) for rows in four), strict=True))
            for option in GAINS
        ]
        print_row(
            "geometric mean", *(cell for gain, kept in means for cell in (f"{kept - 1:+.1%}", f"{gain:.2f}×"))
        )
    for name, rows in results.items():
        before, after = (1 - rows["diversity"][method] for method in ("auto", "diversity 0.5"))
        print(f"The mean cosine inside a list of {name} falls from {before:.3f} to {after:.3f}.")
    if plot:
        write_plot(
            plot, {(f"{option} from 0 to 1", gain): curves(results, option) for option, gain in GAINS.items()}
        )


def trade(rows: pd.DataFrame, option: str, level: float) -> tuple[float, float]:
    """The gain and the NDCG, as multiples of those without the option."""
    measures = [GAINS[option], "ndcg"]
    return tuple(rows.loc[f"{option} {level}", measures] / rows.loc["auto", measures])


def curves(results: dict[str, pd.DataFrame], option: str) -> Curves:
    return {
        name: [(1, 1), *(trade(rows, option, level) for level in LEVELS)] for name, rows in results.items()
    }


def behaviour(data: Path, sets: list[str]) -> None:
    print_row("behaviour", "neighbour rises", "12 views", "100 views", "crawled places", "real hit")
    for name in sets:
        events, _ = quality_sets.TIMED[name](data)
        fitted = vicino.Recommender.fit(events)
        rises = f"{quality_behaviour.neighbour_rises(fitted, events):.1%}" if "rating" in events else ""
        shares = [f"{median(quality_behaviour.takeover(fitted, events, views)):.1%}" for views in (12, 100)]
        crawled, hit = (
            quality_behaviour.crawled_places(fitted, events),
            quality_behaviour.real_hit(fitted, events),
        )
        print_row(name, rises, *shares, str(crawled), f"{hit:.1%}")


def thin(data: Path, with_vectors: bool) -> None:
    print_row("thin items", *(f"k = {kept}" for kept in KEPT_EVENTS))
    for name in ("online-retail", "ml-latest-small"):
        events, items = quality_sets.TIMED[name](data)
        catalogues = {name: items}
        if with_vectors:
            texts = items.drop(columns="item_id").fillna("").agg(". ".join, axis=1).str.replace("|", ", ")
            both = items.assign(vector=vicino.embed(texts.str.removesuffix(". ")))
            catalogues |= {"  vectors alone": both[["item_id", "vector"]], "  with vectors": both}
        for label, catalogue in catalogues.items():
            print_row(
                label, *(f"{quality_behaviour.thin_items(events, catalogue, k):.3f}" for k in KEPT_EVENTS)
            )


def next_basket_and_item(data: Path) -> None:
    print_row("next basket", "baskets", "own counts", "auto")
    for name, load in quality_sets.BASKETS.items():
        count, *scores = quality_next.next_basket(load(data))
        print_row(name, f"{count:,}", *(f"{score:.3f}" for score in scores))
    print(f"Next item on Amazon Beauty: {quality_next.next_item(quality_sets.amazon_beauty(data)):.4f}")


def gowalla(data: Path) -> None:
    train, test = (quality_sets.gowalla(data, half) for half in ("train", "test"))
    print_row("Gowalla", "users", "Recall@20", "NDCG@20")
    for row in vicino.evaluate(train, ["auto", "ridge", "walk", "item_knn"], test=test, n=20).to_pylist():
        print_row(row["method"], f"{row['users']:,}", f"{row['recall']:.4f}", f"{row['ndcg']:.4f}")
    with tempfile.TemporaryDirectory() as folder:
        home, wanted = home_of("gowalla", data, Path(folder)), test.groupby("user_id").size()
        run_measured("build", "--home", home.path, "--memory-gb", HALF_OF_GOWALLA_GB)
        lists = vicino.Recommender.load(home.path).recommend_many(n=20).to_pandas()
    recall = lists.merge(test).groupby("user_id").size().div(wanted, fill_value=0).mean()
    print_row("auto, half the users", f"{len(wanted):,}", f"{recall:.4f}")


def builds(data: Path, sets: list[str]) -> None:
    """The whole of `vicino build`: the process's start, the ranker, the predictor, and the files."""
    print_row("build", "auto", "peak memory", "implicit's cosine", "ratio")
    for name in sets:
        with tempfile.TemporaryDirectory() as folder:
            home = home_of(name, data, Path(folder))
            seconds, gigabytes = run_measured("build", "--home", home.path)
        cells = [f"{seconds:.1f} s", f"{gigabytes:.1f} GB"]
        if name != "demo":
            matrix = shapes.load(name, data).astype(float)
            start = time.perf_counter()
            CosineRecommender(K=100).fit(matrix, show_progress=False)
            peer = time.perf_counter() - start
            cells += [f"{peer:.2f} s", f"{seconds / peer:.1f}×"]
        print_row(name, *cells)


def home_of(name: str, data: Path, folder: Path) -> Home:
    if name not in ("demo", "gowalla"):
        return imported_home(name, data, folder)
    events, items = quality_sets.demo(data) if name == "demo" else (quality_sets.gowalla(data, "train"), None)
    import_files(home := Home.create(folder), [events], items, ImportOptions(), Settings())
    return home


def print_row(name: str, *cells: str) -> None:
    print(f"{name:<16}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


if __name__ == "__main__":
    parts = ["replay", "behaviour", "thin", "vectors", "next", "gowalla", "builds"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--sets", nargs="+", choices=list(quality_sets.TIMED), default=list(quality_sets.TIMED)
    )
    parser.add_argument("--builds", nargs="+", default=["demo", "gowalla", "films"])
    parser.add_argument("--plot", type=Path, help="Draw the trade of diversity and novelty in this SVG file.")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="implicit")
    if "replay" in arguments.parts:
        replay(arguments.data, arguments.sets, arguments.plot)
    if "behaviour" in arguments.parts:
        behaviour(arguments.data, arguments.sets)
    if {"thin", "vectors"} & set(arguments.parts):
        thin(arguments.data, "vectors" in arguments.parts)
    if "next" in arguments.parts:
        next_basket_and_item(arguments.data)
    if "gowalla" in arguments.parts:
        gowalla(arguments.data)
    if "builds" in arguments.parts:
        builds(arguments.data, arguments.builds)
