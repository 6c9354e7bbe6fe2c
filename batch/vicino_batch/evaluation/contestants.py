"""What is compared: Vicino's methods and predictors, and users' own models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from vicino_batch.parts import model_of
from vicino_batch.training import Training
from vicino_core.catalogue import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.local import Local
from vicino_core.memory import Memory
from vicino_core.model.model import recipe_of
from vicino_core.ranking.lookup import lookup_of
from vicino_core.ranking.profile import opinions_of
from vicino_core.ranking.scorer import Scorer
from vicino_core.requests import RecommendRequest, checked
from vicino_core.schemas import EVENT_SCHEMA
from vicino_core.settings import Settings, make_settings

NO_ITEM = np.uint64(0)  # the key of a place that a list left empty


@runtime_checkable
class OwnModel(Protocol):
    def fit(self, events: pa.Table) -> Any:
        """Learn from the training events: user_id, session_id, item_id, type, rating and timestamp."""

    def score(self, user_id: str, history: list[str], item_ids: list[str]) -> Any:
        """One number per item of `item_ids`, higher for better. `history` has ids, newest first."""


class Ranks(Protocol):
    def rank(self, user_ids: Sequence[str], n: int, exclude_seen: bool) -> np.ndarray:
        """Each user's top n, as item keys."""


@dataclass
class Arena:
    """The contestants of one split. They see the same profiles, and share what they can of a model."""

    memory: Memory
    settings: Settings
    catalogue: Catalogue
    _fitted: dict[str, tuple[Training, Local]] = field(default_factory=dict)

    def fitted(self, changes: Mapping[str, Any]) -> tuple[Training, Local]:
        settings = make_settings(self.settings.given() | recipe_of(self.settings) | dict(changes))
        name = settings.model_dump_json()
        if name not in self._fitted:
            training = Training(self.memory.snapshot, settings, self.catalogue)
            self._fitted[name] = training, local_of(training, self.memory)
        return self._fitted[name]

    def ranker(self, method: Any) -> Ranks:
        if isinstance(method, OwnModel):
            return OwnRanker(method, self.memory, self.fitted({})[0])
        options = _options(method, "method")
        asked = {key: options.pop(key) for key in list(options) if key in RecommendRequest.model_fields}
        return BuiltInRanker(self.fitted(options)[1], checked(RecommendRequest, asked))

    def predictor(self, predictor: Any) -> Local:
        return self.fitted(_options(predictor, "predictor"))[1]


def local_of(training: Training, memory: Memory, *, learns: bool = True) -> Local:
    return Local(
        Scorer(model_of(training, "trial", learns=learns), training.catalogue, training.settings), memory
    )


def _options(contestant: Any, key: str) -> dict[str, Any]:
    if isinstance(contestant, str):
        return {key: contestant}
    if not isinstance(contestant, Mapping):
        raise VicinoError(f"A {key} is a name, a dict of settings, or a model with `fit` and `score`.")
    return {name: value for name, value in contestant.items() if name != "name"}


def name_of(contestant: Any) -> str:
    if isinstance(contestant, Mapping):
        return str(contestant.get("name") or ", ".join(f"{key}={value}" for key, value in contestant.items()))
    return (
        contestant if isinstance(contestant, str) else getattr(contestant, "name", type(contestant).__name__)
    )


@dataclass
class BuiltInRanker:
    local: Local
    request: RecommendRequest

    def rank(self, user_ids: Sequence[str], n: int, exclude_seen: bool) -> np.ndarray:
        request = self.request.model_copy(update={"n": n, "offset": 0, "exclude_seen": exclude_seen})
        indices = self.local.rank(user_ids, request).item_indices
        return np.where(indices < 0, NO_ITEM, self.local.scorer.shelf.lookup.keys[indices])


class OwnRanker:
    def __init__(self, model: OwnModel, memory: Memory, training: Training) -> None:
        self._model, self._memory, self._training = model, memory, training
        self._item_ids, self._lookup = memory.snapshot.item_ids.to_pylist(), lookup_of(training.keys)
        model.fit(memory.snapshot.to_table().cast(EVENT_SCHEMA).drop_columns("arrival"))

    def rank(self, user_ids: Sequence[str], n: int, exclude_seen: bool) -> np.ndarray:
        item_ids, lists = self._item_ids, np.full((len(user_ids), n), NO_ITEM)
        seen = opinions_of(self._memory.profiles(user_ids), self._training.taste, self._lookup, len(item_ids))
        for row, user_id in enumerate(user_ids):
            own = seen.item_indices[seen.indptr[row] : seen.indptr[row + 1]]
            scores = np.array(self._model.score(user_id, [item_ids[index] for index in own], item_ids), float)
            if scores.shape != (len(item_ids),):
                raise VicinoError(
                    f"`score` must give one number per item: {len(item_ids)}, not {scores.shape}."
                )
            if exclude_seen:
                scores[own] = np.nan
            best = np.argsort(-scores, kind="stable")[: min(n, np.count_nonzero(~np.isnan(scores)))]
            lists[row, : len(best)] = self._lookup.keys[best]
        return lists
