"""Serves an experiment: picks a user's variant, and records the list off the request's path."""

import asyncio
import logging
import secrets
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import orjson
import redis.asyncio

from vicino_core.events.erasures import Erasures
from vicino_core.events.event import now
from vicino_core.redis_store.connection import REDIS_ERRORS
from vicino_core.redis_store.exposures import encode_exposures
from vicino_core.redis_store.keys import Keys
from vicino_core.settings.experiment import Assignment, Experiment
from vicino_engine.placements import Placement
from vicino_engine.requests import ListRequest, RecommendRequest
from vicino_engine.results import Entry
from vicino_engine.scorer import Scorer
from vicino_ops.experiments.register import request_changes

# Redis syncs each entry to disk and answers no read meanwhile, so entries are few and large.
FLUSH_SECONDS = 1.0
_ROWS_PER_ENTRY = 4_000
# Exposures must never crowd events out of Redis, or requests out of memory. Past these, the oldest go.
_MOST_ENTRIES, _MOST_WAITING = 3_600, 100_000

logger = logging.getLogger("vicino.api")


class Arm(NamedTuple):
    """A variant, ready to serve."""

    experiment: str
    name: str
    changes: dict[str, Any]
    scorer: Scorer


class Participant(NamedTuple):
    """A user who is given a list. `erased_at` is the arrival of their last erasure, as known at that time."""

    user_id: str
    owner: str
    erased_at: int


class Arms:
    """An experiment's variants, and who gets which."""

    def __init__(self, experiment: Experiment, scorers: Mapping[str | None, Scorer]) -> None:
        """`scorers` go by the variants' `model`, so the key None has the live one."""
        self._index_of = Assignment(experiment).variant_index
        self._arms = [
            Arm(experiment.name, variant.name, request_changes(variant, scorer.model), scorer)
            for variant in experiment.variants
            for scorer in [scorers[variant.model]]
        ]
        self._tested = {name for arm in self._arms for name in arm.changes}
        self.scorers = {arm.scorer for arm in self._arms}

    def enrol(self, user_id: str, request: RecommendRequest) -> Arm | None:
        """The user's variant, whose settings are written into the request.

        A request that sets what any variant sets stays outside, for all users alike.
        """
        if not self._tested.isdisjoint(request.model_fields_set):
            return None
        arm = self._arms[self._index_of(user_id)]
        vars(request).update(arm.changes)
        request.model_fields_set.update(arm.changes)
        return arm


def placement_arm(placement: Placement, user_id: str, request: ListRequest, scorer: Scorer) -> Arm | None:
    """The user's variant in a placement's experiment. A request that sets what is tested is outside."""
    experiment = placement.experiment
    tested = {name for variant in placement.variants for name in variant.model_fields_set} - {"where"}
    if experiment is None or not tested.isdisjoint(request.model_fields_set):
        return None
    index = Assignment(experiment).variant_index(user_id)
    return Arm(experiment.name, experiment.variants[index].name, placement.variants[index].given(), scorer)


class ExposureRecorder:
    """Keeps the lists that an experiment gave out, and sends them to Redis in batches."""

    def __init__(self, client: redis.asyncio.Redis, keys: Keys) -> None:
        self._client, self._stream = client, keys.exposures
        self._id_prefix, self._numbers = secrets.token_hex(8), count()
        self._waiting: list[tuple[str, int, bytes]] = []  # the owner, their `erased_at`, the row

    def label(
        self,
        body: dict[str, Any],
        entries: list[Entry],
        arm: Arm,
        user: Participant,
        placement: str | None,
        track: bool,
    ) -> None:
        """Name the variant in an answer and, with `track`, note that the user was given it."""
        body["experiment"], body["variant"] = arm.experiment, arm.name
        if track:
            name = body["recommendation_id"] = f"{self._id_prefix}-{next(self._numbers)}"
            item_ids = [entry["item_id"] for entry in entries]
            row = name, arm.experiment, arm.name, user.user_id, arm.scorer.version, item_ids, now(), placement
            # As bytes, which the garbage collector need not walk. The copy drops orjson's spare room.
            self._waiting.append((user.owner, user.erased_at, bytes(memoryview(orjson.dumps(row)))))

    async def flush(self, erased: Erasures) -> None:
        """Send the waiting rows, which stay until Redis has them.

        One that is sent twice counts once, by its id.
        """
        # A tidy cannot reach the rows that wait here, so a user's go if they have been erased since.
        self._waiting = [one for one in self._waiting if erased.arrival_of(one[0]) == one[1]]
        if (excess := len(self._waiting) - _MOST_WAITING) > 0:
            logger.error("%d exposures were dropped, because Redis has not taken them.", excess)
            del self._waiting[:excess]
        with suppress(*REDIS_ERRORS, OSError):
            for _ in range(0, len(self._waiting), _ROWS_PER_ENTRY):
                rows = [row for _, _, row in self._waiting[:_ROWS_PER_ENTRY]]
                async with asyncio.timeout(2):
                    await self._client.xadd(self._stream, encode_exposures(rows), maxlen=_MOST_ENTRIES)
                del self._waiting[: len(rows)]
