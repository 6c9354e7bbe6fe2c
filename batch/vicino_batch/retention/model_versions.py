"""Takes erased users out of model versions and unfinished builds."""

from pathlib import Path

import numpy as np

from vicino_batch.build.model_files import write_model
from vicino_batch.training.heavy_owners import without_erased_owners
from vicino_core.arrow_rows import rows_in
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import ERASE, MERGE, Event, owner_digest
from vicino_core.events.snapshot import Snapshot
from vicino_core.home.atomic import staging_folder
from vicino_core.models.model import PREFERENCES_PART, Arrays, Model
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings, make_settings
from vicino_engine.knn.user_neighbors import UserNeighbors
from vicino_engine.predictors.registry import predictor_class
from vicino_engine.preferences import Preferences
from vicino_engine.rating_models import comparable, ratings_in
from vicino_engine.ratings import Ratings

# The array by which a neighbourhood predictor shows that it keeps each user's ratings.
_RATERS = "raters"


def forget_erased(versions: Versions, model: Model, erased: Erasures) -> bool:
    """Rewrite a version if it knows an erased user. Item tables and factors name nobody, and stay."""
    preferences = Preferences(**model.parts[PREFERENCES_PART])
    is_gone = erased.covers_model_users(
        model.user_ids.to_pylist(), preferences.indptr, preferences.timestamps, model.manifest.last_arrival
    )
    notes = without_erased_owners(model.manifest.notes, erased)
    if not is_gone.any() and notes == model.manifest.notes:
        return False
    lengths = np.diff(preferences.indptr)
    kept = np.repeat(~is_gone, lengths)
    indptr = np.concatenate([[0], np.cumsum(lengths[~is_gone])])
    preferences = Preferences(indptr, *(column[kept] for column in preferences[1:]))

    users = model.manifest.users - int(is_gone.sum())
    manifest = model.manifest.model_copy(update={"users": users, "notes": notes})
    settings, item_count = make_settings(manifest.recipe), len(model.item_ids)
    neighbors = UserNeighbors.fit(comparable(preferences, item_count, manifest.rated), settings.knn)
    parts = {**model.parts, PREFERENCES_PART: preferences._asdict(), "user_neighbors": neighbors.arrays()}
    if "predictor" in parts:
        name, ratings = manifest.notes["predictor"]["name"], ratings_in(preferences, item_count)
        parts["predictor"] = _refitted(name, parts["predictor"], ratings, settings)
    with staging_folder(versions.home.models) as scratch:
        write_model(
            Model(manifest, model.item_ids, model.user_ids.filter(~is_gone), parts), scratch / "model"
        )
        versions.rewrite(manifest.version, scratch / "model")
    return True


def _refitted(name: str, arrays: Arrays, ratings: Ratings, settings: Settings) -> Arrays:
    """A predictor's arrays with its neighbourhood parts fitted again.

    A blend has its members' under their names.
    """
    for prefix in [key.removesuffix(_RATERS) for key in arrays if key.rpartition(".")[2] == _RATERS]:
        fitted = predictor_class(prefix.rstrip(".") or name).fit(ratings, settings.knn).arrays()
        others = {key: array for key, array in arrays.items() if not key.startswith(prefix)}
        arrays = others | {prefix + key: array for key, array in fitted.items()}
    return arrays


def build_knows_erased(folder: Path, erased: Erasures) -> bool:
    """Whether an unfinished build's snapshot has an erased user's data, or cannot be read."""
    try:
        snapshot = Snapshot.load(folder / "snapshot")
    except KeyError, TypeError, ValueError, OSError:
        return True
    reserved = rows_in(snapshot.tombstones, Event)
    deletions = snapshot.tombstones.filter(
        np.array([e.type != ERASE and bool(e.user_id) for e in reserved], bool)
    )
    guests = snapshot.session_ids.take(snapshot.session_indices[snapshot.indptr[len(snapshot.user_ids) : -1]])
    digests = {owner_digest(None, name) for name in guests.to_pylist()}
    digests |= {link.child for link in reserved if link.type == MERGE}
    # The snapshot has applied the erasures that it has.
    known = Erasures.of(snapshot.tombstones)
    return bool(
        any(erased[owner] > known.arrival_of(owner) for owner in digests.intersection(erased))
        or erased.covers_any_event(snapshot.user_ids.to_pylist(), snapshot.indptr, snapshot.records)
        or (len(deletions) and erased.covers_rows(deletions).any())
    )
