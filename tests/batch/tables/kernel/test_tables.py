import threading

import numpy as np
import pytest
from scipy import sparse

from tests.engine.knn.reference import SERIES, TEXTBOOK, random_ratings, similarities, to_sparse
from vicino_batch.tables.kernel import neighbors, product, top_k_product, triangle
from vicino_core.settings.similarities import SIMILARITIES


@pytest.fixture(params=["whole rows", "triangle"])
def either_way(request, monkeypatch):
    """Makes small matrices take each of the two routes, in many tasks and merges."""
    monkeypatch.setattr(product, "TRIANGLE_WORK_PER_NEIGHBOR", 0 if request.param == "triangle" else 10**9)
    monkeypatch.setattr(product, "_LEAST_TASK_COST", 1000)
    monkeypatch.setattr("vicino_batch.tables.kernel.ranked_matrix._RATINGS_PER_THREAD", 100)
    monkeypatch.setattr(triangle, "_OFFERS_PER_MERGE", 64)


def assert_top_k(table, expected, k, tolerance=1e-4):
    """Each row has the k greatest of `expected`, best first, and each weight belongs to its column."""
    assert table.shape == expected.shape
    assert table.dtype == np.float32
    for row, wanted in enumerate(expected):
        found = slice(table.indptr[row], table.indptr[row + 1])
        columns, weights = table.indices[found], table.data[found]
        assert len(set(columns) - {row}) == len(columns)
        assert weights.all()
        np.testing.assert_allclose(weights, wanted[columns], atol=tolerance, rtol=1e-5)
        np.testing.assert_allclose(weights, -np.sort(-wanted[wanted != 0])[:k], atol=tolerance, rtol=1e-5)


def assert_same(a, b):
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(a, part), getattr(b, part))


def long_tail(seed, users, items, events, ones=False):
    random = np.random.default_rng(seed)
    position = random.integers(users, size=events), (items * random.random(events) ** 3).astype(int)
    matrix = sparse.csr_matrix((random.uniform(0.5, 5, events), position), shape=(users, items))
    return matrix.sign() if ones else matrix


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize(
    "options",
    [{}, {"shrinkage": 3.0, "min_similarity": -1}, {"iuf": True, "min_support": 3, "min_similarity": 0.1}],
    ids=["plain", "shrunk", "iuf"],
)
def test_equals_the_formula(either_way, similarity, options):
    dense = random_ratings(1)
    dense[3], dense[:, 4] = np.nan, np.nan
    expected = similarities(dense, 1, similarity, **options)
    for k in (1, 5, 100):
        assert_top_k(neighbors(to_sparse(dense), k, similarity, **options), expected, k, tolerance=1e-3)


@pytest.mark.parametrize("ones", [False, True])
@pytest.mark.parametrize("shrinkage", [0, 5])
def test_shrunk_cosine_on_light_and_heavy_rows(either_way, ones, shrinkage):
    matrix = sparse.vstack([long_tail(2, 300, 700, 3000), long_tail(3, 2, 700, 300)]).tocsr()
    matrix = matrix.sign() if ones else matrix
    products, counts = (matrix.T @ matrix).toarray(), (matrix.sign().T @ matrix.sign()).toarray()
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-9))
    expected = products / np.outer(norms, norms) * counts / np.maximum(counts + shrinkage, 1)
    np.fill_diagonal(expected, 0)
    assert_top_k(neighbors(matrix, 7, shrinkage=shrinkage), expected, 7, tolerance=1e-6)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("ones", [False, True])
def test_threads_and_shards_change_no_bit(either_way, similarity, ones):
    matrix = long_tail(4, 200, 400, 2500, ones)
    options = {"k": 6, "similarity": similarity, "shrinkage": 2, "iuf": not ones}
    whole = neighbors(matrix, threads=1, **options)
    assert_same(neighbors(matrix, threads=3, **options), whole)
    for first in range(3):
        shard = neighbors(matrix, rows=np.arange(first, 400, 3), **options)
        assert_same(shard[first::3], whole[first::3])
        assert shard.nnz == whole[first::3].nnz


def test_a_tie_goes_to_the_more_popular_item_and_then_the_lower_index(either_way):
    matrix = sparse.csr_matrix([[1, 1, 1, 1, 1], [0, 0, 0, 1, 0]])
    assert top_k_product(matrix, 3)[0].indices.tolist() == [3, 1, 2]


