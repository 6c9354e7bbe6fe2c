"""Answers that compare a live profile with the model's users: their neighbours, and predicted ratings."""

from collections.abc import Container, Sequence
from functools import cached_property
from itertools import chain, islice

import numpy as np

from vicino_core.errors import FieldError
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import owner_digest
from vicino_core.events.rating_scale import Scale
from vicino_core.models.model import PREFERENCES_PART, Model
from vicino_core.settings import Settings
from vicino_engine.event_weights import EventWeights
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.knn.user_neighbors import UserNeighbors
from vicino_engine.predictors.contract import Pairs, Predictor
from vicino_engine.predictors.registry import predictor_class
from vicino_engine.preferences import Preferences, Profiles, one_profile, preferences_of
from vicino_engine.ratings import Ratings
from vicino_engine.results import Entry, Prediction, SimilarUser

_SPARE_USERS = 100  # for those among the nearest who have been merged


def ratings_in(preferences: Preferences, item_count: int) -> Ratings:
    """The pairs that have a rating."""
    return _kept(preferences, preferences.ratings, ~np.isnan(preferences.ratings), item_count)


def comparable(preferences: Preferences, item_count: int, rated: bool) -> Ratings:
    """What similarities are measured on: ratings where most pairs have one, and otherwise strengths."""
    if rated:
        return ratings_in(preferences, item_count)
    return _kept(preferences, preferences.strengths, preferences.strengths != 0, item_count)


def _kept(preferences: Preferences, values: np.ndarray, kept: np.ndarray, item_count: int) -> Ratings:
    return Ratings(preferences.matrix(values, item_count), preferences.timestamps).only(kept)


class RatingModels:
    """The user neighbourhood and the rating predictor of a model, each opened at its first use."""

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
        """The preferences of the model's users."""
        return Preferences(**self._model.parts[PREFERENCES_PART])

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
        return predictor_class(self.predictor_name).from_arrays(arrays, ratings, self._settings.knn)

    def require_predictor(self) -> Predictor:
        """The predictor, trained now if need be. Refuses a model that has none."""
        return self._predictor

    @property
    def predictor_name(self) -> str:
        """Which predictor the model has. It is known once that is trained, since `auto` chooses then."""
        name: str = self._model.manifest.notes["predictor"]["name"]
        return name

    def nearest(self, records: np.ndarray, user_id: str | None, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The indices and similarities of the users most like a live profile, best first."""
        live = comparable(
            self._live(one_profile(records)), self._item_index.modelled, self._model.manifest.rated
        )
        own_index = self._model.user_indices.get(user_id or "", -1)
        return self._neighbors.nearest(*live.matrix.row(0), own_index, n)

    def similar_users(
        self, records: np.ndarray, user_id: str | None, n: int, erased: Erasures, merged: Container[str] = ()
    ) -> list[SimilarUser]:
        """The model's users who are most like a live profile, without those erased or merged since."""
        gone = erased.unknown_to_model(self._model.manifest.last_arrival)
        indices, scores = self.nearest(records, user_id, n + len(gone) + _SPARE_USERS * bool(merged))
        found = map(SimilarUser, self._model.user_ids.take(indices).to_pylist(), scores.tolist(), strict=True)
        return [
            user
            for user in found
            if (owner := owner_digest(user.user_id)) not in gone and owner not in merged
        ][:n]

    def predict_pairs(
        self, profiles: Profiles, user_ids: Sequence[str | None], pairs: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's rating, and whether it is a fallback."""
        predictor, modelled = self._predictor, self._item_index.modelled
        user_indices = np.array([self._model.user_indices.get(name or "", -1) for name in user_ids], np.int64)
        known = pairs._replace(item_indices=np.where(pairs.item_indices < modelled, pairs.item_indices, -1))
        live = ratings_in(self._live(profiles), modelled)
        ratings, fell_back = predictor.predict(live, user_indices, known)
        if self._settings.clip:
            ratings = np.minimum(np.maximum(ratings, self._scale.low), self._scale.high)
        return ratings, fell_back

    def predict_each(
        self, profiles: Profiles, user_ids: Sequence[str | None], wanted: Sequence[Sequence[str]]
    ) -> list[list[Prediction]]:
        """For each profile, the ratings of its own `wanted` item ids."""
        item_ids, counts = [*chain.from_iterable(wanted)], [*map(len, wanted)]
        rows, item_indices = np.arange(len(counts)).repeat(counts), self._item_index.indices(item_ids)
        ratings, fell_back = self.predict_pairs(profiles, user_ids, Pairs(rows, item_indices))
        sources = map((self.predictor_name, "baseline").__getitem__, fell_back.tolist())
        predictions = map(Prediction, item_ids, ratings.tolist(), sources, strict=True)
        return [[*islice(predictions, count)] for count in counts]

    def predict(self, records: np.ndarray, user_id: str | None, item_ids: Sequence[str]) -> list[Prediction]:
        """One profile's rating of each item."""
        return self.predict_each(one_profile(records), [user_id], [item_ids])[0]

    def add_ratings(
        self, pages: list[list[Entry]], profiles: Profiles, user_ids: Sequence[str | None]
    ) -> None:
        """Add the predicted `rating` to the entries of each profile's page."""
        wanted = [[entry["item_id"] for entry in entries] for entries in pages]
        predictions = self.predict_each(profiles, user_ids, wanted)
        for entry, prediction in zip(chain(*pages), chain(*predictions), strict=True):
            entry["rating"] = prediction.rating

    def _live(self, profiles: Profiles) -> Preferences:
        return preferences_of(
            profiles, self._event_weights, self._item_index.lookup, self._item_index.modelled
        )
