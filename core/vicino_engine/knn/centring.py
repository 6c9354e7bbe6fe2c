"""How ratings are weighted before they are compared: (rating − subject offset − feature offset) × root."""

import numpy as np

from vicino_core.settings.similarities import Centring
from vicino_engine.knn.statistics import Overall, Side


def subject_offsets(centring: Centring, subjects: Side) -> np.ndarray:
    if centring == "subject_mean":
        return subjects.means
    return subjects.biases if centring == "baseline" else np.zeros(len(subjects.counts))


def feature_offsets(centring: Centring, features: Side, overall: Overall) -> np.ndarray:
    if centring == "feature_mean":
        return features.means
    if centring == "baseline":
        return overall.mean + features.biases
    return np.full(len(features.counts), overall.median if centring == "median" else 0.0)


def iuf_roots(subject_counts: np.ndarray, feature_counts: np.ndarray) -> np.ndarray:
    """Per feature, the root of log(subjects / subjects that have it). Both factors of a term take it."""
    subjects = max(np.count_nonzero(subject_counts), 1)
    return np.sqrt(np.log(subjects / np.maximum(feature_counts, 1)))
