"""Checks an experiment before it starts, and remembers it, so that its results outlive its declaration."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from vicino_core.errors import FieldError, VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.event import RATING
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.inputs import checked
from vicino_core.models.loading import read_model
from vicino_core.models.model import Model
from vicino_core.models.versions import Versions
from vicino_core.redis_store.exposures import read_exposures
from vicino_core.settings import Settings
from vicino_core.settings.experiment import Experiment, Variant
from vicino_engine.methods.registry import RANKERS
from vicino_engine.requests import RecommendRequest

REGISTER_FORMAT = 1


def request_changes(variant: Variant, model: Model | None) -> dict[str, Any]:
    """The request fields that a variant sets, checked, and against its model where there is one."""
    given = variant.model_extra or {}
    try:
        request = checked(RecommendRequest, given)
        if "offset" in given:
            raise FieldError("offset", "paging is the caller's")
        if model and request.method and RANKERS[request.method].part not in model.parts:
            raise FieldError("method", f"model {model.manifest.version} was built without {request.method}")
        if model and request.predict and "predictor" not in model.parts:
            raise FieldError("predict", f"model {model.manifest.version} predicts no ratings")
    except FieldError as error:
        raise VicinoError(f"The variant {variant.name} cannot be served. {error}") from None
    return {name: getattr(request, name) for name in given}


def register_experiment(home: Home, settings: Settings) -> None:
    """Check that the declared experiment can be served, and remember it."""
    experiment, versions = settings.experiment, Versions(home)
    if experiment is None:
        return
    if missing := sorted(experiment.versions - set(versions.all())):
        raise VicinoError(
            f"The experiment names version {missing[0]}, which is not stored. `vicino models` lists them."
        )
    live = None
    # A server also starts before the first build, or with a damaged one. It checks again at each load.
    with suppress(VicinoError, OSError):
        live = read_model(versions.folder(versions.live().version))
    for variant in experiment.variants:
        request_changes(variant, read_model(versions.folder(variant.model)) if variant.model else live)
    types = [RATING, *(live.settings(settings) if live else settings).weights]
    if unknown := [kind for kind in experiment.goal if kind not in types]:
        raise VicinoError(f"The experiment's goal {unknown[0]!r} is not one of {', '.join(types)}.")

    with home.lock(Lock.EXPERIMENTS):
        known = _registered(home)
        before = known.pop(experiment.name, experiment)
        if before.variants != experiment.variants and _has_exposures(home, settings, experiment.name):
            raise VicinoError(
                f"The experiment {experiment.name} has run with other variants or weights, and the results "
                "would mix. Give it a new name."
            )
        listed = [one.model_dump(mode="json") for one in (experiment, *known.values())]
        write_json(_path(home), {"experiments": listed}, REGISTER_FORMAT)


def known_experiments(home: Home, settings: Settings) -> list[Experiment]:
    """The declared experiment, and then the earlier ones, newest first."""
    known, declared = _registered(home), settings.experiment
    if declared is None:
        return list(known.values())
    # The split is judged by the weights that were served, whatever the file says since.
    served = known.pop(declared.name, declared)
    return [declared.model_copy(update={"variants": served.variants}), *known.values()]


def _has_exposures(home: Home, settings: Settings, name: str) -> bool:
    with Log(home).reading():
        return bool(read_exposures(home, settings).count_rows(filter=pc.field("experiment") == name))


def _registered(home: Home) -> dict[str, Experiment]:
    listed = read_json(_path(home), REGISTER_FORMAT)["experiments"] if _path(home).exists() else []
    return {one["name"]: Experiment.model_validate(one) for one in listed}


def _path(home: Home) -> Path:
    return home.log / "experiments.json"
