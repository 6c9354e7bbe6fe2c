"""Fits the ranker's own predictor, which says how likely a user is to like an item."""

import numpy as np

from vicino_batch.training.interactions import Interactions
from vicino_core.models.model import Arrays
from vicino_core.numeric.arrays import SIMD_WIDTH
from vicino_core.numeric.csr import Csr
from vicino_core.settings.knn import KnnSettings
from vicino_engine.event_weights import EventWeights, verdicts_of
from vicino_engine.methods.learned.liking import PREFIX
from vicino_engine.predictors.asymmetric import Asymmetric
from vicino_engine.predictors.factors.gibbs import Plan
from vicino_engine.ratings import Ratings

_LEAST_DISLIKES, _MOST_PREFERENCES = 100, 2_000_000


class _Narrow(Asymmetric):
    """Has one SIMD vector per item at any size, since every list pays for the width."""

    @staticmethod
    def plan(rows: Csr, effort: float) -> Plan:
        return Plan.of(rows, effort)._replace(width=SIMD_WIDTH)


def liking_arrays(interactions: Interactions, event_weights: EventWeights) -> Arrays:
    """The predictor's arrays, from a bounded sample of the owners. A log with few dislikes gives none."""
    preferences = interactions.preferences
    if np.count_nonzero(preferences.strengths < 0) < _LEAST_DISLIKES:
        return {}
    verdicts = verdicts_of(preferences.ratings, preferences.strengths, event_weights)
    step = 1 + len(verdicts) // _MOST_PREFERENCES
    is_sampled = np.repeat(np.arange(len(interactions.lengths)) % step == 0, interactions.lengths)
    undated = Ratings(
        preferences.matrix(verdicts, interactions.item_count), np.zeros(len(verdicts), np.int64)
    )
    fitted = _Narrow.fit_roughly(undated.only(is_sampled & ~np.isnan(verdicts)), KnnSettings())
    return {PREFIX + name: array for name, array in fitted.arrays().items()}
