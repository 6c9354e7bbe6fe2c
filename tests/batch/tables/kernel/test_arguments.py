import numpy as np
import pytest
from scipy import sparse

from vicino_batch.tables.kernel import neighbors, top_k_product
from vicino_core.errors import VicinoError

MATRIX = sparse.csr_matrix([[1.0, 2.0, 0.0], [3.0, 0.0, 1.0]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"matrix": np.ones((2, 2))}, "matrix: expected a SciPy sparse matrix"),
        ({"matrix": MATRIX * np.nan}, "matrix: holds NaN"),
        ({"matrix": MATRIX * -np.inf}, "matrix: holds NaN or infinity"),
        ({"matrix": MATRIX * 1e30}, "matrix: holds a value beyond"),
        ({"matrix": MATRIX * 1j}, "matrix: expected real numbers"),
        ({"matrix": sparse.csr_matrix(([1.0], [9], [0, 1]), shape=(1, 2))}, "matrix: not a valid"),
        ({"k": 0}, "k: expected a whole number"),
        ({"k": 2.5}, "k: expected a whole number"),
        ({"threads": -1}, "threads: expected a whole number"),
        ({"similarity": "euclid"}, "similarity: .*'cosine'.*'jaccard'.*got 'euclid'"),
        ({"shrinkage": -1}, "shrinkage: "),
        ({"min_support": 0}, "min_support: "),
        ({"min_similarity": np.nan}, "min_similarity: "),
        ({"rows": [3]}, "rows: an item index is outside 0 to 2"),
        ({"rows": [-1]}, "rows: an item index is outside"),
        ({"rows": [True, False, True]}, "rows: expected a list of item indices"),
    ],
)
def test_neighbors_names_the_bad_argument(arguments, message):
    with pytest.raises(VicinoError, match=message):
        neighbors(**{"matrix": MATRIX} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"user_weights": [1, -1]}, "user_weights: holds a negative weight"),
        ({"source_scale": [1, 1]}, "source_scale: expected 3 numbers"),
        ({"target_scale": [1, np.inf, 1]}, "target_scale: holds NaN or infinity"),
    ],
)
def test_the_product_names_the_bad_argument(arguments, message):
    with pytest.raises(VicinoError, match=message):
        top_k_product(MATRIX, 2, **arguments)
