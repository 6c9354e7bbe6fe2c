"""The measures. docs/evaluation.md defines each."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from vicino_batch.evaluation.contestants import NO_ITEM
from vicino_batch.evaluation.querying import AskedQueries
from vicino_batch.training.run import Training
from vicino_core.numeric.hash_table import look_up, lookup_of
from vicino_engine.long_tail import HEAD_SHARE
from vicino_engine.ndcg import ndcg

_LISTS_FOR_DIVERSITY = 1_000
_PLACES_FOR_DIVERSITY = 20
_EVENTS_FOR_DIVERSITY = 1_000_000


class Estimate(NamedTuple):
    """A mean with its 95% interval."""

    mean: float
    low: float
    high: float


def estimate(values: np.ndarray, users: np.ndarray) -> Estimate:
    """The mean with its 95% interval. One user's values are alike, so the error is worked out by user."""
    mean = float(values.mean())
    distinct, user_of = np.unique(users, return_inverse=True)
    if len(distinct) < 2:
        return Estimate(mean, -np.inf, np.inf)
    spread = np.square(np.bincount(user_of, values - mean)).sum() * len(distinct) / (len(distinct) - 1)
    margin = float(special.stdtrit(len(distinct) - 1, 0.975) * np.sqrt(spread) / len(values))
    return Estimate(mean, mean - margin, mean + margin)


def _hits(queries: AskedQueries, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each place holds a wanted item, and how many distinct items each query wants."""
    # Keys are hashes, so adding the query's number makes one number of the two.
    wanted, firsts = np.unique(queries.wanted + queries.wanted_by.astype(np.uint64), return_index=True)
    offered = lists + np.arange(len(lists), dtype=np.uint64)[:, None]
    return np.isin(offered, wanted), np.bincount(queries.wanted_by[firsts], minlength=len(lists))


def accuracy(queries: AskedQueries, name: str) -> dict[str, np.ndarray]:
    """NDCG, recall, precision and serendipity of one method's lists, with a value per query."""
    lists = queries.lists[name]
    hits, wanted_counts = _hits(queries, lists)
    measures = {
        "ndcg": ndcg(hits, wanted_counts),
        "recall": hits.sum(1) / wanted_counts,
        "precision": hits.mean(1),
    }
    if "popular" in queries.lists:
        numbers = np.arange(len(lists), dtype=np.uint64)[:, None]
        obvious = np.isin(lists + numbers, queries.lists["popular"] + numbers)
        measures["serendipity"] = (hits & ~obvious).sum(1) / wanted_counts
    return measures


class BeyondAccuracy:
    """The measures that look at the lists alone, against the training events."""

    def __init__(self, training: Training) -> None:
        preferences, self._item_count = training.preferences, training.item_count
        self._lookup = lookup_of(training.keys)
        owner_count = len(preferences.indptr) - 1
        # The extra entry at the end, which index -1 finds, is for items that training never met.
        counts = np.bincount(preferences.item_indices, minlength=self._item_count + 1)
        self._surprise = -np.log2(counts.clip(1) / max(owner_count, 1))
        self._in_tail = np.ones(len(counts), bool)
        self._in_tail[np.argsort(-counts, kind="stable")[: int(HEAD_SHARE * self._item_count)]] = False

        ones = np.ones(len(preferences.item_indices), np.float32)
        had = preferences.matrix(ones, len(counts)).to_scipy()
        had = had[:: 1 + len(ones) // _EVENTS_FOR_DIVERSITY].T.tocsr()
        self._unit_rows = sparse.diags(1 / np.sqrt(np.diff(had.indptr).clip(1))) @ had

    def measure(self, lists: np.ndarray) -> dict[str, float]:
        """Coverage, diversity, novelty and the long tail's share of lists of item keys."""
        filled = lists != NO_ITEM
        if not filled.any():
            return {}
        indices = look_up(self._lookup, lists.ravel()).reshape(lists.shape)
        shown = indices[filled]
        return {
            "coverage": len(np.unique(shown[shown >= 0])) / max(self._item_count, 1),
            "diversity": self._diversity(indices, filled),
            "novelty": float(self._surprise[shown].mean()),
            "long_tail": float(self._in_tail[shown].mean()),
        }

    def _diversity(self, indices: np.ndarray, filled: np.ndarray) -> float:
        sample = slice(None, None, 1 + (len(indices) - 1) // _LISTS_FOR_DIVERSITY)
        places = np.array(list(combinations(range(min(indices.shape[1], _PLACES_FOR_DIVERSITY)), 2)), int)
        pairs = indices[sample][:, places][filled[sample][:, places].all(-1)] if len(places) else places
        if not len(pairs):
            return float("nan")
        distinct, counts = np.unique(np.sort(pairs), axis=0, return_counts=True)
        cosines = [
            np.asarray(self._unit_rows[some[:, 0]].multiply(self._unit_rows[some[:, 1]]).sum(1)).ravel()
            for some in np.array_split(distinct, 1 + len(distinct) // 2_000)
        ]
        return float(1 - np.average(np.concatenate(cosines), weights=counts))
