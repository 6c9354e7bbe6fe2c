"""The parts of a model, and how each is trained."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from vicino_batch.tables.registry import INTERACTION_TABLES, TABLES, served_table, tables_for, whole_table
from vicino_batch.training.predictor_choice import choose_predictor
from vicino_batch.training.ranker.fitting import fixed_network
from vicino_batch.training.ranker.item_arrays import item_arrays_of
from vicino_batch.training.ranker.learning import learn
from vicino_batch.training.run import Training
from vicino_batch.training.truncated_svd import audience_factors
from vicino_core.models.model import PREFERENCES_PART, TABLE_PREFIX, Arrays, Manifest, Model, table_arrays
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.settings.declarations import recipe_of
from vicino_engine.items.trust import TRUSTED_HISTORY
from vicino_engine.items.vetting import backing_of
from vicino_engine.knn.user_neighbors import UserNeighbors
from vicino_engine.methods.learned.feature_registry import FEATURES, TABLE_NAMES
from vicino_engine.predictors.registry import predictor_class
from vicino_engine.rating_models import ratings_in


def _items(training: Training) -> Arrays:
    preferences = training.preferences
    likes = np.bincount(preferences.item_indices[preferences.strengths > 0], minlength=training.item_count)
    firsts = np.full(training.item_count, np.iinfo(np.int64).max)
    np.minimum.at(firsts, training.snapshot.item_indices, training.snapshot.records["timestamp"])
    lengths = np.diff(preferences.indptr)
    trusted = np.repeat(lengths >= TRUSTED_HISTORY, lengths)
    return {
        "keys": training.keys,
        "likes": likes,
        "backing": backing_of(preferences.item_indices, preferences.strengths * trusted, training.item_count),
        "centre": training.vector_centre,
        # A sampled build may have no event of an item.
        "firsts": np.where(firsts < np.iinfo(np.int64).max, firsts, 0),
    }


def _table(name: str, training: Training) -> Arrays:
    if name in INTERACTION_TABLES:
        return table_arrays(served_table(training, name))
    return table_arrays(Csr.from_scipy(whole_table(training, name).sorted_indices()))


def _auto(training: Training) -> Arrays:
    return learn(training, [served_table(training, name) for name in TABLE_NAMES])


def _auto_with_fixed_weights(training: Training) -> Arrays:
    tables = [served_table(training, name) for name in TABLE_NAMES]
    networks = dict.fromkeys(("network", "network_with_seen"), fixed_network())
    return {**item_arrays_of(training.interactions, tables), **networks}


def _audiences(training: Training) -> Arrays:
    return {"axes": audience_factors(training.interactions)}


def _preferences(training: Training) -> Arrays:
    return training.user_preferences._asdict()


def _user_neighbors(training: Training) -> Arrays:
    return UserNeighbors.fit(training.comparable(training.user_preferences), training.settings.knn).arrays()


def _predictor(training: Training) -> Arrays:
    name, knn = training.settings.predictor, training.settings.knn
    ratings = ratings_in(training.user_preferences, training.item_count)
    notes = choose_predictor(ratings, knn, training.progress) if name == "auto" else {"name": name}
    training.notes["predictor"] = notes
    training.progress("Predictor", 0, 1)
    arrays = predictor_class(notes["name"]).fit(ratings, knn).arrays()
    training.progress("Predictor", 1, 1)
    return arrays


PARTS: dict[str, Callable[[Training], Arrays]] = {
    "items": _items,
    **{TABLE_PREFIX + name: partial(_table, name) for name in TABLES},
    "auto": _auto,
    "audiences": _audiences,
    PREFERENCES_PART: _preferences,
    "user_neighbors": _user_neighbors,
    "predictor": _predictor,
}


class TrainedParts(Mapping[str, Arrays]):
    """A model's parts, each trained when it is first read. Iteration gives those that a stored model has."""

    def __init__(self, training: Training, learns: bool = True) -> None:
        self._training = training
        self._makers = PARTS if learns else PARTS | {"auto": _auto_with_fixed_weights}
        self._trained: dict[str, Arrays] = {}

    def __contains__(self, name: object) -> bool:
        if name == "predictor":
            return not np.isnan(self._training.user_preferences.ratings).all()
        return name in PARTS

    def __getitem__(self, name: str) -> Arrays:
        if name not in self._trained:
            self._trained[name] = {
                key: read_only(array) for key, array in self._makers[name](self._training).items()
            }
        return self._trained[name]

    def __iter__(self) -> Iterator[str]:
        needed = tables_for(self._training.settings.method)
        unneeded = {TABLE_PREFIX + name for name in TABLES if name not in needed}
        unneeded |= {"auto"} - {self._training.settings.method}
        return (name for name in PARTS if name in self and (name not in unneeded or name in self._trained))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def model_of(training: Training, version: str, *, learns: bool = True) -> Model:
    """A model whose parts are trained as they are needed. Unless it `learns`, `auto` has fixed weights."""
    snapshot = training.snapshot
    arrivals = [snapshot.records["arrival"].max(initial=0), *snapshot.tombstones["arrival"].to_pylist()]
    manifest = Manifest(
        version=version,
        recipe=recipe_of(training.settings),
        scale=training.scale,
        rated=training.rated,
        events=int(np.count_nonzero(snapshot.current)),
        users=len(snapshot.user_ids),
        items=training.item_count,
        last_arrival=int(max(arrivals)),
        features=list(FEATURES),
    )
    manifest.notes = training.notes  # shared, since a part adds its notes when it is trained
    return Model(manifest, snapshot.item_ids, snapshot.user_ids, TrainedParts(training, learns))
