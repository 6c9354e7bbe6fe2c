"""Users × items matrices for benchmarks: two seeded, generated shapes, and the real sets.

`python -m benchmarks.shapes DIR` saves the generated ones as films.npz and shop.npz.
"""

import argparse
import gzip
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from vicino_core.numeric.jit import jit

TASTES = 20


def films(scale: float = 1.0) -> sparse.csr_matrix:
    """138k users × 27k items, 20M ratings, Σ(profile length²) 1.1e10; the top 1,000 items hold 64%."""
    ranks = np.arange(round(27_000 * scale))
    popularity = (ranks + 330 * scale) ** -1.84
    return generate(round(138_000 * scale), popularity, shortest=20, mean=145, sigma=1.25, seed=1)


def shop(scale: float = 1.0) -> sparse.csr_matrix:
    """1M users × 300k items, 10M events, Σ(profile length²) 3.8e8."""
    ranks = np.arange(round(300_000 * scale))
    popularity = (ranks + 50 * scale) ** -0.85
    return generate(round(1_000_000 * scale), popularity, shortest=1, mean=10, sigma=1.205, seed=2)


def netflix(users: int = 480_000) -> sparse.csr_matrix:
    """17,770 items and 209 ratings per user, like the Netflix Prize: 100M ratings for its 480k users."""
    popularity = (np.arange(17_770) + 500.0) ** -1.9
    return generate(users, popularity, shortest=1, mean=211, sigma=1.1, seed=3)


def generate(
    users: int, popularity: np.ndarray, shortest: int, mean: float, sigma: float, seed: int
) -> sparse.csr_matrix:
    """Log-normal profile lengths, and half-star ratings with biases and a taste per user and item."""
    random = np.random.default_rng(seed)
    items = len(popularity)
    extra = random.lognormal(np.log(mean - shortest) - sigma**2 / 2, sigma, users)
    lengths = np.minimum(shortest + extra.round().astype(np.int64), items // 3)
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    cumulative = np.cumsum(random.permutation(popularity))
    indices, ratings = _draw(indptr, cumulative / cumulative[-1], random.normal(3.3, 0.45, items), random)
    matrix = sparse.csr_matrix((ratings, indices, indptr), shape=(users, items))
    matrix.sort_indices()
    return matrix


@jit
def _draw(
    indptr: np.ndarray, cumulative: np.ndarray, quality: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    indices, ratings = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    last_rater = np.full(len(cumulative), -1)
    for user in range(len(indptr) - 1):
        position, bias = indptr[user], random.normal(0, 0.4)
        while position < indptr[user + 1]:
            item = np.searchsorted(cumulative, random.random())
            to_taste = item % TASTES == user % TASTES
            if last_rater[item] != user and (to_taste or random.random() < 0.4):
                rating = quality[item] + bias + 0.7 * to_taste + random.normal(0, 0.8)
                last_rater[item], indices[position] = user, item
                ratings[position] = min(max(round(2 * rating) / 2, 0.5), 5.0)
                position += 1
    return indices, ratings


def _from_columns(users: pd.Series, items: pd.Series, ratings: pd.Series | None = None) -> sparse.csr_matrix:
    events = pd.DataFrame({"user": users, "item": items, "rating": 1 if ratings is None else ratings})
    events = events.drop_duplicates(["user", "item"])
    position = (pd.factorize(events["user"])[0], pd.factorize(events["item"])[0])
    return sparse.csr_matrix((events["rating"].to_numpy(np.float32), position))


def ml_100k_rows(data: Path) -> pd.DataFrame:
    """In the file's order: the test set of standard fold f is the f-th block of 20,000 rows."""
    names = ["user", "item", "rating", "timestamp"]
    return pd.read_csv(data / "ml-100k/ml-100k.inter", sep="\t", header=0, names=names)


def ml_100k(data: Path) -> sparse.csr_matrix:
    rows = ml_100k_rows(data)
    return _from_columns(rows["user"], rows["item"], rows["rating"])


def ml_latest_small(data: Path) -> sparse.csr_matrix:
    rows = pd.read_csv(data / "ml-latest-small/ratings.csv")
    return _from_columns(rows["userId"], rows["movieId"], rows["rating"])


def movietweetings(data: Path) -> sparse.csr_matrix:
    rows = pd.read_csv(data / "movietweetings/ratings.dat.gz", sep=":", header=None)
    return _from_columns(rows[0], rows[2], rows[4])


def online_retail(data: Path) -> sparse.csr_matrix:
    """The lines with a customer and a positive quantity."""
    rows = pd.read_csv(data / "online-retail/online-retail.csv.gz", dtype={"StockCode": str})
    rows = rows[rows["CustomerID"].notna() & (rows["Quantity"] > 0)]
    return _from_columns(rows["CustomerID"], rows["StockCode"])


def gowalla(data: Path) -> sparse.csr_matrix:
    """The training half of the published split."""
    with gzip.open(data / "gowalla/train.txt.gz", "rt") as lines:
        visits = pd.Series({user: items for user, *items in map(str.split, lines)}).explode()
    return _from_columns(pd.Series(visits.index), pd.Series(visits.to_numpy()))


GENERATED = {"films": films, "shop": shop}
REAL: dict[str, Callable[[Path], sparse.csr_matrix]] = {
    "gowalla": gowalla,
    "ml-100k": ml_100k,
    "ml-latest-small": ml_latest_small,
    "movietweetings": movietweetings,
    "online-retail": online_retail,
}


def load(name: str, data: Path) -> sparse.csr_matrix:
    """A set by name. A generated one is read from the folder if it was saved there."""
    if name in REAL:
        return REAL[name](data)
    saved = data / f"{name}.npz"
    return sparse.load_npz(saved) if saved.exists() else GENERATED[name]()


def describe(matrix: sparse.csr_matrix) -> str:
    work = (np.diff(matrix.indptr).astype(float) ** 2).sum()
    head = np.sort(np.bincount(matrix.indices))[-1000:].sum() / matrix.nnz
    return (
        f"{matrix.shape[0]:,} users × {matrix.shape[1]:,} items, {matrix.nnz:,} ratings, "
        f"Σ(profile length²) {work:.2g}, top 1,000 items hold {head:.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    for name, make in GENERATED.items():
        matrix = make()
        sparse.save_npz(folder / f"{name}.npz", matrix, compressed=False)
        print(f"{name}: {describe(matrix)}")


if __name__ == "__main__":
    main()
