import numpy as np
import pytest

from vicino_batch.training.ranker.fitting import logits
from vicino_engine.methods.learned.feature_registry import FEATURE_COUNT, PROFILE_AT
from vicino_engine.methods.learned.network import UNITS, logits_of, packed


@pytest.mark.parametrize("units", [0, UNITS])
@pytest.mark.parametrize("items", [0, 1, 2, 3, 127])
def test_serving_scores_as_training_does(units, items):
    random = np.random.default_rng(0)
    network = random.standard_normal((1 + units, FEATURE_COUNT), np.float32)
    features = random.standard_normal((items, FEATURE_COUNT), np.float32)
    features[:, PROFILE_AT:] = features[:1, PROFILE_AT:]
    np.testing.assert_allclose(logits_of(packed(network), features), logits(network, features), atol=1e-3)
