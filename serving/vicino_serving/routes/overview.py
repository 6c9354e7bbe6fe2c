"""What the console shows besides lists: the model, the installation's state, and experiments."""

import asyncio
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from typing_extensions import TypedDict

from vicino_core.errors import VicinoError
from vicino_core.events.rating_scale import Scale
from vicino_core.events.records import plain_ratings
from vicino_core.models.loading import read_manifest
from vicino_core.models.versions import Versions
from vicino_engine.long_tail import LongTail, long_tail
from vicino_engine.scorer import Scorer
from vicino_ops.experiments.result_types import ExperimentResult
from vicino_ops.health import Health
from vicino_serving.errors import HttpError
from vicino_serving.http.endpoints import ForReaders, ForWriters, new_router
from vicino_serving.state.batches import predictor_of
from vicino_serving.state.metrics import Traffic

router = new_router("Overview")

_TAGS_GIVEN, _ITEMS_SAMPLED, _RATINGS_SAMPLED, _USERS_GIVEN = 30, 5_000, 10_000, 5


class RatingScale(TypedDict):
    """The model's rating scale.

    `steps` are the ratings in use, where there are few. `labels` name them, where the settings do.
    """

    low: float
    high: float
    liked: float
    steps: list[float]
    labels: list[str]


class ServedModel(TypedDict):
    """The served model. `scale` is null where most events have no rating. `tags` are the commonest."""

    version: str
    method: str
    predictor: str | None
    events: int
    users: int
    items: int
    scale: RatingScale | None
    tags: list[str]
    long_tail: LongTail


class StoredVersion(TypedDict):
    """A stored model version. `notes` hold what its build learned and measured."""

    version: str
    method: str
    events: int
    users: int
    items: int
    notes: dict[str, Any]


class Status(TypedDict):
    """An installation's state. `example_users` are some of the model's, to look up."""

    health: Health
    traffic: Traffic
    versions: list[StoredVersion]
    example_users: list[str]


class Experiments(TypedDict):
    """The results of the declared experiment, and then of earlier ones."""

    experiments: list[ExperimentResult]


@router.get("/v1/model", response_model=ServedModel)
async def describe_model(server: ForReaders) -> Any:
    """The model that is served: its size, its rating scale, and how likes are spread over its items."""
    scorer = server.models.current().scorer
    manifest, items = (
        scorer.model.manifest,
        islice(scorer.item_index.catalogue.items.values(), _ITEMS_SAMPLED),
    )
    tags = Counter(tag for item in items if item.shown for tag in item.tags)
    return ServedModel(
        version=scorer.version,
        method=scorer.method,
        predictor=predictor_of(scorer),
        events=manifest.events,
        users=manifest.users,
        items=manifest.items,
        scale=_rating_scale(scorer) if manifest.rated else None,
        tags=[tag for tag, _ in tags.most_common(_TAGS_GIVEN)],
        long_tail=await asyncio.to_thread(long_tail, scorer.model.parts["items"]["likes"]),
    )


def _rating_scale(scorer: Scorer) -> RatingScale:
    scale, given = (
        Scale.resolve(scorer.model.manifest.scale, scorer.settings),
        scorer.rating_models.preferences.ratings,
    )
    sample = given[:: 1 + len(given) // _RATINGS_SAMPLED]
    inside = plain_ratings(sample[~np.isnan(sample)]).clip(scale.low, scale.high)
    labels = [step for step in scorer.settings.scale or () if isinstance(step, str)]
    steps = np.union1d(inside, [scale.low, scale.high, *scorer.settings.labels.values()]).tolist()
    few = steps if len(steps) <= 21 else []
    return RatingScale(low=scale.low, high=scale.high, liked=scale.liked, steps=few, labels=labels)


@router.get("/v1/status", response_model=Status)
async def describe_status(server: ForWriters) -> Any:
    """What `vicino status` and `vicino models` say, and this server's traffic."""
    examples = []
    if server.models.loaded:
        loaded, _ = await server.reader.read(None)
        user_ids = loaded.scorer.model.user_ids[: 20 * _USERS_GIVEN].to_pylist()
        examples = [user_id for user_id in user_ids if not loaded.erased.has_user(user_id)]
    return Status(
        health=await server.metrics.health(),
        traffic=await server.metrics.traffic(),
        versions=await asyncio.to_thread(_stored_versions, Versions(server.home)),
        example_users=examples[:_USERS_GIVEN],
    )


def _stored_versions(versions: Versions) -> list[StoredVersion]:
    stored = []
    for version in reversed(versions.all()):
        # A build may remove one meanwhile, and damage is for the health check to name.
        with suppress(OSError, ValueError):
            made = read_manifest(versions.folder(version))
            stored.append(
                StoredVersion(
                    version=version,
                    method=made.recipe["method"],
                    events=made.events,
                    users=made.users,
                    items=made.items,
                    notes=made.notes,
                )
            )
    return stored


@router.get("/v1/experiments", response_model=Experiments)
async def list_experiments(server: ForWriters) -> Any:
    """What `vicino experiments` says. It reads the log, so it is for people, and not for polling."""
    try:
        return Experiments(experiments=await server.experiment_results())
    except VicinoError as error:
        raise HttpError(503, str(error)) from None
