"""Serves an experiment: picks a user's variant, and records the list off the request's path."""

import asyncio
import logging
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import compress, count
from typing import Any, NamedTuple

import orjson
import redis.asyncio

from vicino_core.experiments.declaration import Assignment, Experiment
from vicino_core.experiments.exposures import encode_exposures, outlive_erasures
from vicino_core.experiments.register import request_changes
from vicino_core.ranking.scorer import Scorer
from vicino_core.requests import RecommendRequest
from vicino_core.schemas import EXPOSURE_SCHEMA, table_of
from vicino_core.store.connection import REDIS_ERRORS
from vicino_core.store.keys import Keys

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


class Arms:
    def __init__(self, experiment: Experiment, scorers: Mapping[str | None, Scorer]) -> None:
        """`scorers` go by the variants' `model`, so None is the live one."""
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
        return arm


class Recorder:
    def __init__(self, client: redis.asyncio.Redis, keys: Keys) -> None:
        self._client, self._stream = client, keys.exposures
        self._id_prefix, self._numbers = secrets.token_hex(8), count()
        self._waiting: list[bytes] = []

    def label(self, body: dict[str, Any], arm: Arm, user_id: str, track: bool) -> None:
        """Name the variant in an answer and, with `track`, note that the user was given it."""
        version = body["model"] = arm.scorer.version
        body["experiment"], body["variant"] = arm.experiment, arm.name
        if track:
            name = body["recommendation_id"] = f"{self._id_prefix}-{next(self._numbers)}"
            item_ids = [entry["item_id"] for entry in body["items"]]
            row = name, arm.experiment, arm.name, user_id, version, item_ids, time.time_ns() // 1_000
            # As bytes, which the garbage collector need not walk. The copy drops orjson's spare room.
            self._waiting.append(bytes(memoryview(orjson.dumps(row))))

    async def flush(self, erased: Mapping[str, int]) -> None:
        """Rows stay until Redis has them. One that is sent twice is counted once, by its id."""
        self._forget(erased)
        if (excess := len(self._waiting) - _MOST_WAITING) > 0:
            logger.error("%d exposures were dropped, because Redis has not taken them.", excess)
            del self._waiting[:excess]
        with suppress(*REDIS_ERRORS, OSError):
            for _ in range(0, len(self._waiting), _ROWS_PER_ENTRY):
                rows = self._waiting[:_ROWS_PER_ENTRY]
                async with asyncio.timeout(2):
                    await self._client.xadd(self._stream, encode_exposures(rows), maxlen=_MOST_ENTRIES)
                del self._waiting[: len(rows)]

    def _forget(self, erased: Mapping[str, int]) -> None:
        """A tidy that follows an erasure at once cannot reach the rows that wait here."""
        if self._waiting and max(erased.values(), default=0) // 1_000 >= orjson.loads(self._waiting[0])[-1]:
            rows = table_of([*map(orjson.loads, self._waiting)], EXPOSURE_SCHEMA)
            self._waiting = list(compress(self._waiting, outlive_erasures(rows, erased)))
