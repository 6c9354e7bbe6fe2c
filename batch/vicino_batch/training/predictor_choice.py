"""How `auto` chooses: the cheapest predictor that a trial cannot tell from the best."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vicino_core.progress import Progress, silent
from vicino_core.settings.knn import KnnSettings
from vicino_engine.predictors.holdout import rating_folds, sample
from vicino_engine.predictors.latent import Units
from vicino_engine.predictors.registry import predictor_class
from vicino_engine.ratings import Ratings

_FEWEST_RATINGS, _MOST_TRIAL_RATINGS, _FOLDS = 120, 1_000_000, 6
# The budget, cheapest first: up to how many ratings each is tried. It counts ratings and not seconds, so that
# the same data gives the same choice. The other predictors would not repay their share of every build.
# A trial on a sample understates what factors learn from the whole, so `baseline` may not win one.
BUDGET = {
    "baseline": _MOST_TRIAL_RATINGS,
    "svd": np.inf,
    "asymmetric": np.inf,
    "item_knn": _MOST_TRIAL_RATINGS,
}


def choose_predictor(ratings: Ratings, knn: KnnSettings, progress: Progress = silent) -> dict[str, Any]:
    """Try the predictors on held-out ratings. Returns the choice as `name`, and what was measured."""
    count = len(ratings.matrix.values)
    if count < _FEWEST_RATINGS:
        return {"name": "baseline", "reason": f"A trial needs {_FEWEST_RATINGS} ratings."}
    fold, units = (
        next(rating_folds(sample(ratings, _MOST_TRIAL_RATINGS), _FOLDS)),
        Units.of(ratings.matrix.values),
    )
    truth = fold.values.clip(units.low, units.high).astype(np.float64)
    names, errors = [name for name, most in BUDGET.items() if count <= most], {}
    for done, name in enumerate(names):
        progress("Choosing a predictor", done, len(names))
        predictions = fold.predictions(predictor_class(name).fit_roughly(fold.rest, knn))
        errors[name] = np.square(predictions.clip(truth.min(), truth.max()) - truth)
    progress("Choosing a predictor", len(names), len(names))
    return cheapest_within_noise(errors, fold.pairs.rows)


def cheapest_within_noise(squared_errors: Mapping[str, np.ndarray], users: np.ndarray) -> dict[str, Any]:
    """The first predictor that is at most one standard error behind the best, on the same ratings.

    One user's errors go together, so the standard error is taken over users.
    """
    rmse = {name: float(np.sqrt(errors.mean())) for name, errors in squared_errors.items()}
    best, trials = min(rmse, key=rmse.__getitem__), {}
    for name, errors in squared_errors.items():
        excess = errors - squared_errors[best]
        noise = np.sqrt(np.square(np.bincount(users, excess - excess.mean())).sum()) / len(users)
        trials[name] = {"rmse": rmse[name], "noise": float(noise / ((rmse[name] + rmse[best]) or 1))}
    chosen = next(name for name, trial in trials.items() if trial["rmse"] <= rmse[best] + trial["noise"])
    return {"name": chosen, "held_out": len(users), "trials": trials}
