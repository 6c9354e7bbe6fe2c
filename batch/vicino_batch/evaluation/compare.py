"""A whole comparison: from events and contestants to one table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field

from vicino_batch.evaluation import splits
from vicino_batch.evaluation.contestants import Contestants, name_of
from vicino_batch.evaluation.measures import BeyondAccuracy, accuracy, estimate
from vicino_batch.evaluation.querying import AskedPredictions, ask
from vicino_batch.evaluation.splits import Split
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.events.snapshot import Snapshot
from vicino_core.progress import Progress, silent
from vicino_core.settings import Settings
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_engine.requests import Length

BASELINES = ("trending", "popular")
DEFAULT_METHODS = ("auto", "item_knn", "user_knn")
DEFAULT_PREDICTORS = ("auto", "item_knn", "user_knn")

_WITH_INTERVALS = ("ndcg", "recall", "precision", "serendipity", "rmse", "mae")
_MEASURES = [
    *(name + end for name in _WITH_INTERVALS for end in ("", "_low", "_high")),
    *("coverage", "diversity", "novelty", "long_tail", "fallbacks", "disliked_ndcg"),
]
RESULT_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("split", "task", "method"), pa.string()),
        **dict.fromkeys(("questions", "users"), pa.int64()),
        **dict.fromkeys(_MEASURES, pa.float64()),
    }
)


class EvaluationProtocol(BaseModel):
    """How the events are split, and how much is asked."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    split: Literal["auto", "replay", "holdout", "kfold"] = Field(
        default="auto", description="`auto` is a replay in time where there are timestamps, else `holdout`."
    )
    n: Length = 10
    test_share: float | None = Field(
        default=None, gt=0, lt=1, description="The share that tests: 0.1 in a replay, 0.2 in a holdout."
    )
    folds: int = Field(default=5, ge=2, le=100, description="For `kfold`.")
    seed: int = Field(default=0, ge=0, description="For the random splits and samples.")
    sample: int = Field(
        default=50_000,
        ge=1,
        description="Ask about at most this many events of a replay, or users otherwise.",
    )


def compare(
    events: pa.Table,
    catalogue: Catalogue,
    settings: Settings,
    protocol: EvaluationProtocol,
    methods: Sequence[Any] | None = None,
    predictors: Sequence[Any] | None = None,
    test: pa.Table | None = None,
    progress: Progress = silent,
) -> pa.Table:
    """Evaluate the contestants: a row per split and contestant.

    With none named, the usual ones are compared.
    """
    if methods is None and predictors is None:
        methods, predictors = DEFAULT_METHODS, DEFAULT_PREDICTORS
    ranking = _named([*methods, *BASELINES]) if methods else {}
    rating = _named([*predictors, "baseline"]) if predictors else {}
    rows: list[dict[str, Any]] = []
    for name, parts in _splits(events, test, protocol):
        scores = _Scores()
        for split in parts:
            scores.add(split, catalogue, settings, protocol, ranking, rating, progress)
        rows += ({"split": name, **row} for row in scores.rows())
    if not rows:
        cause = (
            "no ratings to test predictors on" if not ranking else "too few events: none is left to test on"
        )
        raise VicinoError(f"There are {cause}.")
    return pa.Table.from_pylist(rows, RESULT_SCHEMA)


def _named(contestants: Iterable[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for contestant in contestants:
        if named.setdefault(name := name_of(contestant), contestant) != contestant:
            raise VicinoError(f"Two of the models are called {name}. Give each its own `name`.")
    return named


def _splits(
    table: pa.Table, test: pa.Table | None, protocol: EvaluationProtocol
) -> Iterator[tuple[str, Iterable[Split]]]:
    if test is not None:
        if protocol.split != "auto":
            raise VicinoError("Give a test file or a split, not both.")
        yield "test file", [splits.given(table, test)]
        return
    events, share = Snapshot.of(table), protocol.test_share
    if protocol.split == "kfold":
        yield "kfold", splits.folds(events, protocol.folds, protocol.seed)
    elif protocol.split == "replay" or (protocol.split == "auto" and splits.can_replay(events, share or 0.1)):
        yield "replay", [splits.replay(events, share or 0.1)]
        if splits.has_repeats(events):
            repeated = splits.replay(events, share or 0.1, with_repeats=True)
            yield "replay with repeats", [repeated]
            if splits.has_baskets(repeated):
                yield "next basket", [replace(repeated, by_basket=True)]
    else:
        yield "holdout", [splits.holdout(events, share or 0.2, protocol.seed)]


class _Scores:
    """Gathers each contestant's values over the parts of a split."""

    def __init__(self) -> None:
        self._per_query: dict[tuple[str, str], dict[str, list[np.ndarray]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._per_part: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(
        self,
        split: Split,
        catalogue: Catalogue,
        settings: Settings,
        protocol: EvaluationProtocol,
        methods: dict[str, Any],
        predictors: dict[str, Any],
        progress: Progress,
    ) -> None:
        if not len(split.train) or not len(split.test):
            return
        contestants = Contestants(MemoryProfiles(split.events.subset(split.train)), settings, catalogue)
        training, local = contestants.fitted({})
        rankers = {name: contestants.ranker(method) for name, method in methods.items()}
        raters = {name: contestants.predictor(predictor) for name, predictor in predictors.items()}
        if "predictor" not in local.scorer.model.parts:
            raters = {}
        queries, predicted = ask(
            split,
            contestants.memory,
            training.event_weights,
            rankers,
            raters,
            protocol.n,
            protocol.sample,
            protocol.seed,
            progress,
        )
        if (liked := ~queries.is_low).any():
            beyond_accuracy = BeyondAccuracy(training)
            for name, lists in queries.lists.items():
                values = {"users": queries.users, **accuracy(queries, name)}
                self._keep(("ranking", name), {measure: column[liked] for measure, column in values.items()})
                low = {} if liked.all() else {"disliked_ndcg": values["ndcg"][~liked].mean()}
                for measure, value in (beyond_accuracy.measure(lists[liked]) | low).items():
                    self._per_part["ranking", name][measure].append(value)
        if len(predicted.users):
            self._add_predictions(predicted)

    def _add_predictions(self, predicted: AskedPredictions) -> None:
        for name, predictions in predicted.predictions.items():
            errors = np.abs(predictions - predicted.ratings)
            self._keep(("rating", name), {"users": predicted.users, "rmse": errors**2, "mae": errors})
            self._per_part["rating", name]["fallbacks"].append(predicted.fell_back[name].mean())

    def _keep(self, contestant: tuple[str, str], values: dict[str, np.ndarray]) -> None:
        for measure, column in values.items():
            self._per_query[contestant][measure].append(column)

    def rows(self) -> Iterator[dict[str, Any]]:
        for (task, name), parts in self._per_query.items():
            columns = {measure: np.concatenate(values) for measure, values in parts.items()}
            users = columns.pop("users")
            row = {"task": task, "method": name, "questions": len(users), "users": len(np.unique(users))}
            for measure, values in columns.items():
                bounds = np.clip(estimate(values, users), 0, 1 if task == "ranking" else None)
                figures = np.sqrt(bounds) if measure == "rmse" else bounds
                row |= zip((measure, f"{measure}_low", f"{measure}_high"), figures.tolist(), strict=True)
            yield row | {measure: float(np.mean(v)) for measure, v in self._per_part[task, name].items()}
