"""The formulas of docs/methods.md on dense arrays, where NaN is a missing rating, and data to try them on."""

import numpy as np
from scipy import sparse

from vicino_core.numeric.csr import Csr
from vicino_engine.ratings import Ratings

_ = np.nan
# Alice, Bob, Carla and Davide on Mr. Robot, Stranger Things, Friends and Westworld.
SERIES = np.array([[5, 4, _, 2], [1, 2, 5, _], [4, _, 3, 5], [_, 5, 1, 1]])
# Aggarwal, Recommender Systems: The Textbook (2016).
TEXTBOOK = np.array(
    [[7, 6, 7, 4, 5, 4], [6, 7, _, 4, 3, 4], [_, 3, 3, 1, 1, _], [1, 2, 2, 3, 3, 4], [1, _, 1, 2, 3, 3]]
)
PLAIN = {"shrinkage": 0, "min_support": 1}


def random_ratings(seed, users=40, items=30, density=0.3, stepped=False):
    random = np.random.default_rng(seed)
    values = random.integers(0, 6, (users, items)) if stepped else random.uniform(-1, 5, (users, items))
    rated = random.random((users, items)) < density * random.uniform(0.2, 1.8, items)
    return np.where(rated, values.astype(np.float32), np.nan).astype(float)


def to_sparse(dense):
    rated = ~np.isnan(dense)
    return sparse.csr_matrix((dense[rated], np.nonzero(rated)), shape=dense.shape)


def to_ratings(matrix):
    matrix = matrix if sparse.issparse(matrix) else to_sparse(np.array(matrix, float))
    return Ratings(Csr.from_scipy(matrix), np.zeros(matrix.nnz, np.int64))


def baselines(dense):
    rated, residuals, users = ~np.isnan(dense), dense - np.nanmean(dense), np.zeros((len(dense), 1))
    for _round in range(10):
        items = np.nansum(residuals - users, axis=0) / (10 + rated.sum(axis=0))
        users = (np.nansum(residuals - items, axis=1) / (15 + rated.sum(axis=1)))[:, None]
    return np.nanmean(dense) + users + items


def row_means(dense):
    return np.nansum(dense, axis=1, keepdims=True) / np.maximum((~np.isnan(dense)).sum(1, keepdims=True), 1)


def similarities(user_items, axis, similarity, min_support=1, shrinkage=0, min_similarity=0, iuf=False):
    """Between all users (axis 0) or all items (axis 1); 0 on the diagonal and for "no neighbour"."""
    dense, baseline = (array.T if axis else array for array in (user_items, baselines(user_items)))
    rated = ~np.isnan(dense)
    weights = np.log(rated.any(1).sum() / np.maximum(rated.sum(0), 1)) if iuf else np.ones(dense.shape[1])
    centres = {
        "pearson": row_means(dense),
        "adjusted_cosine": row_means(dense.T).T,
        "pearson_baseline": baseline,
    }
    centred = dense - centres.get(similarity, 0)
    result = np.zeros((len(dense), len(dense)))
    for a, b in np.ndindex(result.shape):
        both = rated[a] & rated[b]
        x, y, w = centred[a, both], centred[b, both], weights[both]
        evidence = both.sum() - (similarity == "pearson_baseline")
        if a == b or both.sum() < min_support or evidence < 1 or w.sum() == 0:
            continue
        if similarity == "pearson_corated":
            x, y = (z - np.average(z, weights=w) if np.ptp(z[w > 0]) else 0 * z for z in (x, y))
        if similarity == "msd":
            value = 1 / (1 + np.average((x - y) ** 2, weights=w))
        elif similarity == "jaccard":
            value = w.sum() / weights[rated[a] | rated[b]].sum()
        else:
            sizes = (w @ x**2) * (w @ y**2)
            if similarity == "cosine":
                sizes = np.nansum(weights * dense[a] ** 2) * np.nansum(weights * dense[b] ** 2)
            value = w @ (x * y) / np.sqrt(sizes) if sizes else 0
        result[a, b] = np.clip(value, -1, 1) * evidence / (evidence + shrinkage)
    return np.where(result >= min_similarity, result, 0)
