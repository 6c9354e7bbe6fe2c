"""Fits the network: a softmax over each query's candidates, in which the user's own pick should win."""

from dataclasses import dataclass

import numpy as np

from vicino_engine.methods.learned.candidates import CANDIDATE_COUNT
from vicino_engine.methods.learned.feature_registry import EVIDENCE_COUNT, FEATURES, FIXED_WEIGHTS
from vicino_engine.methods.learned.network import UNITS

_BATCH, _RIVALS = 128, 31
_MOST_EPOCHS, _MOST_STEPS = 16, 2_000
_ABSENCE_AT, _SWAPPED_ABSENCES = FEATURES.index("profile.absence"), 0.5
_RATE, _DECAY = 0.01, 0.1
# Added to the learned weight. In a log, people mostly go through what a page happens to show them, so the
# network alone gives less for a shared tag than one who has liked three westerns expects.
_TAGS_AT, _TAGS_BONUS = FEATURES.index("tags.liked"), 0.5


@dataclass(frozen=True)
class Examples:
    """What the network learns from: `chosen[e]` is to be preferred to all of `candidates[queries[e]]`."""

    chosen: np.ndarray  # examples × features
    weights: np.ndarray
    queries: np.ndarray
    candidates: np.ndarray  # queries × a sample of the candidates × features


def fixed_network() -> np.ndarray:
    """The linear network from which training starts, and which serves when there is too little to learn."""
    return np.array([[FIXED_WEIGHTS.get(name, 0) for name in FEATURES]], np.float32)


def with_counts(network: np.ndarray) -> np.ndarray:
    """A network that has never met a repeat, with the fixed weight for how often the user had the item."""
    network = network.copy()
    network[0, FEATURES.index("again.count")] = FIXED_WEIGHTS["again.count"]
    return network


def fit_network(examples: Examples) -> np.ndarray:
    """Train by Adam on sampled rivals.

    Evidence may only raise a score, so no rating can work against its meaning.
    """
    random = np.random.default_rng(0)
    _, width, feature_count = examples.candidates.shape
    rivals = examples.candidates.reshape(-1, feature_count)
    sample = rivals[:: 1 + len(rivals) // 50_000]
    centre, spread = sample.mean(0, np.float64), sample.std(0, np.float64)
    # A feature that never varied here gets no weight, whatever it does when served.
    scale = np.where(spread > 1e-3, 1 / np.maximum(spread, 0.02), 0)
    # Standardising is a linear map, since the last feature is always 1. It is applied to the weights.
    standardise = np.diag(scale)
    standardise[:, -1], standardise[-1, -1] = -centre * scale, 1
    standardise = standardise.astype(np.float32)

    signs = np.where(np.arange(UNITS + 1) % 2, 1, -1).astype(np.float32)
    weights = random.normal(0, 0.06, (UNITS + 1, feature_count)).astype(np.float32)
    weights[0] = 0.3 * fixed_network()[0] * spread
    gains = np.append(1, 0.25 * signs[1:]).astype(np.float32)
    signs[0] = 1
    steps = min(_MOST_STEPS, 50 + _MOST_EPOCHS * len(examples.chosen) // _BATCH)
    picks = random.choice(len(examples.chosen), (steps, _BATCH), p=examples.weights / examples.weights.sum())
    absences = examples.chosen[:, _ABSENCE_AT]
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for step, picked in enumerate(picks, start=1):
        rows = examples.queries[picked, None] * width + random.integers(0, width, (_BATCH, _RIVALS + 1))
        batch = rivals.take(rows, 0)
        batch[:, 0] = examples.chosen[picked]
        # Lists are also made at moments that the user did not choose, such as for a mailing. So a long
        # absence must not make the network give up on the profile.
        swapped = random.random(_BATCH) < _SWAPPED_ABSENCES
        batch[swapped, :, _ABSENCE_AT] = random.choice(absences, (swapped.sum(), 1))
        gradient = _gradient(weights @ standardise, gains, batch) @ standardise.T
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
        weights -= _RATE * min(1, 2 * (1 - step / steps)) * (move + _DECAY * weights)
        weights[:, :EVIDENCE_COUNT] = (
            np.maximum(weights[:, :EVIDENCE_COUNT] * signs[:, None], 0) * signs[:, None]
        )

    network = np.abs(gains)[:, None] * weights @ standardise
    network[0, _TAGS_AT] += _TAGS_BONUS
    network[0, -1] -= np.quantile(logits(network, sample), 0.99)  # so that a good score is about 1
    return network


def logits(network: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The network's output for any rows of features, as `logits_of` gives it for those of one profile."""
    hidden = rows @ network.T
    return hidden[..., 0] + hidden[..., 1::2].clip(0).sum(-1) - hidden[..., 2::2].clip(0).sum(-1)


def _gradient(weights: np.ndarray, gains: np.ndarray, batch: np.ndarray) -> np.ndarray:
    rows = batch.reshape(-1, batch.shape[-1])
    hidden = weights @ rows.T
    active = hidden > 0
    active[0] = True
    hidden *= active
    scores = (gains @ hidden).reshape(batch.shape[:2])
    scores[:, 1:] += np.log(CANDIDATE_COUNT / _RIVALS)  # each rival stands for several
    errors = np.exp(scores - scores.max(1, keepdims=True))
    errors /= errors.sum(1, keepdims=True)
    errors[:, 0] -= 1
    return gains[:, None] * (np.multiply(active, errors.ravel() / len(batch), out=hidden) @ rows)