def test_a_catalogue_too_large_for_short_indices():
    matrix = long_tail(5, 20_000, 70_000, 100_000)
    rows = np.array([0, 9, 500, *np.unique(matrix.indices)[-3:]])
    table = top_k_product(matrix, 4)
    for row, expected in zip(rows, (matrix[:, rows].T @ matrix).toarray(), strict=True):
        expected[row] = 0
        np.testing.assert_allclose(table[row].data, -np.sort(-expected[expected > 0])[:4], rtol=1e-5)
        np.testing.assert_allclose(table[row].data, expected[table[row].indices], rtol=1e-5)


@pytest.mark.parametrize("k", [3, 100])
def test_product_with_weights_and_scales(either_way, k):
    dense, random = np.nan_to_num(random_ratings(6)), np.random.default_rng(6)
    weights, source, target = random.random(40), random.random(30), random.normal(size=30)
    expected = source[:, None] * target * (dense.T * weights @ dense)
    np.fill_diagonal(expected, 0)
    options = {"user_weights": weights, "source_scale": source, "target_scale": target}
    table = top_k_product(sparse.csr_matrix(dense), k, **options)
    assert_top_k(table, expected, k)
    assert_same(top_k_product(sparse.csr_matrix(dense), k, rows=[7], **options)[7], table[7])


@pytest.mark.parametrize(
    ("dense", "row", "options", "expected"),
    [
        (SERIES.T, 0, {"similarity": "cosine"}, [0, 0.3538, 0.6325, 0.6312]),
        (SERIES.T, 0, {"similarity": "pearson"}, [0, -0.9908, -0.7809, 0.6139]),
        (TEXTBOOK.T, 2, {"similarity": "pearson"}, [0.8944, 0.9385, 0, -1, -0.8165]),
        (TEXTBOOK.T, 2, {"similarity": "cosine_corated"}, [0.9562, 0.9814, 0, 0.7894, 0.6447]),
        (TEXTBOOK, 0, {"similarity": "adjusted_cosine"}, [0, 0.7351, 0.9117, -0.8483, -0.8125, -0.9896]),
        (TEXTBOOK.T, 0, {"similarity": "pearson", "iuf": True}, [0, 0.7151, 0.8944, -0.9297, -1]),
    ],
)
def test_worked_examples(dense, row, options, expected):
    table = neighbors(to_sparse(dense), min_similarity=-1, **options)
    assert table.toarray()[row] == pytest.approx(expected, abs=5e-5)


def test_a_stored_zero_is_a_rating():
    matrix = to_sparse(np.array([[0.0, 2.0], [4.0, 4.0]]))
    assert neighbors(matrix, similarity="msd")[0, 1] == pytest.approx(1 / 3)
    assert neighbors(matrix, min_support=2).nnz == 2


def test_progress_rises_to_the_total(either_way):
    calls = []
    neighbors(long_tail(7, 100, 80, 1000), 5, progress=lambda *call: calls.append(call))
    assert len(calls) > 2
    assert calls == sorted(set(calls))
    assert calls[-1] == (80, 80)


def test_an_error_in_progress_leaves_no_thread_working(either_way):
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        neighbors(long_tail(7, 100, 80, 1000), 5, threads=2, progress=lambda done, total: done / 0)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 1), (3, 4)])
def test_no_ratings_give_an_empty_table(either_way, shape, similarity):
    table = neighbors(sparse.csr_matrix(shape), similarity=similarity, iuf=True)
    assert (table.shape, table.nnz) == ((shape[1], shape[1]), 0)


def test_no_rows_give_an_empty_table():
    assert neighbors(to_sparse(TEXTBOOK), rows=[]).nnz == 0


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.csc_matrix, sparse.lil_matrix, sparse.dok_array])
@pytest.mark.parametrize("dtype", [np.int8, np.float64])
def test_any_format_gives_the_same_table(kind, dtype):
    assert_same(neighbors(kind(to_sparse(TEXTBOOK).astype(dtype))), neighbors(to_sparse(TEXTBOOK)))


def test_repeated_entries_add_up_and_the_input_is_left_alone():
    matrix = sparse.csr_matrix((np.float32([1, 2, 3, 4]), [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    before = matrix.copy()
    assert top_k_product(matrix, 1)[0, 1] == 8
    assert_same(matrix, before)
