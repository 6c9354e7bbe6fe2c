"""Answers that compare a live profile with the model's users: their neighbours, and predicted ratings."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vicino_core.errors import FieldError
from vicino_core.knn.users import UserNeighbors
from vicino_core.model.model import Model
from vicino_core.predictors.contract import Predictor, Ratings
from vicino_core.predictors.registry import PREDICTORS
from vicino_core.ranking.profile import Opinions, Profiles, one_profile, opinions_of
from vicino_core.ranking.shelf import Shelf
from vicino_core.scale import Scale
from vicino_core.settings import Settings
from vicino_core.taste import Taste


def ratings_in(opinions: Opinions, item_count: int) -> Ratings:
    """The pairs that have a rating."""
    return _kept(opinions, opinions.ratings, ~np.isnan(opinions.ratings), item_count)


def comparable(opinions: Opinions, item_count: int, rated: bool) -> Ratings:
    """What similarities are measured on: ratings where most pairs have one, and otherwise strengths."""
    if rated:
        return ratings_in(opinions, item_count)
    return _kept(opinions, opinions.strengths, opinions.strengths != 0, item_count)


def _kept(opinions: Opinions, values: np.ndarray, kept: np.ndarray, item_count: int) -> Ratings:
    return Ratings(opinions.indptr, opinions.item_indices, values, opinions.timestamps, item_count).only(kept)


class People:
    def __init__(self, model: Model, settings: Settings, taste: Taste, shelf: Shelf) -> None:
        self._model, self._settings, self._taste, self._shelf = model, settings, taste, shelf
        self._scale = Scale.resolve(model.manifest.scale, settings)

    @cached_property
    def opinions(self) -> Opinions:
        """Those of the model's users."""
        return Opinions(**self._model.parts["opinions"])

    @cached_property
    def _neighbors(self) -> UserNeighbors:
        values = comparable(self.opinions, self._shelf.modelled, self._model.manifest.rated)
        return UserNeighbors.from_arrays(self._model.parts["user_neighbors"], values, self._settings.knn)

    @cached_property
    def _predictor(self) -> Predictor:
        if "predictor" not in self._model.parts:
            raise FieldError(
                "predictor", "the model was built from events without ratings, so it predicts none"
            )
        arrays, ratings = self._model.parts["predictor"], ratings_in(self.opinions, self._shelf.modelled)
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
        live = comparable(self._live(one_profile(records)), self._shelf.modelled, self._model.manifest.rated)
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
        predictor, modelled = self._predictor, self._shelf.modelled
        user_indices = np.array([self._model.user_indices.get(name or "", -1) for name in user_ids], np.int64)
        known = np.where(item_indices < modelled, item_indices, -1)
        live = ratings_in(self._live(profiles), modelled)
        ratings, fell_back = predictor.predict(live, user_indices, rows, known, timestamps)
        if self._settings.clip:
            ratings = np.minimum(np.maximum(ratings, self._scale.low), self._scale.high)
        return ratings, fell_back

    def _live(self, profiles: Profiles) -> Opinions:
        return opinions_of(profiles, self._taste, self._shelf.lookup, self._shelf.modelled)
