"""The model's part `auto`, and the notes on what it learned."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from vicino_batch.auto.fold import Fold
from vicino_batch.auto.knowledge import knowledge_of
from vicino_batch.auto.network import Examples, fit_network, fixed_network, logits
from vicino_batch.auto.timeline import Timeline
from vicino_batch.training import Training
from vicino_core.model.model import Arrays, Table
from vicino_core.ranking.auto.network import packed
from vicino_core.ranking.auto.scoring import rank_by_network
from vicino_core.ranking.auto.signals import FEATURE_COUNT, FEATURES, TABLE_NAMES
from vicino_core.ranking.pinned import pinned
from vicino_core.ranking.ranked import NOTHING_RANKED
from vicino_core.ranking.shelf import Shelf
from vicino_core.ranking.steps import new_lists, new_scratch
from vicino_core.ranking.summing import EMPTY_TABLE, PROFILE_SEEDS, rank_by_sums

_LEAST_EVENTS, _LEAST_EXAMPLES = 1_000, 200
_MOST_QUESTIONS, _MOST_VALIDATED = 20_000, 1_500
_KEPT_RIVALS = 48
_TRIAL_STEPS, _STEPS = 500, 1_500
_TAUGHT_PERCENT = 75  # of the last fold; the rest validates
_LEAST_REPEAT_SHARE = 0.02
_LIST_LENGTH = 10
_STEP = "Ranker"


def learn(training: Training, tables: list[Table]) -> Arrays:
    # The matrices are small, so BLAS threads would only spin, and make the result depend on the machine.
    with threadpool_limits(1, "blas"):
        networks, training.notes["auto"] = _networks(training)
        knowledge = knowledge_of(training.history, tables)
    training.progress(_STEP, 1, 1)
    return {**knowledge, "network": networks[0], "network_with_seen": networks[-1]}


def _networks(training: Training) -> tuple[list[np.ndarray], dict[str, Any]]:
    """One for lists of unseen items and, where people repeat themselves, one for lists with seen items."""
    fixed = [fixed_network()], {"learned": False}
    timeline = Timeline.of(training)
    if len(timeline.records) < _LEAST_EVENTS:
        return fixed
    spans, earlier = timeline.folds(), timeline.earlier_places(timeline.item_indices)
    shelf = Shelf(
        training.snapshot.item_ids, training.keys, np.zeros(training.item_count), training.catalogue
    )
    kinds = [False, True] if (earlier >= 0).mean() >= _LEAST_REPEAT_SHARE else [False]
    lessons = {with_seen: _Lessons() for with_seen in kinds}
    for number, span in enumerate(spans, start=1):
        training.progress(_STEP, number - 1, len(spans) + 1)
        fold = Fold(timeline, *span, earlier, shelf)
        part = slice(_TAUGHT_PERCENT if number == len(spans) else None)
        for with_seen in kinds:
            lessons[with_seen].add(
                map(fold.examine, fold.questions(with_seen, _MOST_QUESTIONS // len(spans), part))
            )
    if lessons[False].count < _LEAST_EXAMPLES:
        return fixed

    held_back = slice(_TAUGHT_PERCENT, None)
    questions, scores = _validate(fold, held_back, fit_network(lessons[False].examples(), _TRIAL_STEPS))
    notes: dict[str, Any] = {
        "split": "time" if timeline.dated else "random",
        "folds": len(spans),
        "questions": questions,
    }
    notes |= {"ndcg": scores, "learned": scores["auto"] >= scores["fixed weights"]}
    if not notes["learned"]:
        return fixed[0], notes
    # The newest events say most about tomorrow, so the networks that serve learn from them as well.
    networks: list[np.ndarray] = []
    for with_seen in reversed(kinds):
        lessons[with_seen].add(map(fold.examine, fold.questions(with_seen, _MOST_VALIDATED, held_back)))
        examples = lessons.pop(with_seen).examples()
        networks.insert(0, fit_network(examples, _STEPS))
    return networks, notes | {"examples": len(examples.chosen), "signals": _importance(networks[0], examples)}


class _Lessons:
    def __init__(self) -> None:
        self.count = 0
        self._random = np.random.default_rng(0)
        self._chosen: list[np.ndarray] = []
        self._weights: list[np.ndarray] = []
        self._shortlisted = np.empty(
            (_MOST_QUESTIONS + _MOST_VALIDATED, _KEPT_RIVALS, FEATURE_COUNT), np.float32
        )

    def add(self, examined: Iterable[tuple[np.ndarray, np.ndarray] | None]) -> None:
        for features, strengths in filter(None, examined):
            # An even sample from a random start: a shortlist's order follows its sources.
            kept = (np.arange(_KEPT_RIVALS) + self._random.random()) * (len(features) / _KEPT_RIVALS)
            self._shortlisted[len(self._chosen)] = features[kept.astype(int)]
            self._chosen.append(features[strengths > 0])
            # Any liked rating counts in full, and a mere view for less.
            self._weights.append(np.minimum(2 * strengths[strengths > 0], 1))
            self.count += len(self._weights[-1])

    def examples(self) -> Examples:
        questions = np.repeat(np.arange(len(self._chosen)), [len(rows) for rows in self._chosen])
        weights = np.concatenate(self._weights, dtype=np.float64)
        return Examples(
            np.concatenate(self._chosen), weights, questions, self._shortlisted[: len(self._chosen)]
        )


def _validate(fold: Fold, part: slice, network: np.ndarray) -> tuple[int, dict[str, float]]:
    """NDCG per liked event, from the scorer's own calls."""
    networks = {"auto": packed(network), "fixed weights": packed(fixed_network())}
    tables = dict(zip(TABLE_NAMES[:2], fold.tables, strict=False)) | {
        "trending": EMPTY_TABLE,
        "popular": EMPTY_TABLE,
    }
    gains, count = np.zeros(len(networks) + len(tables)), 0
    discounts = 1 / np.log2(np.arange(_LIST_LENGTH) + 2)
    scratch = new_scratch(len(fold.shelf))
    lists = [new_lists(1, _LIST_LENGTH) for _ in gains]
    by_network, by_sums = pinned(rank_by_network), pinned(rank_by_sums)
    for profile, wanted, _, signals, choice in fold.questions(False, _MOST_VALIDATED, part):
        asked = profile, fold.taste, fold.shelf.lookup
        for weights, out in zip(networks.values(), lists, strict=False):
            by_network(*asked, signals, weights, choice, scratch, out)
        for (name, table), out in zip(tables.items(), lists[len(networks) :], strict=True):
            fillers = choice._replace(trending=NOTHING_RANKED) if name == "popular" else choice
            by_sums(*asked, table, PROFILE_SEEDS, fillers, scratch, out)
        offered = np.concatenate([out.item_indices for out in lists])
        gains += (offered[:, :, None] == wanted).sum(2) @ discounts
        count += len(wanted)
    return count, dict(zip([*networks, *tables], (gains / max(count, 1)).round(4).tolist(), strict=True))


def _importance(network: np.ndarray, examples: Examples) -> dict[str, float]:
    """Each group of features' share in how scores differ within a shortlist, greatest first."""
    rows = examples.shortlisted[:: 1 + len(examples.shortlisted) // 300]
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
