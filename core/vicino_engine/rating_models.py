"""Answers that compare a live profile with the model's users: their neighbours, and predicted ratings."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vicino_core.errors import FieldError
from vicino_core.events.rating_scale import Scale
from vicino_core.models.model import Model
from vicino_core.settings import Settings
from vicino_engine.event_weights import EventWeights
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.knn.user_neighbors import UserNeighbors
from vicino_engine.predictors.contract import Predictor
from vicino_engine.predictors.registry import PREDICTORS
from vicino_engine.preferences import Preferences, Profiles, one_profile, preferences_of
from vicino_engine.ratings import Ratings


def ratings_in(preferences: Preferences, item_count: int) -> Ratings:
    """The pairs that have a rating."""
    return _kept(preferences, preferences.ratings, ~np.isnan(preferences.ratings), item_count)


def comparable(preferences: Preferences, item_count: int, rated: bool) -> Ratings:
    """What similarities are measured on: ratings where most pairs have one, and otherwise strengths."""
    if rated:
        return ratings_in(preferences, item_count)
    return _kept(preferences, preferences.strengths, preferences.strengths != 0, item_count)


def _kept(preferences: Preferences, values: np.ndarray, kept: np.ndarray, item_count: int) -> Ratings:
    return Ratings(
        preferences.indptr, preferences.item_indices, values, preferences.timestamps, item_count
    ).only(kept)


class RatingModels:
    def __init__(
        self, model: Model, settings: Settings, event_weights: EventWeights, item_index: ItemIndex
    ) -> None:
        self._model, self._settings, self._event_weights, self._item_index = (
            model,
            settings,
            event_weights,
            item_index,
        )
        self._scale = Scale.resolve(model.manifest.scale, settings)

    @cached_property
    def preferences(self) -> Preferences:
        """Those of the model's users."""
        return Preferences(**self._model.parts["opinions"])

    @cached_property
    def _neighbors(self) -> UserNeighbors:
        values = comparable(self.preferences, self._item_index.modelled, self._model.manifest.rated)
        return UserNeighbors.from_arrays(self._model.parts["user_neighbors"], values, self._settings.knn)

    @cached_property
    def _predictor(self) -> Predictor:
        if "predictor" not in self._model.parts:
            raise FieldError(
                "predictor", "the model was built from events without ratings, so it predicts none"
            )
        arrays, ratings = (
            self._model.parts["predictor"],
            ratings_in(self.preferences, self._item_index.modelled),
        )
        return PREDICTORS[self.predictor_name].from_arrays(arrays, ratings, self._settings.knn)

    def require_predictor(self) -> Predictor:
        return self._predictor

    @property
    def predictor_name(self) -> str:
        """Known once the predictor is trained, since `auto` chooses then."""
        name: str = self._model.manifest.notes["predictor"]["name"]
        return name

    def nearest(self, records: np.ndarray, user_id: str | None, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The indices and similarities of the users most like a live profile, best first."""
        live = comparable(
            self._live(one_profile(records)), self._item_index.modelled, self._model.manifest.rated
        )
        own_index = self._model.user_indices.get(user_id or "", -1)
        return self._neighbors.nearest(live.item_indices, live.values, own_index, n)

    def predict(
        self,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        rows: np.ndarray,
        item_indices: np.ndarray,
        timestamps: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For profile `rows[p]` and item `item_indices[p]`, the rating and whether it is a fallback."""
        predictor, modelled = self._predictor, self._item_index.modelled
        user_indices = np.array([self._model.user_indices.get(name or "", -1) for name in user_ids], np.int64)
        known = np.where(item_indices < modelled, item_indices, -1)
        live = ratings_in(self._live(profiles), modelled)
        ratings, fell_back = predictor.predict(live, user_indices, rows, known, timestamps)
        if self._settings.clip:
            ratings = np.minimum(np.maximum(ratings, self._scale.low), self._scale.high)
        return ratings, fell_back

    def _live(self, profiles: Profiles) -> Preferences:
        return preferences_of(
            profiles, self._event_weights, self._item_index.lookup, self._item_index.modelled
        )
