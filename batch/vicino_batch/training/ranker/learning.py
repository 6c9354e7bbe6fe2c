"""The model's part `auto`, and the notes on what it learned."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from vicino_batch.training.ranker.fitting import Examples, fit_network, fixed_network, logits, with_counts
from vicino_batch.training.ranker.fold import Examined, ReplayFold
from vicino_batch.training.ranker.item_arrays import item_arrays_of
from vicino_batch.training.ranker.liking import liking_arrays
from vicino_batch.training.ranker.timeline import Timeline
from vicino_batch.training.run import Training
from vicino_core.models.model import Arrays
from vicino_core.numeric.csr import EMPTY_MATRIX, Csr
from vicino_core.numeric.jit import typed_once
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.lists import NO_SCORED_ITEMS, new_lists, new_scratch
from vicino_engine.methods.learned.feature_registry import FEATURE_COUNT, FEATURES, TABLE_NAMES
from vicino_engine.methods.learned.network import packed
from vicino_engine.methods.learned.scoring import rank_by_network
from vicino_engine.methods.summing import PROFILE_ROWS, rank_by_sums
from vicino_engine.ndcg import ndcg

_LEAST_EVENTS, _LEAST_EXAMPLES = 1_000, 200
_MOST_QUERIES, _MOST_VALIDATED = 20_000, 1_500
_KEPT_RIVALS = 48
_TAUGHT_PERCENT = 75  # of the last fold; the rest validates
_LEAST_REPEAT_SHARE = 0.02
_LIST_LENGTH = 10
_STEP = "Ranker"


def learn(training: Training, tables: list[Csr]) -> Arrays:
    """Train the ranker, and return the model's part `auto`. What was measured goes into the notes."""
    # The matrices are small, so BLAS threads would only spin, and make the result depend on the machine.
    with threadpool_limits(1, "blas"):
        networks, training.notes["auto"] = _networks(training)
        item_arrays = item_arrays_of(training.interactions, tables)
    liking = liking_arrays(training.interactions, training.event_weights)
    training.progress(_STEP, 1, 1)
    return {**item_arrays, **liking, "network": networks[0], "network_with_seen": networks[-1]}


