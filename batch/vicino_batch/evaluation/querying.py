"""Puts a split's queries to the contestants, who know only what came before each."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vicino_batch.evaluation.contestants import RankingContestant
from vicino_batch.evaluation.splits import Split
from vicino_core.arrow_rows import rows_in
from vicino_core.events.columns import DictColumn
from vicino_core.events.event import Event
from vicino_core.progress import Progress, silent
from vicino_engine.event_weights import EventWeights, strengths
from vicino_engine.in_process import InProcessRecommender
from vicino_engine.memory_profiles import MemoryProfiles


@dataclass(frozen=True)
class AskedQueries:
    """The queries of a split, and each contestant's lists for them.

    A query is a user and the items that they turned out to like, or else to rate low. It has one of them in a
    replay, a basket of them in a replay by baskets, and otherwise all.
    """

    users: np.ndarray  # per query
    is_low: np.ndarray  # per query, whether its items are those rated low
    wanted_by: np.ndarray  # per item, its query
    wanted: np.ndarray  # per item, its key
    lists: dict[str, np.ndarray]  # per contestant, queries × places of item keys


@dataclass(frozen=True)
class AskedPredictions:
    """The test ratings of a split, and each contestant's predictions of them."""

    users: np.ndarray
    ratings: np.ndarray
    predictions: dict[str, np.ndarray]
    fell_back: dict[str, np.ndarray]


def ask(
    split: Split,
    memory: MemoryProfiles,
    event_weights: EventWeights,
    rankers: Mapping[str, RankingContestant],
    predictors: Mapping[str, InProcessRecommender],
    n: int,
    most: int,
    seed: int,
    progress: Progress = silent,
) -> tuple[AskedQueries, AskedPredictions]:
    """Ask about at most `most` test events of a replay, or test users otherwise, chosen at random."""
    events = split.events
    records, owners = events.records[split.test], events.owner_indices()[split.test]
    units = _units(split, owners, records["timestamp"])
    chosen = np.random.default_rng(seed).permutation(np.unique(units[owners < len(events.user_ids)]))[:most]
    asked = np.isin(units, chosen)
    values = strengths(records, event_weights)
    is_liked = values > 0
    is_low = ~is_liked & _is_low(records, values, events.records["rating"][split.train], event_weights)
    judged = np.flatnonzero(asked & (is_liked | is_low)) if rankers else np.zeros(0, int)
    rated = np.flatnonzero(asked & ~np.isnan(records["rating"])) if predictors else np.zeros(0, int)
    _, firsts, wanted_by = np.unique(
        2 * units[judged] + is_low[judged], return_index=True, return_inverse=True
    )
    starts = judged[firsts]

    lists = {name: np.zeros((len(starts), n), np.uint64) for name in rankers}
    predictions = {name: np.zeros(len(rated)) for name in predictors}
    fell_back = {name: np.zeros(len(rated), bool) for name in predictors}
    user_ids = np.array(events.user_ids.to_pylist(), object)
    table, observed = events.to_table(split.test), 0

    moments = np.flatnonzero(np.diff(records["timestamp"], prepend=-1)) if split.is_replay else [0]
    for start, end in pairwise([*moments, len(records)]):
        now, rated_now = (slice(*np.searchsorted(rows, [start, end])) for rows in (starts, rated))
        if now.start == now.stop and rated_now.start == rated_now.stop:
            continue
        memory.observe(rows_in(table.slice(observed, start - observed), Event))
        observed = start
        users, list_of = np.unique(owners[starts[now]], return_inverse=True)
        for name, ranker in rankers.items() if len(users) else ():
            lists[name][now] = ranker.rank(user_ids[users].tolist(), n, not split.with_repeats)[list_of]
        if len(rows := rated[rated_now]):
            pairs = (
                DictColumn.used(events.user_ids, owners[rows]),
                DictColumn.used(events.item_ids, events.item_indices[split.test[rows]]),
            )
            for name, local in predictors.items():
                answers = local.predict_pairs(*pairs, records["timestamp"][rows])
                predictions[name][rated_now], fell_back[name][rated_now] = answers
        progress("Asking", end, len(records))

    queries = AskedQueries(owners[starts], is_low[starts], wanted_by, records["key"][judged], lists)
    return queries, AskedPredictions(
        owners[rated], records["rating"][rated].astype(float), predictions, fell_back
    )


def _units(split: Split, owners: np.ndarray, timestamps: np.ndarray) -> np.ndarray:
    """Per test event, a number that its query's others share. In a replay they rise with time."""
    if not split.is_replay:
        return owners.astype(np.int64)
    if not split.by_basket:
        return np.arange(len(owners))
    return np.unique(timestamps, return_inverse=True)[1] * split.events.owner_count + owners


def _is_low(
    records: np.ndarray, values: np.ndarray, trained: np.ndarray, event_weights: EventWeights
) -> np.ndarray:
    """Whether each event is a dislike, or is rated a standard deviation or more below the `trained` mean."""
    trained = trained[~np.isnan(trained)].clip(event_weights.low, event_weights.high)
    bar = trained.mean(dtype=np.float64) - trained.std(dtype=np.float64) if len(trained) else -np.inf
    return (records["rating"] <= bar) | (np.isnan(records["rating"]) & (values < 0))
