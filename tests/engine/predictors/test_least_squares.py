import numpy as np
import pytest

from tests.engine.knn.reference import random_ratings, to_ratings
from vicino_engine.predictors.factors import least_squares


def problem(width):
    random = np.random.default_rng(width)
    dense = random_ratings(0, users=12, items=400, density=0.4)  # rows span several gathered batches
    dense[3] = np.nan
    rows = to_ratings(dense).matrix
    weights = least_squares.Weights(*(random.uniform(0.5, 2, size) for size in (12, 400, len(rows.values))))
    half = random.normal(size=(width, width))
    pulls, noise, ridges = random.normal(size=(3, 12, width))
    return (
        rows,
        random.normal(size=(400, width)),
        weights,
        half @ half.T + np.eye(width),
        pulls,
        noise,
        ridges**2,
    )


@pytest.mark.parametrize("width", [16, 32])
def test_equals_the_formula(width):
    rows, vectors, weights, precision, pulls, noise, ridges = arguments = problem(width)
    solved = least_squares.solve_rows(*arguments)
    for row in range(rows.row_count):
        span = slice(*rows.indptr[row : row + 2])
        columns, values = rows.indices[span], rows.values[span]
        weighted = vectors[columns].T * weights.rows[row] * weights.columns[columns] * weights.entries[span]
        system = precision + np.diag(ridges[row]) + weighted @ vectors[columns]
        mean = np.linalg.solve(system, pulls[row] + weighted @ values)
        draw = mean + np.linalg.solve(np.linalg.cholesky(system).T, noise[row])
        assert solved.means[row] == pytest.approx(mean, abs=1e-4)
        assert solved.draws[row] == pytest.approx(draw, abs=1e-4)
        error = weights.columns[columns] @ (values - vectors[columns] @ draw) ** 2
        assert solved.errors[row] == pytest.approx(error, rel=1e-4)


def test_threads_change_no_bit(monkeypatch):
    alone = least_squares.solve_rows(*problem(16))
    monkeypatch.setattr(least_squares, "_LEAST_COST_PER_TASK", 1)
    monkeypatch.setattr(least_squares, "core_count", lambda: 3)
    for found, expected in zip(least_squares.solve_rows(*problem(16)), alone, strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("lane", [0, -1])
def test_a_pinned_lane_stays_at_one(lane):
    rows, vectors, weights, _, pulls, noise, _ = problem(16)
    pulls[:, lane] = least_squares.PIN
    solved = least_squares.solve_rows(
        rows, vectors, weights, least_squares.pinned(np.eye(15), lane), pulls, noise
    )
    assert solved.draws[:, lane] == pytest.approx(1, abs=1e-5)
