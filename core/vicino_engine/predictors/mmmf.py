"""Maximum-margin matrix factorisation with ordinal thresholds (Rennie and Srebro, 2005)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import SIMD_WIDTH, read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc
from vicino_engine.predictors.contract import Pairs
from vicino_engine.predictors.factors.least_squares import (
    PIN,
    Weights,
    dot,
    dots,
    over_rows,
    pinned,
    solve_rows,
)
from vicino_engine.predictors.latent import LatentModel
from vicino_engine.predictors.levels import levels_of
from vicino_engine.ratings import Ratings

# Penalties are per unit of a rating's usual curvature, so that they suit any number of levels.
_FACTOR_PENALTY, _BIAS_PENALTY, _THRESHOLD_PENALTY = 12.0, 4.0, 20.0
_NOISE_SHARE = 0.72
_ROUNDS, _FOLD_IN_ROUNDS = 20, 5


class _Users(NamedTuple):
    vectors: np.ndarray
    thresholds: np.ndarray


class Mmmf(LatentModel):
    """The score s = p_u·q_i must clear each of the user's thresholds θ_l by a margin, on the rating's side:

        loss = Σ over l of max(0, 1 − y_l·(s − θ_l))² / 2,  with y_l = 1 if the rating is above cut l, else −1

    Its minimum has P(above cut l) = (1 + s − θ_l) / 2, from which comes the expected rating. A Newton step
    on it is a weighted ridge regression.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(arrays)
        self._vectors = read_only(arrays["item_vector"], np.float32)
        self._cuts, self._levels, self._thresholds = arrays["cuts"], arrays["levels"], arrays["thresholds"]
        self._precision = _precision(arrays["penalties"], pin=-1)

    @classmethod
    def learn(cls, ratings: Ratings, effort: float) -> dict[str, np.ndarray]:
        rows = ratings.matrix
        cuts, levels = levels_of(rows.values)
        above = np.array([np.count_nonzero(rows.values > cut) for cut in cuts]) / max(len(rows.values), 1)
        # With no model yet, these thresholds are the best, and each counts while it is within the margin.
        thresholds, curvature = 1 - 2 * above, max(float(np.sum(4 * above * (1 - above))), 0.1)
        # Noise alone has singular values that grow like this, and the penalty has to keep up with them.
        noise = sum(
            np.sqrt(len(rows.values) / max(count, 1)) for count in (rows.row_count, rows.column_count)
        )
        penalties = curvature * np.array([_BIAS_PENALTY, max(_FACTOR_PENALTY, _NOISE_SHARE * noise)])
        users = _new_users(rows.row_count, thresholds)
        items = 0.1 * np.random.default_rng(0).standard_normal((rows.column_count, SIMD_WIDTH), np.float32)
        items[:, 0], pulls = 1, np.zeros_like(items)
        pulls[:, 0] = PIN
        by_item, order = rows.transposed(), np.argsort(rows.indices, kind="stable")
        for _ in range(max(round(effort * _ROUNDS), 5)):
            users = _improved(users, rows, items, cuts, thresholds, _precision(penalties, -1))
            targets, weights = _newton_step(users, rows, items, cuts, thresholds)
            each = Weights(np.ones(rows.column_count), np.ones(rows.row_count), weights[order])
            by_item = by_item._replace(values=read_only(targets[order], np.float32))
            items = solve_rows(by_item, users.vectors, each, _precision(penalties, 0), pulls).means
            if rows.row_count:
                thresholds = users.thresholds.mean(axis=0)
        learned = {
            "cuts": cuts,
            "levels": levels,
            "thresholds": thresholds,
            "penalties": penalties,
        }
        return learned | {"item_vector": items}

    def score(self, live: Ratings, pairs: Pairs) -> np.ndarray:
        users, (rows, item_indices, _) = _new_users(live.matrix.row_count, self._thresholds), pairs
        for _ in range(_FOLD_IN_ROUNDS):
            users = _improved(
                users, live.matrix, self._vectors, self._cuts, self._thresholds, self._precision
            )
        margins = dots(users.vectors, rows, self._vectors, item_indices)[:, None] - users.thresholds[rows]
        return self._levels[0] + ((1 + margins.clip(-1, 1)) / 2 * np.diff(self._levels)).sum(axis=1)


def _precision(penalties: np.ndarray, pin: int) -> np.ndarray:
    """The prior's precision, from the bias's penalty and a factor's.

    The bias is at the end opposite the pin.
    """
    by_lane = np.repeat(penalties, [1, SIMD_WIDTH - 2])
    return pinned(np.diag(by_lane if pin else by_lane[::-1]), pin)


def _new_users(count: int, thresholds: np.ndarray) -> _Users:
    vectors = np.zeros((count, SIMD_WIDTH), np.float32)
    vectors[:, -1] = 1
    return _Users(vectors, np.tile(thresholds, (count, 1)))


def _improved(
    users: _Users, rows: Csr, items: np.ndarray, cuts: np.ndarray, usual: np.ndarray, precision: np.ndarray
) -> _Users:
    targets, weights = _newton_step(users, rows, items, cuts, usual)
    pulls = np.zeros_like(users.vectors)
    pulls[:, -1] = PIN
    each = Weights(np.ones(rows.row_count), np.broadcast_to(np.float32(1), len(items)), weights)
    linear = rows._replace(values=read_only(targets, np.float32))
    return users._replace(vectors=solve_rows(linear, items, each, precision, pulls).means)


def _newton_step(
    users: _Users, rows: Csr, items: np.ndarray, cuts: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Moves the users' thresholds, and gives each rating's target and weight in the next regression."""
    targets, weights = np.empty((2, len(rows.values)), np.float32)
    vectors = read_only(users.vectors, np.float32), read_only(items, np.float32)
    scale = read_only(cuts, np.float64), read_only(usual, np.float64), _THRESHOLD_PENALTY
    over_rows(
        lambda span: _fill_step(*span, *rows[:3], *vectors, *scale, users.thresholds, targets, weights),
        rows.indptr,
    )
    return targets, weights


@jit_noalloc
def _fill_step(
    first: int,
    last: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    cuts: np.ndarray,
    usual: np.ndarray,
    penalty: float,
    thresholds: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> None:
    for row in range(first, last):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for at in range(start, stop):
            targets[at] = dot(users, row, items, indices[at])
        for level in range(len(cuts)):
            slope, curvature = penalty * (thresholds[row, level] - usual[level]), penalty
            for at in range(start, stop):
                side = 1.0 if values[at] > cuts[level] else -1.0
                shortfall = max(1 - side * (targets[at] - thresholds[row, level]), 0.0)
                slope += side * shortfall
                # Counting a little for the ratings outside the margin keeps a step from overshooting.
                curvature += 1.0 if shortfall > 0 else 0.25
            thresholds[row, level] -= slope / curvature
        for at in range(start, stop):
            slope, curvature = 0.0, 0.0
            for level in range(len(cuts)):
                side = 1.0 if values[at] > cuts[level] else -1.0
                shortfall = max(1 - side * (targets[at] - thresholds[row, level]), 0.0)
                slope += side * shortfall
                curvature += shortfall > 0
            weights[at] = max(curvature, 1.0)
            targets[at] += slope / weights[at]
