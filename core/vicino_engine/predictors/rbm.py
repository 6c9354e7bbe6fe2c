"""A conditional restricted Boltzmann machine for ratings (Salakhutdinov, Mnih and Hinton, 2007)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr, rows_of_entries
from vicino_core.numeric.jit import jit_inner, jit_noalloc
from vicino_engine.knn.statistics import Statistics
from vicino_engine.predictors.contract import Pairs
from vicino_engine.predictors.factors.least_squares import add_row, dot, dots
from vicino_engine.predictors.latent import LatentModel
from vicino_engine.predictors.levels import levels_of
from vicino_engine.ratings import Ratings

_HIDDEN = 64
_RATE, _BIAS_RATE, _LEVEL_RATE = 0.001, 0.005, 0.0005
_ITEM_PENALTY, _USER_PENALTY = 100.0, 5.0
_BIAS_GAIN = 1.3  # a field moves the mean rating by the rating's variance, which is about 1 / this
_RATINGS_SHOWN, _FEWEST_EPOCHS, _MOST_EPOCHS = 100_000_000, 5, 40
_CHANCES = 2**16  # random numbers per epoch, used in a ring
_SEEN, _DRAWN, _DREAMT = range(3)  # the hidden layer's three states in a step


class _Machine(NamedTuple):
    weights: np.ndarray
    biases: np.ndarray
    hidden_biases: np.ndarray
    level_biases: np.ndarray


class Rbm(LatentModel):
    """Each rated item is a softmax unit over the levels z, joined to hidden units h of ±1:

        P(z | h) ∝ exp(c_z + z·(b_i + g·b_u + w_i·h))      E[h | ratings] = tanh(a + Σ (z_j − base_j)·w_j)

    An item's weights are shared by its levels, in proportion to z, which takes far fewer ratings to learn
    than a set per level. The machine is conditioned on the user's bias b_u.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(arrays)
        self._weights = read_only(arrays["item_weights"], np.float32)
        self._levels, self._level_biases = arrays["levels"], arrays["level_biases"]

    @classmethod
    def learn(cls, ratings: Ratings, effort: float) -> dict[str, np.ndarray]:
        rows, random = ratings.matrix, np.random.default_rng(0)
        cuts, levels = levels_of(rows.values)
        level_of = np.searchsorted(cuts, rows.values).astype(np.uint8)
        counts = np.bincount(level_of, minlength=len(levels)) + 1
        level_biases, bases = np.log(counts / counts.sum()), Statistics.of(rows).items.biases
        machine = _Machine(
            0.01 * random.standard_normal((rows.column_count, _HIDDEN), np.float32),
            _BIAS_GAIN * bases,
            np.zeros((1, _HIDDEN), np.float32),
            level_biases,
        )
        machine.weights[-1] = 0
        decays = _ITEM_PENALTY / np.maximum(np.bincount(rows.indices, minlength=rows.column_count), 1)
        data = *rows[:3], level_of, *_surprises(rows, bases), levels, decays
        longest = np.diff(rows.indptr).max(initial=0)
        scratch = np.empty((3, _HIDDEN), np.float32), np.empty(len(levels)), np.empty(longest)
        epochs = min(_RATINGS_SHOWN / (len(level_of) + 1), _MOST_EPOCHS)
        for pace in np.linspace(1, 0.05, max(round(effort * epochs), _FEWEST_EPOCHS)):
            order, chances = random.permutation(rows.row_count), random.random(_CHANCES)
            _contrastive_divergence(order, chances, pace, *data, machine, *scratch)
        return {
            "item_weights": machine.weights,
            "item_bias": machine.biases,
            "item_base": bases,
            "hidden_biases": machine.hidden_biases,
            "levels": levels,
            "level_biases": machine.level_biases,
        }

    def score(self, live: Ratings, pairs: Pairs) -> np.ndarray:
        rows, item_indices, _ = pairs
        surprises, user_biases = _surprises(live.matrix, self._arrays["item_base"])
        inputs = np.repeat(self._arrays["hidden_biases"], live.matrix.row_count, axis=0)
        _add_inputs(live.matrix.indptr, live.matrix.indices, surprises, self._weights, inputs)
        fields = dots(np.tanh(inputs), rows, self._weights, item_indices)
        fields += self._arrays["item_bias"][item_indices] + _BIAS_GAIN * user_biases[rows]
        logits = self._level_biases + fields[:, None] * self._levels
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return (odds * self._levels).sum(axis=1) / odds.sum(axis=1)


