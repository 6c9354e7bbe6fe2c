"""Checks an experiment before it starts, and remembers it, so that its results outlive its declaration."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from vicino_core.catalogue.placements import Placements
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
from vicino_core.redis_store.acknowledged import read_placements
from vicino_core.redis_store.exposures import read_exposures
from vicino_core.settings import Settings
from vicino_core.settings.experiment import Experiment, Variant
from vicino_engine.context import RankingContext
from vicino_engine.placements import Placement, check_servable, placement_of
from vicino_engine.requests import RecommendRequest

REGISTER_FORMAT = 1


def request_changes(variant: Variant, model: Model | None) -> dict[str, Any]:
    """The request fields that a variant sets, checked, and against its model where there is one."""
    given = variant.model_extra or {}
    try:
        request = checked(RecommendRequest, given)
        if "offset" in given:
            raise FieldError("offset", "paging is the caller's")
        if "placement" in given:
            raise FieldError("placement", "a placement declares its own experiment")
        if model:
            check_servable(request, model)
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
    _register(home, settings, experiment, live.settings(settings) if live else settings)


def register_placement(home: Home, settings: Settings, placement: Placement, context: RankingContext) -> None:
    """Remember a placement's experiment. Several placements may share one."""
    experiment = placement.experiment
    assert experiment is not None
    running = running_in(context.item_index.catalogue.placements)
    others = [settings.experiment, *(one for name, one in running.items() if name != placement.name)]
    if any(one and one.name == experiment.name and one != experiment for one in others):
        raise VicinoError(f"Another experiment that is running is called {experiment.name}.")
    _register(home, settings, experiment, context.settings)


def running_in(placements: Placements) -> dict[str, Experiment]:
    """The placements' experiments, by the name of the placement."""
    found = {name: placement_of(placements.latest[name]).experiment for name in placements.names()}
    return {name: experiment for name, experiment in found.items() if experiment}


def placements_by_experiment(home: Home, settings: Settings) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, experiment in running_in(read_placements(home, settings)).items():
        found.setdefault(experiment.name, []).append(name)
    return found


def _register(home: Home, settings: Settings, experiment: Experiment, of_the_model: Settings) -> None:
    types = [RATING, *of_the_model.weights]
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
    """The declared experiment, and then the placements' and the earlier ones, newest first."""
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
