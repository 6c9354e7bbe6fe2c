"""What is compared: Vicino's methods and predictors, and users' own models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from vicino_batch.training.parts import model_of
from vicino_batch.training.run import Training
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import now
from vicino_core.inputs import checked
from vicino_core.numeric.hash_table import lookup_of
from vicino_core.settings import Settings, make_settings
from vicino_core.settings.declarations import recipe_of
from vicino_engine.in_process import InProcessRecommender
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_engine.placements import completed
from vicino_engine.preferences import preferences_of
from vicino_engine.requests import RecommendRequest
from vicino_engine.rules.fields import Timed
from vicino_engine.scorer import Scorer

NO_ITEM = np.uint64(0)  # the key of a place that a list left empty


@runtime_checkable
class OwnModel(Protocol):
    """What a user's own model needs, to be evaluated beside Vicino's."""

    def fit(self, events: pa.Table) -> Any:
        """Learn from the training events: user_id, session_id, item_id, type, rating, timestamp, strength."""

    def score(self, user_id: str, history: list[str], item_ids: list[str]) -> Any:
        """One number per item of `item_ids`, higher for better. `history` has ids, newest first."""


class RankingContestant(Protocol):
    """What evaluation asks for lists."""

    def rank(self, user_ids: Sequence[str], n: int, exclude_seen: bool) -> np.ndarray:
        """Each user's top n, as item keys."""


@dataclass
class Contestants:
    """The contestants of one split. They see the same profiles, and share what they can of a model."""

    memory: MemoryProfiles
    settings: Settings
    catalogue: Catalogue
    _fitted: dict[str, tuple[Training, InProcessRecommender]] = field(default_factory=dict)

    def fitted(self, changes: Mapping[str, Any]) -> tuple[Training, InProcessRecommender]:
        """The training run and the recommender under these changes to the settings, made once."""
        settings = make_settings(self.settings.given() | recipe_of(self.settings) | dict(changes))
        name = settings.model_dump_json()
        if name not in self._fitted:
            training = Training(self.memory.snapshot, settings, self.catalogue)
            self._fitted[name] = training, local_of(training, self.memory)
        return self._fitted[name]

    def ranker(self, method: Any) -> RankingContestant:
        """The contestant for a method's name, a dict of settings, or a user's own model."""
        if isinstance(method, OwnModel):
            return OwnRanker(method, self.memory, self.fitted({})[0])
        options = _options(method, "method")
        asked = {key: options.pop(key) for key in list(options) if key in RecommendRequest.model_fields}
        local = self.fitted(options)[1]
        return BuiltInRanker(local, _for_replay(completed(checked(RecommendRequest, asked), local.scorer)))

    def predictor(self, predictor: Any) -> InProcessRecommender:
        return self.fitted(_options(predictor, "predictor"))[1]


def local_of(training: Training, memory: MemoryProfiles, *, learns: bool = True) -> InProcessRecommender:
    scorer = Scorer(model_of(training, "trial", learns=learns), training.catalogue, training.settings)
    # Ages count up to the newest event that the replay has come to.
    scorer.clock = lambda: int(scorer.trending.recent.records["timestamp"][:1].sum()) or now()
    return InProcessRecommender(scorer, memory)


def _for_replay(request: RecommendRequest) -> RecommendRequest:
    """The request with each campaign that has not ended in force throughout, as it is to be judged."""

    def untimed[Rule: Timed](rule: Rule) -> Rule | None:
        has_ended = rule.ends is not None and rule.ends <= now()
        return None if has_ended else rule.model_copy(update={"starts": None, "ends": None})

    rules: dict[str, Any] = {
        name: [*filter(None, map(untimed, vars(request)[name]))] for name in ("boost", "promote")
    }
    rules["pin"] = {item_id: kept for item_id, pin in request.pin.items() if (kept := untimed(pin))}
    return request.model_copy(update={name: rules[name] for name in rules.keys() & request.model_fields_set})


def _options(contestant: Any, key: str) -> dict[str, Any]:
    if isinstance(contestant, str):
        return {key: contestant}
    if not isinstance(contestant, Mapping):
        raise VicinoError(f"A {key} is a name, a dict of settings, or a model with `fit` and `score`.")
    return {name: value for name, value in contestant.items() if name != "name"}


def name_of(contestant: Any) -> str:
    """What the results call a contestant."""
    if isinstance(contestant, Mapping):
        return str(contestant.get("name") or ", ".join(f"{key}={value}" for key, value in contestant.items()))
    return (
        contestant if isinstance(contestant, str) else getattr(contestant, "name", type(contestant).__name__)
    )


@dataclass
class BuiltInRanker:
    """One of Vicino's methods as a contestant."""

    local: InProcessRecommender
    request: RecommendRequest

    def rank(self, user_ids: Sequence[str], n: int, exclude_seen: bool) -> np.ndarray:
        stated = self.request.model_fields_set & {"exclude_seen", "only_seen"}
        seen = {} if stated else {"exclude_seen": exclude_seen}
        request = self.request.model_copy(update={"n": n, "offset": 0, **seen})
        indices = self.local.rank(user_ids, request).item_indices
        return np.where(indices < 0, NO_ITEM, self.local.scorer.item_index.lookup.keys[indices])


class OwnRanker:
    """A user's own model as a contestant."""

    def __init__(self, model: OwnModel, memory: MemoryProfiles, training: Training) -> None:
        self._model, self._memory, self._training = model, memory, training
        self._item_ids, self._lookup = memory.snapshot.item_ids.to_pylist(), lookup_of(training.keys)
        model.fit(memory.snapshot.to_table().cast(EVENT_SCHEMA).drop_columns("arrival"))

    def rank(self, user_ids: Sequence[str], n: int, exclude_seen: bool) -> np.ndarray:
        item_ids, lists = self._item_ids, np.full((len(user_ids), n), NO_ITEM)
        seen = preferences_of(
            self._memory.profiles(user_ids), self._training.event_weights, self._lookup, len(item_ids)
        )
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
