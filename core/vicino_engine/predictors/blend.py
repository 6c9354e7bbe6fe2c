"""Every other predictor, combined by a linear blend and gradient-boosted trees."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from vicino_core.errors import VicinoError
from vicino_core.settings.knn import KnnSettings
from vicino_engine.knn.statistics import Statistics, pick
from vicino_engine.predictors.contract import Pairs, Predictor
from vicino_engine.predictors.holdout import of_some_users, rating_folds
from vicino_engine.predictors.latent import Units
from vicino_engine.predictors.registry import PREDICTOR_NAMES, predictor_class
from vicino_engine.ratings import Ratings

TREES = "trees"  # the array that holds LightGBM's own text
_ANCHOR = "asymmetric"  # the blend learns corrections to it, so with few ratings it is this predictor
_MEMBERS = {name: predictor_class(name) for name in PREDICTOR_NAMES if name != "blend"}
_FOLDS, _MOST_PAIRS, _FEWEST_PAIRS_FOR_TREES = 10, 150_000, 1_000
_PENALTY = 10.0
_BOOSTING = {
    "learning_rate": 0.04,
    "num_leaves": 24,
    "min_data_in_leaf": 200,
    "feature_fraction": 0.6,
    "lambda_l2": 100,
    "max_bin": 63,
    "early_stopping_round": 30,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


class Blend(Predictor):
    """r̂ = asymmetric's r̂ + a linear correction + trees, both learned on out-of-fold predictions.

    The trees also see how many ratings the user and the item have, and so learn whom to trust when.
    """

    def __init__(self, members: Mapping[str, Predictor], own: Mapping[str, np.ndarray]) -> None:
        self._members, self._own = members, dict(own)
        self._units = Units(*own["units"].tolist())
        self._statistics = Statistics.from_arrays(members["baseline"].arrays())

    @classmethod
    def fit(cls, ratings: Ratings, knn: KnnSettings) -> Self:
        _lightgbm()
        own = {"units": np.array(Units.of(ratings.matrix.values))}
        # Large data gives enough pairs from one fold of some of its users.
        among = of_some_users(ratings, _FOLDS * _MOST_PAIRS)
        needed = math.ceil(_FOLDS * _MOST_PAIRS / max(int(among.sum()), 1))
        tables, misses = [], []
        for fold in islice(rating_folds(ratings, _FOLDS, among), needed):
            trial = cls({name: kind.fit_roughly(fold.rest, knn) for name, kind in _MEMBERS.items()}, own)
            anchor, features, _ = trial._features(fold.rest, np.arange(ratings.matrix.row_count), fold.pairs)
            tables.append(features)
            misses.append(trial._units.standard(fold.values) - anchor)
            del trial, fold
        own |= _learn_correction(np.vstack(tables), np.concatenate(misses))
        return cls({name: kind.fit(ratings, knn) for name, kind in _MEMBERS.items()}, own)

    def arrays(self) -> dict[str, np.ndarray]:
        return self._own | _joined({name: member.arrays() for name, member in self._members.items()})

    @classmethod
    def readable(cls, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        members = {name: _MEMBERS[name].readable(own) for name, own in _members_in(arrays).items()}
        return _part(arrays, "") | _joined(members)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], ratings: Ratings, knn: KnnSettings) -> Self:
        members = {
            name: _MEMBERS[name].from_arrays(own, ratings, knn) for name, own in _members_in(arrays).items()
        }
        return cls(members, _part(arrays, ""))

    @cached_property
    def _trees(self) -> Any:
        return _lightgbm().Booster(model_str=self._own[TREES].tobytes().decode())

    def predict(
        self, profiles: Ratings, user_indices: np.ndarray, pairs: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        scores, features, fell_back = self._features(profiles, user_indices, pairs)
        scores += (features[:, : len(self._members)] * self._own["linear"]).sum(axis=1)
        if TREES in self._own and len(scores):
            scores += self._trees.predict(features, num_threads=1)
        return self._units.mean + self._units.spread * scores, fell_back

    def _features(
        self, profiles: Ratings, user_indices: np.ndarray, pairs: Pairs
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The anchor's timeless score, the features, and which pairs fall back."""
        (rows, item_indices, timestamps), standard = pairs, self._units.standard
        undated, first = (profiles, user_indices, Pairs(rows, item_indices)), self._members[_ANCHOR]
        timeless, fell_back = first.predict(*undated)
        timed = timeless if timestamps is None else first.predict(profiles, user_indices, pairs)[0]
        others = [member.predict(*undated)[0] for name, member in self._members.items() if name != _ANCHOR]
        anchor = standard(timeless)
        columns = [standard(ratings) - anchor for ratings in (*others, timed)] + [anchor]
        users = self._statistics.live(profiles.matrix)[1]
        for side, indices in (users, rows), (self._statistics.items, item_indices):
            counts, means, spreads, biases = (pick(column, indices, 0.0) for column in side)
            scaled = spreads / self._units.spread, biases / self._units.spread
            columns += [counts, np.where(counts > 0, standard(means), 0) - anchor, *scaled]
        return anchor, np.column_stack(columns), fell_back


def _learn_correction(features: np.ndarray, misses: np.ndarray) -> dict[str, np.ndarray]:
    """A linear correction and, with enough pairs, trees for what that leaves."""
    # The first features: each other member's disagreement with the anchor, and then the time's shift.
    count = len(_MEMBERS)
    checks = np.arange(len(misses)) >= 0.8 * len(misses)
    if features[:, count - 1].any():
        # A request may come without a time, so each pair is learned both ways.
        timeless = features.copy()
        timeless[:, count - 1] = 0
        features, misses, checks = np.vstack([features, timeless]), np.tile(misses, 2), np.tile(checks, 2)
    terms = features[:, :count]
    gram = np.einsum("pi,pj->ij", terms, terms) + _PENALTY * np.eye(count)
    linear = np.linalg.solve(gram, np.einsum("pi,p->i", terms, misses))
    if len(misses) < _FEWEST_PAIRS_FOR_TREES:
        return {"linear": linear}
    lightgbm, left = _lightgbm(), misses - (terms * linear).sum(axis=1)
    taught, checked = (lightgbm.Dataset(features[part], left[part]) for part in (~checks, checks))
    trees = lightgbm.train(_BOOSTING, taught, num_boost_round=400, valid_sets=[checked])
    return {"linear": linear, TREES: np.frombuffer(trees.model_to_string().encode(), np.uint8)}


def _lightgbm() -> Any:
    """The LightGBM module. It is imported late, since it takes a second and nothing else needs it."""
    try:
        import lightgbm
    except OSError as error:
        raise VicinoError(
            f"The `blend` predictor needs OpenMP (libgomp1, or libomp on macOS): {error}"
        ) from None
    return lightgbm


def _joined(members: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {f"{member}.{name}": array for member, arrays in members.items() for name, array in arrays.items()}


def _part(arrays: Mapping[str, np.ndarray], member: str) -> dict[str, np.ndarray]:
    """A member's arrays, or with "" the blend's own."""
    named = ((name.rpartition("."), array) for name, array in arrays.items())
    return {name: array for (owner, _, name), array in named if owner == member}


def _members_in(arrays: Mapping[str, np.ndarray]) -> dict[str, dict[str, np.ndarray]]:
    """Each member's arrays. A stored blend lacks the predictors that have been added since."""
    return {name: own for name in _MEMBERS if (own := _part(arrays, name))}