def _surprises(rows: Csr, bases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each rating less its baseline, which keeps long profiles from saturating; and the users' biases."""
    lengths, rests = np.diff(rows.indptr), rows.values - bases[rows.indices]
    owners = rows_of_entries(rows.indptr)
    biases = np.bincount(owners, rests, len(lengths)) / (_USER_PENALTY + lengths)
    return (rests - biases[owners]).astype(np.float32), biases


@jit_noalloc
def _add_inputs(
    indptr: np.ndarray, items: np.ndarray, surprises: np.ndarray, weights: np.ndarray, inputs: np.ndarray
) -> None:
    for row in range(len(inputs)):
        for at in range(indptr[row], indptr[row + 1]):
            add_row(inputs, row, surprises[at], weights, items[at])


@jit_inner
def _soften(field: float, levels: np.ndarray, level_biases: np.ndarray, odds: np.ndarray) -> None:
    """Fill `odds` with each level's probability."""
    total, most = 0.0, max(field * levels[0], field * levels[len(levels) - 1])
    for level in range(len(levels)):
        odds[level] = np.exp(np.float32(level_biases[level] + field * levels[level] - most))
        total += odds[level]
    for level in range(len(levels)):
        odds[level] /= total


@jit_noalloc
def _contrastive_divergence(
    order: np.ndarray,
    chances: np.ndarray,
    pace: float,
    indptr: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    level_of: np.ndarray,
    surprises: np.ndarray,
    user_biases: np.ndarray,
    levels: np.ndarray,
    decays: np.ndarray,
    machine: _Machine,
    hidden: np.ndarray,
    odds: np.ndarray,
    dreams: np.ndarray,
) -> None:
    """One epoch, a user at a time: move towards the real ratings, and away from those dreamt from them."""
    weights, biases, hidden_biases, level_biases = machine
    rate, bias_rate, level_rate, luck = pace * _RATE, pace * _BIAS_RATE, pace * _LEVEL_RATE, 0
    for user in order:
        start, stop = indptr[user], indptr[user + 1]
        for unit in range(hidden.shape[1]):
            hidden[_SEEN, unit] = hidden[_DREAMT, unit] = hidden_biases[0, unit]
        for at in range(start, stop):
            add_row(hidden, _SEEN, surprises[at], weights, items[at])
        for unit in range(hidden.shape[1]):
            hidden[_SEEN, unit] = np.tanh(hidden[_SEEN, unit])
            luck = (luck + 1) % _CHANCES
            hidden[_DRAWN, unit] = 1.0 if 2 * chances[luck] - 1 < hidden[_SEEN, unit] else -1.0
        for at in range(start, stop):
            item = items[at]
            field = biases[item] + _BIAS_GAIN * user_biases[user] + dot(hidden, _DRAWN, weights, item)
            _soften(field, levels, level_biases, odds)
            luck = (luck + 1) % _CHANCES
            left, drawn, expected = chances[luck], 0, 0.0
            level_biases[level_of[at]] += level_rate
            for level in range(len(levels)):
                drawn = level if left >= 0 else drawn
                left -= odds[level]
                expected += odds[level] * levels[level]
                level_biases[level] -= level_rate * odds[level]
            biases[item] += bias_rate * (values[at] - expected)
            dreams[at - start] = surprises[at] + levels[drawn] - values[at]
            add_row(hidden, _DREAMT, dreams[at - start], weights, item)
        for unit in range(hidden.shape[1]):
            hidden[_DREAMT, unit] = np.tanh(hidden[_DREAMT, unit])
            hidden_biases[0, unit] += bias_rate * (hidden[_SEEN, unit] - hidden[_DREAMT, unit])
        for at in range(start, stop):
            item = items[at]
            add_row(weights, item, -rate * decays[item], weights, item)
            add_row(weights, item, rate * surprises[at], hidden, _SEEN)
            add_row(weights, item, -rate * dreams[at - start], hidden, _DREAMT)