def _networks(training: Training) -> tuple[list[np.ndarray], dict[str, Any]]:
    """The networks and their notes: one for unseen items and, where people repeat, one for lists with seen
    items.
    """
    fixed = [fixed_network()], {"learned": False}
    timeline = Timeline.of(training)
    if len(timeline.records) < _LEAST_EVENTS:
        return fixed
    spans, earlier = timeline.folds(), timeline.earlier_places(timeline.item_indices)
    part = {"keys": training.keys, "likes": np.zeros(training.item_count), "centre": training.vector_centre}
    item_index = ItemIndex(training.snapshot.item_ids, part, training.catalogue)
    kinds = [False, True] if (earlier >= 0).mean() >= _LEAST_REPEAT_SHARE else [False]
    training_sets = {with_seen: _TrainingSet(by_basket=with_seen) for with_seen in kinds}
    for number, span in enumerate(spans, start=1):
        training.progress(_STEP, number - 1, len(spans) + 1)
        fold = ReplayFold(timeline, *span, earlier, item_index)
        taught = slice(_TAUGHT_PERCENT if number == len(spans) else None)
        for with_seen in kinds:
            training_sets[with_seen].add(
                map(fold.examine, fold.queries(with_seen, _MOST_QUERIES // len(spans), taught))
            )
    if training_sets[False].count < _LEAST_EXAMPLES:
        return fixed

    # The networks that are validated are those that serve.
    examples = training_sets.pop(False).examples()
    network = fit_network(examples)
    queries, scores = _validate(fold, False, network)
    notes: dict[str, Any] = {"split": "time" if timeline.dated else "random", "folds": len(spans)}
    notes |= {"questions": queries, "ndcg": scores, "learned": scores["auto"] >= scores["fixed weights"]}
    if notes["learned"]:
        notes |= {"examples": len(examples.chosen), "signals": _importance(network, examples)}
    networks = [network, with_counts(network)] if notes["learned"] else fixed[0] * 2
    del examples
    if True in training_sets and training_sets[True].count >= _LEAST_EXAMPLES:
        network = fit_network(training_sets.pop(True).examples())
        scores = notes["ndcg_with_seen"] = _validate(fold, True, network)[1]
        networks[1] = network if scores["auto"] >= scores["fixed weights"] else fixed_network()
    return networks, notes


class _TrainingSet:
    def __init__(self, by_basket: bool) -> None:
        self.count, self._by_basket = 0, by_basket
        self._random = np.random.default_rng(0)
        self._chosen: list[np.ndarray] = []
        self._weights: list[np.ndarray] = []
        self._rivals = np.empty((_MOST_QUERIES, _KEPT_RIVALS, FEATURE_COUNT), np.float32)

    def add(self, examined: Iterable[Examined | None]) -> None:
        for features, strengths, size in filter(None, examined):
            is_liked = strengths > 0
            # An even sample from a random start: the candidates come in the order of their sources.
            kept = (np.arange(_KEPT_RIVALS) + self._random.random()) * (len(features) / _KEPT_RIVALS)
            self._rivals[len(self._chosen)] = features[kept.astype(int)]
            self._chosen.append(features[is_liked])
            # Any liked rating counts in full, and a mere view for less.
            self._weights.append(np.minimum(2 * strengths[is_liked], 1))
            if self._by_basket:  # a list has ten places, however large the basket
                self._weights[-1] /= np.sqrt(size)
            self.count += len(self._weights[-1])

    def examples(self) -> Examples:
        return Examples(
            np.concatenate(self._chosen),
            np.concatenate(self._weights, dtype=np.float64),
            np.repeat(np.arange(len(self._chosen)), [len(rows) for rows in self._chosen]),
            self._rivals[: len(self._chosen)],
        )


def _validate(fold: ReplayFold, with_seen: bool, network: np.ndarray) -> tuple[int, dict[str, float]]:
    """How many liked events were held back, and each method's NDCG on them, by the scorer's own kernels."""
    networks = {"auto": packed(network), "fixed weights": packed(fixed_network())}
    tables = dict(zip(TABLE_NAMES[:2], fold.tables, strict=False)) | {
        "trending": EMPTY_MATRIX,
        "popular": EMPTY_MATRIX,
    }
    gains, count = np.zeros(len(networks) + len(tables)), 0
    scratch = new_scratch(len(fold.item_index))
    lists = [new_lists(1, _LIST_LENGTH) for _ in gains]
    by_network, by_sums = typed_once(rank_by_network), typed_once(rank_by_sums)
    held_back = fold.queries(with_seen, _MOST_VALIDATED, slice(_TAUGHT_PERCENT, None))
    for profile, wanted, _, inputs, filters in held_back:
        asked = profile, fold.event_weights, fold.item_index.lookup
        for weights, out in zip(networks.values(), lists, strict=False):
            by_network(*asked, inputs, weights, fold.liking, filters, scratch, out)
        for (name, table), out in zip(tables.items(), lists[len(networks) :], strict=True):
            fillers = filters._replace(trending=NO_SCORED_ITEMS) if name == "popular" else filters
            by_sums(*asked, table, PROFILE_ROWS, fillers, scratch, out)
        offered = np.concatenate([out.item_indices for out in lists])
        gains += ndcg(offered == wanted[:, None, None]).sum(0)
        count += len(wanted)
    return count, dict(zip([*networks, *tables], (gains / max(count, 1)).round(4).tolist(), strict=True))


def _importance(network: np.ndarray, examples: Examples) -> dict[str, float]:
    """Each signal's share in how scores differ among a query's candidates, greatest first."""
    rows = examples.candidates[:: 1 + len(examples.candidates) // 300]
    groups = np.array([name.partition(".")[0] for name in FEATURES])
    whole, level = logits(network, rows), rows.mean(1, keepdims=True)
    effects = {
        group: float((whole - logits(network, np.where(groups == group, level, rows))).std(1).mean())
        for group in dict.fromkeys(groups.tolist())
    }
    total = sum(effects.values()) or 1
    shares = {
        group: round(effects[group] / total, 3) for group in sorted(effects, key=effects.__getitem__)[::-1]
    }
    return {group: share for group, share in shares.items() if share}
